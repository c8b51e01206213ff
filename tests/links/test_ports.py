"""Ports that vanish, come back, or pass to another device, and boards that a tool has left halfway."""

import os
import termios
import threading
import time
import tty
from contextlib import ExitStack, closing

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from motewatch import ports
from motewatch.emulator import Emulator
from motewatch.flashing.install import Request, flash
from motewatch.ports import MissingPort, Port
from motewatch.repl import BoardError, Repl
from motewatch.sink.links import SerialLink
from rig import BadCable, connected, eventually


class Terminal:
    """A pseudo-terminal, raw as an emulator's is."""

    def __init__(self):
        self.near, self.far = os.openpty()
        tty.setraw(self.far)
        os.set_blocking(self.near, False)
        self.name = os.ttyname(self.far)

    def heard(self):
        try:
            return os.read(self.near, 4096)
        except BlockingIOError:
            return b""

    def close(self):
        while self.near:
            os.close(self.near), os.close(self.far)
            self.near = None


@pytest.fixture
def terminal():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Terminal()))


@pytest.fixture
def usb(monkeypatch):
    """Sets what the system lists: a (terminal, serial number, socket) for each device."""

    def plug_in(*devices):
        listed = [ListPortInfo(terminal.name) for terminal, _, _ in devices]
        for port, (_, number, socket) in zip(listed, devices, strict=True):
            port.vid, port.pid, port.serial_number, port.location = 0x2E8A, 5, number, socket
        monkeypatch.setattr(ports.list_ports, "comports", lambda: listed)

    return plug_in


@pytest.mark.parametrize(
    ("own", "other", "back"),
    [
        (("e66038b7137", "1-1:1.0"), ("e66038b7999", "1-1:1.0"), ("e66038b7137", "1-4:1.0")),
        (("0001", "1-1"), ("0001", "1-2"), ("0001", "1-1")),
        ((None, "1-1"), (None, "1-2"), (None, "1-1")),
    ],
)
@pytest.mark.parametrize("by_link", [False, True])
def test_a_usb_board_is_followed_and_whatever_takes_its_name_is_left_alone(
    terminal, usb, tmp_path, own, other, back, by_link
):
    first, second = terminal(), terminal()
    (tmp_path / "by-id").symlink_to(first.name)
    usb((first, *own))
    port = Port(str(tmp_path / "by-id") if by_link else first.name)
    port.open().close()
    usb((first, *other))
    with pytest.raises(MissingPort, match="is gone"):
        port.open()
    usb((first, *other), (second, *back))
    with port.open() as opened:
        opened.write(b"hello")
    assert (eventually(second.heard), first.heard()) == (b"hello", b"")


def test_a_sink_neither_locks_nor_writes_to_the_emulator_that_takes_its_boards_name(terminal, monkeypatch):
    board, tries = terminal(), []
    with closing(SerialLink(board.name)) as link:
        link.start(lambda frame, reply: None)
        eventually(board.heard)
        board.close()
        eventually(lambda: link._serial is None)
        time.sleep(0.05)  # a terminal's date is in the kernel's ticks
        # Another test's process may take the name, so this says which terminal it now stands for.
        stranger = link._port.name = (other := terminal()).name
        monkeypatch.setattr(ports.list_ports, "comports", lambda: tries.append(1) or [])
        eventually(lambda: len(tries) > 2)
        Port(stranger).open().close()
        assert other.heard() == b""


def test_a_link_to_a_terminal_is_followed_only_to_one_that_it_was_made_for(terminal, tmp_path):
    link, first = tmp_path / "tty", terminal()
    link.symlink_to(first.name)
    port = Port(str(link))
    port.open().close()
    port.open().close()
    time.sleep(0.05)
    os.chmod(first.name, 0o600)  # which dates it as a new one of that name would be
    with pytest.raises(MissingPort, match="has stopped"):
        port.open()
    second = terminal()
    link.unlink(), link.symlink_to(second.name)
    port.open().close()
    window = os.openpty()
    link.unlink(), link.symlink_to(os.ttyname(window[1]))
    with pytest.raises(MissingPort, match="has stopped"):
        port.open()
    os.close(window[0]), os.close(window[1])


def test_every_close_drops_rts_before_dtr(monkeypatch):
    dropped = []
    for line in ("rts", "dtr"):

        def note(port, line=line):
            dropped.extend([] if getattr(port, line) else [line])

        monkeypatch.setattr(serial.Serial, f"_update_{line}_state", note)
    with Emulator() as board:
        Port(board.port).open().close()
        SerialLink(board.port).close()
        Repl(board.port).close()
        with Repl(board.port) as repl:
            repl.restart()
    assert dropped == ["rts", "dtr"] * 4


def test_a_port_is_configured_only_as_it_opens(monkeypatch):
    configure, times = serial.Serial._reconfigure_port, []
    monkeypatch.setattr(
        serial.Serial, "_reconfigure_port", lambda port, **how: times.append(configure(port, **how))
    )
    with Emulator() as board, Repl(board.port) as repl:
        repl.write("file", bytes(2000))
        with pytest.raises(BoardError, match="did not finish in 0.2 s"):
            repl.exec("while True: pass", timeout=0.2)
    assert len(times) == 1


def test_a_port_that_vanishes_as_it_opens_is_explained(terminal, monkeypatch):
    def fail(*arguments):
        raise termios.error(5, "Input/output error")

    name = terminal().name
    monkeypatch.setattr(termios, "tcflush", fail)
    with pytest.raises(ports.UserError, match="not a working serial port"):
        Port(name).open()


def test_a_port_that_vanishes_during_flash_gives_a_message_and_the_next_flash_works(site, tmp_path):
    with Emulator() as board:
        cable = BadCable(board.port, tmp_path / "tty", byte_faults=1e-12, frame_faults=0)
        with closing(cable.board), pytest.raises(BoardError, match="Lost the board"):
            flash(site, cable.port, Request(), lambda text: "Copying" in text and cable.unplug())
        assert flash(site, board.port, Request()).role == "head"


@pytest.mark.parametrize(
    "act", [Repl.interrupt, Repl.soft_reset, Repl.reconnect, lambda repl: repl.exec("1")]
)
def test_each_use_of_a_vanished_port_gives_a_message(act):
    with Emulator() as board:
        repl = Repl(board.port, timeout=5)
    repl.timeout = 0.2
    with repl:
        if act is Repl.reconnect:
            repl.restart()
        with pytest.raises(ports.UserError):
            act(repl)
        repl.restart()


def test_a_restart_returns_only_when_the_boards_port_is_back(tmp_path):
    with (
        Emulator() as board,
        BadCable(board.port, tmp_path / "tty", byte_faults=1e-12, frame_faults=0) as cable,
    ):
        with Repl(cable.port) as repl:
            start = repl.start

            def replug():
                time.sleep(0.4), cable.unplug(), time.sleep(0.4), cable.plug_in(), is_back.set()

            # In place of the reset, whose banner would show that the port had lasted.
            repl.start = lambda code: (start("while True: pass"), threading.Thread(target=replug).start())
            is_back = threading.Event()
            repl.restart()
            assert os.path.exists(cable.port) and repl._port._changed != os.stat(cable.port).st_ctime_ns
        assert is_back.wait(30)


def test_a_sink_starts_a_board_wherever_a_killed_tool_has_left_it(site):
    paste = b"\x05A\x01import os\nos.mkdir('ran')\n"
    leavings = [
        b"",
        b"\x02",
        b"print(",
        b"\x05A",
        paste,
        paste + b"x = (b'abc",
        paste + b"'''",
        paste + b"# ",
    ]
    with Emulator() as board:
        flash(site, board.port, Request())
        for leaving in leavings:
            with Repl(board.port) as repl:
                assert "ran" not in repl.exec("import os\nprint(os.listdir())")
                repl.serial.write(leaving)
            with connected(site, board.port) as (_, head):
                assert head.health()["model"] == 0
        with Repl(board.port) as repl:
            assert "ran" not in repl.exec("import os\nprint(os.listdir())")
