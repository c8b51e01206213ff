"""How fast the emulated boards run on this machine. Prints the table of docs/emulator.md."""

import os
import resource
import time

from motewatch.emulator import Emulator
from motewatch.emulator.targets import TARGETS
from motewatch.repl import Repl

BUSY = """\
import emulator
def spin():
 start = emulator.instructions()
 for _ in range(300_000): pass
 print(emulator.instructions() - start)
spin()
"""
READ = """\
import micropython, sys
micropython.kbd_intr(-1)
buffer = bytearray(1000)
print()
for _ in range(500): sys.stdin.buffer.readinto(buffer)
"""
SLEEP = "import time\nstart = time.ticks_ms()\ntime.sleep({})\nprint(time.ticks_diff(time.ticks_ms(), start))"
IDLE_SECONDS = 5


def cpu_seconds() -> float:
    """Ours, and that of the QEMUs that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def session(board: str, code: str, data: bytes = b"") -> tuple[str, float, float]:
    """What `code` printed, its wall time, and the CPU time of the whole session."""
    cpu = cpu_seconds()
    with Emulator(board) as emulator, Repl(emulator.port) as repl:
        start = time.perf_counter()
        repl.start(code)
        if data:
            repl.serial.readline()
            repl.serial.write(data)
        output, wall = repl.finish(), time.perf_counter() - start
    return output, wall, cpu_seconds() - cpu


def measure(board: str) -> list[str]:
    Emulator(board).close()  # builds it, if need be
    start = time.perf_counter()
    _, _, boot_cpu = session(board, "pass")
    boot_wall = time.perf_counter() - start
    instructions, busy_wall, busy_cpu = session(board, BUSY)
    _, read_wall, read_cpu = session(board, READ, os.urandom(500_000))
    slept_ms, idle_wall, idle_cpu = session(board, SLEEP.format(IDLE_SECONDS))
    millions = int(instructions) / 1e6
    return [
        f"`{board}`",
        f"{boot_wall:.2f} / {boot_cpu:.2f}",
        f"{millions / busy_wall:.0f} / {millions / (busy_cpu - boot_cpu):.0f}",
        f"{500 / read_wall:.0f} / {500 / (read_cpu - boot_cpu):.0f}",
        f"{max(idle_cpu - boot_cpu, 0) / idle_wall:.1%}",
        f"{int(slept_ms) / 1000 / idle_wall:.3f}",
    ]


def main() -> None:
    print("Pairs are by wall time / by CPU time.\n")
    print("| Board | Boot to prompt, s | Million instructions/s | Input, KB/s | Idle CPU | Idle clock rate |")
    print("|---" * 6 + "|")
    for board in [name for name in TARGETS if name.startswith("qemu")]:
        print("|", " | ".join(measure(board)), "|", flush=True)


if __name__ == "__main__":
    main()
