"""For commands that run until they are told to stop."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def until_stopped() -> Iterator[Callable[[], None]]:
    """Yield a function that returns on Ctrl-C or SIGTERM. Neither can cut start-up or shutdown short."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("motewatch").setLevel(logging.INFO)
    received: list[int] = []
    usual = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }

    def wait() -> None:
        while not received:
            time.sleep(0.1)

    try:
        yield wait
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
