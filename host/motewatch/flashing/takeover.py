"""Taking a board from its firmware for a while, so that neither upsets the other."""

from motewatch.flashing.probe import Facts
from motewatch.repl import Repl


def excuse_restart(repl: Repl, path: str) -> None:
    """Say in a head's file `last` that its next restart is meant. Some ports' resets look like crashes."""
    if repl.read(path) is None:
        repl.write(path, b'""')


def take_over(repl: Repl, facts: Facts, may_restart: bool = True) -> None:
    """Keep the head from blaming its model for our resets, and its watchdog from cutting us short."""
    old = facts.installation
    if not old or old.role == "member":
        return
    if old.role == "head":
        excuse_restart(repl, f"{facts.home}/{old.state}last")
    if may_restart and facts.has_watchdog:
        # It may still run, even if the firmware has crashed. After this reset, it waits a minute to start.
        repl.write(f"{facts.home}/paused", b"1")
        repl.restart()
        repl.reconnect()
        repl.soft_reset()
        take_over(repl, facts, may_restart=False)
