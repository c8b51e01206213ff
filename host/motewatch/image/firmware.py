"""The firmware of one board: which modules its settings need."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from motewatch.image.linker import link


def firmware_source(settings: dict[str, Any], arch: str, rom_names: Sequence[str] = ()) -> str:
    """The one module that these settings need."""
    role, kinds = settings["ROLE"], [settings[name][0] for name in ("RADIO", "UPLINK") if settings.get(name)]
    is_used = {
        **dict.fromkeys(("head", "slots", "clock", "commands", "outbox", "spool"), role == "head"),
        **dict.fromkeys(("tally", "uplink", "watch"), role == "head"),
        "relay": role == "relay",
        "settings": False,
        "sampler": settings.get("SAMPLES_PER_THOUSAND"),
        "update": settings.get("UPDATE_LIMIT"),
        "radio": kinds,
        **dict.fromkeys(("cluster", "roster", "troubles"), role == "head" and settings["RADIO"]),
        "witness": settings["RADIO"] and settings.get("FLOW"),
        **dict.fromkeys(("sensors", "baseline", "anomaly"), settings["RADIO"] and settings.get("CHANNELS")),
        "anomaly_sampling": settings.get("ADAPTIVE_SAMPLING"),
        **{f"radio_{kind}": kind in kinds for kind in ("uart", "udp", "espnow")},
    }
    architectures = defaultdict(lambda: arch, {module: "" for module, used in is_used.items() if not used})
    entry = "member" if role == "member" else "boot"
    return link(
        entry, architectures, settings | {"IS_RELAY": role == "relay", "HAS_RADIO": bool(kinds)}, rom_names
    )
