"""The firmware of one board: which modules its settings need."""

from collections.abc import Sequence
from typing import Any

from motewatch.image import module_tree
from motewatch.image.linker import link


def firmware_source(settings: dict[str, Any], arch: str, rom_names: Sequence[str] = ()) -> str:
    """The one module that these settings need."""
    role, kinds = settings["ROLE"], [settings[name][0] for name in ("RADIO", "UPLINK") if settings.get(name)]
    is_used = {
        **dict.fromkeys(("head", "slots", "clock", "commands", "outbox", "spool"), role == "head"),
        **dict.fromkeys(("tally", "uplink", "watch"), role == "head"),
        "relay": role == "relay",
        "fault": settings["TRACEBACKS"],
        "sampler": settings.get("SAMPLES_PER_THOUSAND"),
        "update": settings.get("UPDATE_LIMIT"),
        "radio": kinds,
        **dict.fromkeys(("cluster", "roster", "troubles"), role == "head" and settings["RADIO"]),
        "witness": settings["RADIO"] and settings.get("FLOW"),
        **dict.fromkeys(("sensors", "baseline", "anomaly"), settings["RADIO"] and settings.get("CHANNELS")),
        "anomaly_sampling": settings.get("ADAPTIVE_SAMPLING"),
        "radio_wifi": settings.get("WIFI_LOGIN") or settings.get("CHANNEL"),
        **{f"radio_{kind}": kind in kinds for kind in ("uart", "udp", "espnow")},
    }
    return link(
        "member" if role == "member" else "boot",
        lambda module: module_tree(module, arch) if is_used.get(module, True) else None,
        settings | {"IS_RELAY": role == "relay", "HAS_RADIO": bool(kinds)},
        None if settings["KEEPS_NAMES"] else rom_names,
    )
