"""What the `main.py` that `flash` writes runs: the board's role, for ever."""

import time
from typing import Any

import micropython

from mote import disk, guard, settings
from mote.head import Head
from mote.protocol import FRAME_LIMIT
from mote.relay import Relay


def start(watchdog: bool = False) -> Any:
    if settings.IS_RELAY:
        return Relay(watchdog)
    head = Head(None, watchdog)
    # Free bytes say little, since many lie in holes that no frame fits. So see that frames do fit.
    # Under a model that is still on probation, a MemoryError here brings back the old one.
    [bytearray(FRAME_LIMIT) for _ in range(settings.SPARE_FRAMES)]
    return head


def run() -> None:
    board = None
    try:
        board = start(True)
        with board:
            # From here the console looks for Ctrl-C itself, since a damaged frame may hold that byte.
            micropython.kbd_intr(-1)
            while True:
                board.poll(4000)
    except Exception as error:
        micropython.kbd_intr(3)
        _recover(repr(error)[:150], board is not None)
    finally:
        guard.release()
        micropython.kbd_intr(3)


def _recover(fault: str, was_up: bool) -> None:
    try:
        print("motewatch:", fault)
        # If the last start failed too, spare the flash.
        seconds = 60 if not was_up and disk.load(settings.STATE + "last", "") else 1
        disk.save(settings.STATE + "last", fault)
        for _ in range(seconds):
            guard.feed()
            time.sleep(1)
    except Exception:
        pass  # out of heap or flash, and a restart is still the best hope
    guard.restart()
