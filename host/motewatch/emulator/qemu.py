"""A board in QEMU, with our board layer. Its ports outlive resets and power cuts."""

import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from motewatch.emulator.memory import CHANNELS, FILE_BYTES, QEMU_MAGIC, Ring, Shared
from motewatch.emulator.qemu_build import firmware_image
from motewatch.emulator.targets import QemuTarget
from motewatch.emulator.wires import RETRY_S, Port, Relay


class Qemu:
    magic = QEMU_MAGIC
    most_uarts = CHANNELS - 1

    def __init__(self, target: QemuTarget, source: Path | None) -> None:
        self._target, self._image = target, firmware_image(target, source)
        self.folder = self._image.parent  # to run in, since QEMU's options cannot hold every path
        self._console = Port()
        self.port = self._console.name

    def command(self, storage: int) -> list[str]:
        memory = f"size={FILE_BYTES},share=on,mem-path=/dev/fd/{storage}"
        return [
            self._target.program,
            *("-object", f"memory-backend-file,id=storage,{memory}", "-chardev", "socket,id=bell,fd=0"),
            *("-display", "none", "-monitor", "none", "-nic", "none"),
            *("-icount", "shift=7", "-accel", "tcg,tb-size=32"),
            *self._target.options.format(image=self._image.name).split(),
        ]

    def relay(self, shared: Shared, uarts: list[Port], bell: socket.socket, cut: Callable[[], None]) -> Relay:
        self._console.drop_input()
        return RingRelay(shared, [self._console, *uarts], bell, cut)

    def close(self) -> None:
        self._console.close()


class RingRelay(Relay):
    """Each side rings `bell` after writing to a ring."""

    def __init__(
        self, shared: Shared, ports: list[Port], bell: socket.socket, cut: Callable[[], None]
    ) -> None:
        super().__init__(bell, cut)
        self._shared, self._ports = shared, ports
        self._inputs: list[Ring] = list(shared.to_board)
        self._outputs: list[Ring] = list(shared.to_host)

    def carry(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.bell, selectors.EVENT_READ)
            running = True
            while running:
                held_up = self._send_output() | self._watch_ports(selector)
                for key, _ in selector.select(RETRY_S if held_up else None):
                    if key.data is None:
                        running = self._hear_bell()
                    else:
                        self._take_input(key.data)
            self._send_output()

    def _hear_bell(self) -> bool:
        """Whether the board still runs."""
        with suppress(ConnectionError):
            if self.bell.recv(4096) and not self._shared.power_failed:
                self.note_boot()
                return True
        return False

    def _watch_ports(self, selector: selectors.BaseSelector) -> bool:
        """Listen only to ports whose ring has room. Return whether any has none."""
        watched = selector.get_map()
        for channel, port in enumerate(self._ports):
            if self._inputs[channel].room and port.near not in watched:
                selector.register(port.near, selectors.EVENT_READ, channel)
            elif not self._inputs[channel].room and port.near in watched:
                selector.unregister(port.near)
        return len(watched) <= len(self._ports)

    def _take_input(self, channel: int) -> None:
        ring = self._inputs[channel]
        if data := self._ports[channel].read(ring.room):
            number = self._shared.last_bell = (self._shared.last_bell + 1) % 256
            ring.put(data)
            with suppress(ConnectionError):
                self.bell.send(bytes([number]))

    def _send_output(self) -> bool:
        """Return whether any is left."""
        left = False
        for channel, ring in enumerate(self._outputs):
            while ring.waiting:
                data = ring.peek()
                done = self._ports[channel].write(data) if channel < len(self._ports) else len(data)
                ring.read += done
                if done < len(data):
                    left = True
                    break
        return left
