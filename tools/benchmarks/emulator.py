"""How fast the emulated boards run on this machine. Prints the table of docs/emulator.md."""

import os
import resource
import time

from motewatch.emulator import Emulator
from motewatch.emulator.targets import TARGETS
from motewatch.repl import Repl

BUSY = "def spin():\n for _ in range(300_000): pass\nspin()"
READ = """\
import micropython, sys
micropython.kbd_intr(-1)
buffer = bytearray(1000)
print()
for _ in range({}): sys.stdin.buffer.readinto(buffer)
"""
SLEEP = "import time\nstart = time.ticks_ms()\ntime.sleep({})\nprint(time.ticks_diff(time.ticks_ms(), start))"
IDLE_SECONDS = 5


def cpu_seconds() -> float:
    """Ours, and that of the emulators that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def session(board: str, code: str, data: bytes = b"") -> tuple[str, int, float, float]:
    """What `code` printed, its instructions and wall time, and the CPU time of the whole session."""
    cpu = cpu_seconds()
    with Emulator(board) as emulator, Repl(emulator.port) as repl:
        start, before = time.perf_counter(), emulator.instructions
        repl.start(code)
        if data:
            repl.serial.readline()
            repl.serial.write(data)
        output, wall = repl.finish(), time.perf_counter() - start
        repl.exec("import time; time.ticks_ms()")  # which brings the count up to date
        instructions = emulator.instructions - before
    return output, instructions, wall, cpu_seconds() - cpu


def measure(board: str) -> list[str]:
    Emulator(board).close()  # builds it, if need be
    start = time.perf_counter()
    *_, boot_cpu = session(board, "pass")
    boot_wall = time.perf_counter() - start
    _, instructions, busy_wall, busy_cpu = session(board, BUSY)
    kilobytes = 50 if board == "rp2040" else 500
    *_, read_wall, read_cpu = session(board, READ.format(kilobytes), os.urandom(1000 * kilobytes))
    slept_ms, _, idle_wall, idle_cpu = session(board, SLEEP.format(IDLE_SECONDS))
    millions = instructions / 1e6
    return [
        f"`{board}`",
        f"{boot_wall:.2f} / {boot_cpu:.2f}",
        f"{millions / busy_wall:.0f} / {millions / (busy_cpu - boot_cpu):.0f}",
        f"{kilobytes / read_wall:.0f} / {kilobytes / (read_cpu - boot_cpu):.0f}",
        f"{max(idle_cpu - boot_cpu, 0) / idle_wall:.1%}",
        f"{int(slept_ms) / 1000 / idle_wall:.3f}",
    ]


def main() -> None:
    print("Pairs are by wall time / by CPU time.\n")
    print("| Board | Boot to prompt, s | Million instructions/s | Input, KB/s | Idle CPU | Idle clock rate |")
    print("|---" * 6 + "|")
    for board in TARGETS:
        print("|", " | ".join(measure(board)), "|", flush=True)


if __name__ == "__main__":
    main()
