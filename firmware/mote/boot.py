"""What the `main.py` that `flash` writes runs: the board's role, for ever."""

import time

import micropython

from mote import disk, guard, settings


def run() -> None:
    try:
        _serve()
    except Exception as error:
        micropython.kbd_intr(3)
        # A fault that is still unreported means that the head cannot start: spare the flash.
        path = settings.STATE + "/last"
        seconds = 60 if disk.load(path, "") and not _is_up else 1
        try:
            if not _is_up:
                disk.save(path, repr(error)[:150])
            print("motewatch:", repr(error))
            for _ in range(seconds):
                guard.feed()
                time.sleep(1)
        except OSError:
            pass
        guard.was_released()  # no tool is waiting, so the next boot arms at once
        guard.restart()
    finally:
        guard.release()
        micropython.kbd_intr(3)


_is_up = False


def _serve() -> None:
    global _is_up
    if settings.ROLE == "relay":
        from mote import relay

        if not guard.was_released():
            guard.arm()
        micropython.kbd_intr(-1)
        relay.run()
    from mote.head import Head

    with Head(watchdog=True) as head:
        _is_up = True
        # From here the console looks for Ctrl-C itself, since a damaged frame may hold that byte.
        micropython.kbd_intr(-1)
        while True:
            head.poll(4000)
