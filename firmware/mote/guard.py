"""The watchdog, on ports that have one."""

import sys

import machine

from mote import disk, settings
from mote.protocol import BY_POWER, BY_RESTART, BY_WATCHDOG, UNKNOWN_CAUSE
from mote.viper import const

_TIMEOUT_MS = const(8000)  # an RP2040 allows 8,388
_REPL_MS = const(600_000)
_PAUSE = settings.HOME + "/paused"

_watchdog: "machine.WDT | None" = None


def arm() -> None:
    global _watchdog
    if not _watchdog and hasattr(machine, "WDT"):
        _watchdog = machine.WDT(timeout=_TIMEOUT_MS)


def is_armed() -> bool:
    return _watchdog is not None


def feed() -> None:
    if _watchdog:
        _watchdog.feed()


def release() -> None:
    """Keep the watchdog from cutting short whatever tool has just asked for the REPL."""
    if not _watchdog:
        return
    # Where neither way below works, the board resets once, and this file keeps it unarmed for a while.
    disk.save(_PAUSE, 1)
    if settings.WATCHDOG_CONTROL:
        machine.mem32[settings.WATCHDOG_CONTROL] &= ~(1 << 30)
    else:
        try:
            machine.WDT(timeout=_REPL_MS).feed()
        except (ValueError, OSError):
            feed()


def was_released() -> bool:
    return disk.remove(_PAUSE)


def reset_cause() -> int:
    """Ports number theirs differently."""
    if not hasattr(machine, "reset_cause"):
        return UNKNOWN_CAUSE
    cause = machine.reset_cause()
    if cause == getattr(machine, "PWRON_RESET", -1):
        return BY_POWER
    return BY_WATCHDOG if cause == getattr(machine, "WDT_RESET", -1) else BY_RESTART


def restart() -> None:
    if hasattr(machine, "reset"):
        machine.reset()
    sys.exit(75)  # desktop MicroPython: whatever started it starts it again
