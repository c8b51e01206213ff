"""The board's one Wi-Fi station, which UDP and ESP-NOW share.

ESP-NOW hears only the channel that the station is on. So beside it the station never looks for its
access point unasked, and goes back to the members' channel whenever a search has left it elsewhere.
"""

import time
from typing import Any

from mote import settings
from mote.viper import const

_REJOIN_MS = const(30_000)
_SEARCH_MS = const(2500)  # enough for every channel, and less than a member's tries take

_station: Any = None
_joined_at: Any = None
_was_connected = False


def switch_on() -> None:
    global _station
    if _station:
        return
    import network

    _station = network.WLAN(network.STA_IF)
    if settings.CHANNEL and settings.WIFI_LOGIN:
        _station.active(False)  # a search outlives a soft reset, and no setting is taken during one
    _station.active(True)
    if settings.CHANNEL and settings.WIFI_LOGIN:
        _station.config(reconnects=0)
    if settings.CHANNEL:
        _prepare_to_listen()
    if settings.WIFI_LOGIN:
        _join()


def _prepare_to_listen() -> None:
    import network

    # Where your own program uses Wi-Fi, its access point chooses the channel.
    if settings.WIFI_LOGIN or _station.status() == network.STAT_IDLE:
        _station.config(channel=settings.CHANNEL)
    elif not _station.isconnected():
        return
    _station.config(pm=_station.PM_NONE)  # a dozing receiver misses frames


def switch_off() -> None:
    _station.active(False)
    if hasattr(_station, "deinit"):  # a Pico W's radio keeps its power until then
        _station.deinit()


def _join() -> None:
    global _joined_at
    _joined_at = time.ticks_ms()
    if not _station.isconnected():
        try:
            _station.connect(*settings.WIFI_LOGIN)
        except OSError:
            pass  # the driver is still busy with the last attempt


def stay_joined() -> bool:
    """Do what is due, and say whether the network can be reached."""
    global _was_connected
    # `abs`, because after six quiet days the difference wraps.
    waited, is_connected = abs(time.ticks_diff(time.ticks_ms(), _joined_at)), _station.isconnected()
    if settings.CHANNEL:
        try:
            if (is_connected or waited > _SEARCH_MS) and _station.config("channel") != settings.CHANNEL:
                is_connected = False  # detecting comes first, and reports can wait in the queue
                _station.disconnect()
                _prepare_to_listen()
            elif is_connected and not _was_connected:
                _station.config(pm=_station.PM_NONE)  # joining may have switched dozing on
            _was_connected = is_connected
        except (OSError, RuntimeError):
            pass  # the driver is busy, and the next call tries again
    if waited > _REJOIN_MS:
        _join()
    return is_connected
