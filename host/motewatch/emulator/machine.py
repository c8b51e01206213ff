"""One emulated board: its storage, its ports and its power switch."""

import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from motewatch.emulator.memory import map_storage, open_storage
from motewatch.emulator.pico import Pico, PicoClock, PicoRelay
from motewatch.emulator.qemu import Qemu
from motewatch.emulator.source import named_source
from motewatch.emulator.targets import QemuTarget, find_target
from motewatch.emulator.tools import require
from motewatch.emulator.wires import Port, Relay
from motewatch.errors import UserError

# A shell starts the emulator with the doorbell as descriptor 0, and kills it at a line or the end of its own
# input. So it goes when we go, even if we are killed.
_KEEPER = '"$@" <&1 >&2 & exec >&-; read -r _; kill -KILL $! 2>/dev/null; wait'
_BOOT_TIMEOUT_S = 60


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise UserError(f"An emulated board's {name} must be from {least} to {most}, not {value}.")


class Emulator:
    """A running board. `port` is its REPL, and `uart_ports[0]` the far end of its `machine.UART(1)`.

    `storage` keeps the flash and the unique id in a file. `flash_kb` applies only to a new one.
    `first_tick_ms` is `time.ticks_ms()` at each reset; a negative one is that long before the wrap.
    `rp2040` runs stock firmware, so it takes none of `heap_kb`, `flash_kb` and `first_tick_ms`.
    """

    def __init__(
        self,
        board: str = "qemu-m0",
        heap_kb: int | None = None,
        storage: Path | str | None = None,
        unique_id: bytes | None = None,
        uarts: int = 0,
        *,
        flash_kb: int | None = None,
        first_tick_ms: int = 0,
        source: Path | None = None,
    ) -> None:
        self._target = target = find_target(board)
        is_qemu = isinstance(target, QemuTarget)
        if not is_qemu and (heap_kb, flash_kb, first_tick_ms) != (None, None, 0):
            raise UserError(
                f"{board} has a real Pico's heap, flash and clock. Only a QEMU board's can be set."
            )
        self.board, self.arch, self.first_tick_ms = board, target.arch, first_tick_ms
        self.heap_kb, flash_kb = 64 if heap_kb is None else heap_kb, 1024 if flash_kb is None else flash_kb
        _check_range("heap in KB", self.heap_kb, 8, 4096)
        _check_range("flash in KB", flash_kb, 16, 4096)
        _check_range("number of UARTs", uarts, 0, (Qemu if is_qemu else Pico).most_uarts)
        if unique_id is not None:
            _check_range("unique id's length in bytes", len(unique_id), *((1, 16) if is_qemu else (8, 8)))
        source = named_source(source)
        require([target.program], target.packages)
        self._power: tuple[subprocess.Popen[bytes], Relay] | None = None
        with ExitStack() as resources:
            self._chip = Qemu(target, source) if isinstance(target, QemuTarget) else Pico(source)
            resources.callback(self._chip.close)
            path = None if storage is None else Path(storage)
            self._storage = resources.enter_context(open_storage(path))
            self._shared = map_storage(self._storage, path, self._chip.magic, flash_kb)
            if unique_id is not None:
                self._shared.set_unique_id(unique_id)
            self.unique_id = bytes(self._shared.unique_id[: self._shared.unique_id_bytes])
            self._uarts = [Port() for _ in range(uarts)]
            for port in self._uarts:
                resources.callback(port.close)
            self.port, self.uart_ports = self._chip.port, [port.name for port in self._uarts]
            resources.callback(self.power_cut)
            self.power_on()
            self._resources = resources.pop_all()

    @property
    def clock(self) -> PicoClock:
        """An `rp2040`'s time and resets since power-on, as seen from outside."""
        if self._power is None or not isinstance(self._power[1], PicoRelay):
            raise UserError("Only a running rp2040 has a clock that the host can read.")
        return self._power[1].clock

    @property
    def powered(self) -> bool:
        return self._power is not None and not self._power[1].stopped.is_set()

    @property
    def instructions(self) -> int:
        """Executed since power-on, up to the last time that the board slept or read its clock."""
        return self._shared.instructions

    @property
    def flash_erases(self) -> int:
        """Blocks of 4 KB erased since power-on."""
        return self._shared.flash_erases

    @property
    def flash_programmed(self) -> int:
        """Bytes programmed since power-on."""
        return self._shared.flash_programmed

    def power_on(self) -> None:
        """Return when the board is about to run boot.py, or an `rp2040` has its port."""
        if self.powered:
            return
        self.power_cut()
        self._shared.lose_power()
        self._shared.heap_bytes = self.heap_kb * 1024
        self._shared.first_tick_ms = self.first_tick_ms % 2**30
        for port in self._uarts:
            port.drop_input()  # a board without power hears nothing
        bell, board_bell = socket.socketpair()
        with board_bell:
            keeper = subprocess.Popen(
                ["sh", "-c", _KEEPER, "sh", *self._chip.command(self._storage.fileno())],
                stdin=subprocess.PIPE,
                stdout=board_bell.fileno(),
                stderr=subprocess.PIPE,
                pass_fds=[self._storage.fileno()],
                start_new_session=True,  # Ctrl-C in the terminal is for us to handle
                bufsize=0,
                cwd=self._chip.folder,
            )
        relay = self._chip.relay(self._shared, self._uarts, bell, cut=lambda: _switch_off(keeper))
        relay.start()
        self._power = keeper, relay
        if not relay.heard.wait(_BOOT_TIMEOUT_S) or not relay.booted:
            raise UserError(f"{self._target.program} did not start the board. {self.power_cut()}")

    def power_cut(self) -> str:
        """Stop at once, at whatever instruction. Only the flash is kept. Return the emulator's complaints."""
        if self._power is None:
            return ""
        keeper, relay = self._power
        _switch_off(keeper)
        relay.stopped.wait()
        self._power = None
        return keeper.communicate()[1].decode(errors="replace").strip()

    def cut_power_after(self, flash_bytes: int) -> None:
        """Have power fail inside a flash write or erase, once `flash_bytes` more bytes have changed."""
        self._shared.cut_countdown = flash_bytes + 1

    def wait_for_power_cut(self, timeout: float | None = None) -> bool:
        """Wait until the board stops, and return whether it did."""
        if self._power is not None:
            self._power[1].stopped.wait(timeout)
        return not self.powered

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _switch_off(keeper: subprocess.Popen[bytes]) -> None:
    # A line, because a forked child of ours may hold the pipe open.
    with suppress(BrokenPipeError):
        if keeper.stdin is not None:
            keeper.stdin.write(b"\n")
