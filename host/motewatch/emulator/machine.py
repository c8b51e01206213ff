"""One emulated board: QEMU, its ports and its power switch."""

import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from motewatch.emulator.build import firmware_image
from motewatch.emulator.memory import CHANNELS, FILE_BYTES, map_storage, open_storage
from motewatch.emulator.targets import find_target
from motewatch.emulator.wires import Port, Relay
from motewatch.errors import UserError

# A shell starts QEMU with the doorbell as descriptor 0, and kills it at a line or the end of its own
# input. So QEMU goes when we go, even if we are killed.
_KEEPER = '"$@" <&1 >&2 & exec >&-; read -r _; kill -KILL $! 2>/dev/null; wait'
_BOOT_TIMEOUT_S = 60


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise UserError(f"An emulated board's {name} must be from {least} to {most}, not {value}.")


class Emulator:
    """A running board. `port` is its REPL, and `uart_ports[0]` the far end of its `machine.UART(1)`.

    `storage` keeps the flash and the unique id in a file. `flash_kb` applies only to a new one.
    `first_tick_ms` is `time.ticks_ms()` at each reset; a negative one is that long before the wrap.
    """

    def __init__(
        self,
        board: str = "qemu-m0",
        heap_kb: int = 64,
        storage: Path | str | None = None,
        unique_id: bytes | None = None,
        uarts: int = 0,
        *,
        flash_kb: int = 1024,
        first_tick_ms: int = 0,
        source: Path | None = None,
    ) -> None:
        _check_range("heap in KB", heap_kb, 8, 4096)
        _check_range("flash in KB", flash_kb, 16, 4096)
        _check_range("number of UARTs", uarts, 0, CHANNELS - 1)
        if unique_id is not None:
            _check_range("unique id's length in bytes", len(unique_id), 1, 16)
        self.board, self.heap_kb, self.first_tick_ms = board, heap_kb, first_tick_ms
        self._target = find_target(board)
        self._image = firmware_image(self._target, source)
        self._power: tuple[subprocess.Popen[bytes], Relay] | None = None
        self.arch = self._target.arch
        with ExitStack() as resources:
            path = None if storage is None else Path(storage)
            self._storage = resources.enter_context(open_storage(path))
            self._shared = map_storage(self._storage, path, flash_kb)
            if unique_id is not None:
                self._shared.set_unique_id(unique_id)
            self.unique_id = bytes(self._shared.unique_id[: self._shared.unique_id_bytes])
            self._ports = [Port() for _ in range(1 + uarts)]
            for port in self._ports:
                resources.callback(port.close)
            self.port, *self.uart_ports = (port.name for port in self._ports)
            resources.callback(self.power_cut)
            self.power_on()
            self._resources = resources.pop_all()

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
        """Return when the board is about to run boot.py."""
        if self.powered:
            return
        self.power_cut()
        self._shared.lose_power()
        self._shared.heap_bytes = self.heap_kb * 1024
        self._shared.first_tick_ms = self.first_tick_ms % 2**30
        for port in self._ports:
            while port.read(65536):  # a board without power hears nothing
                pass
        bell, board_bell = socket.socketpair()
        with board_bell:
            keeper = subprocess.Popen(
                ["sh", "-c", _KEEPER, "sh", *self._command()],
                stdin=subprocess.PIPE,
                stdout=board_bell.fileno(),
                stderr=subprocess.PIPE,
                pass_fds=[self._storage.fileno()],
                start_new_session=True,  # Ctrl-C in the terminal is for us to handle
                bufsize=0,
                cwd=self._image.parent,  # QEMU's options cannot hold every path
            )
        relay = Relay(self._shared, self._ports, bell, cut=lambda: _switch_off(keeper))
        relay.start()
        self._power = keeper, relay
        if not relay.heard.wait(_BOOT_TIMEOUT_S) or not relay.booted:
            raise UserError(f"{self._target.qemu} did not start the board. {self.power_cut()}")

    def power_cut(self) -> str:
        """Stop at once, at whatever instruction. Only the flash is kept. Return QEMU's complaints, if any."""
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

    def _command(self) -> list[str]:
        memory = f"size={FILE_BYTES},share=on,mem-path=/dev/fd/{self._storage.fileno()}"
        return [
            self._target.qemu,
            *("-machine", f"{self._target.machine},memory-backend=storage"),
            *("-object", f"memory-backend-file,id=storage,{memory}"),
            *("-chardev", "socket,id=bell,fd=0", "-serial", "chardev:bell"),
            *("-display", "none", "-monitor", "none", "-nic", "none"),
            *("-icount", "shift=7", "-accel", "tcg,tb-size=32"),
            *(option.format(image=self._image.name) for option in self._target.options),
        ]


def _switch_off(keeper: subprocess.Popen[bytes]) -> None:
    # A line, because a forked child of ours may hold the pipe open.
    with suppress(BrokenPipeError):
        if keeper.stdin is not None:
            keeper.stdin.write(b"\n")
