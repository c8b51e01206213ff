"""The settings that make a board a head, a member or a relay of one site."""

import math
from typing import Any

from mote.protocol import PARCEL_LIMIT, PAYLOAD_LIMIT, REPORT_START_SIZE, SAMPLE_START_SIZE
from motewatch.errors import UserError
from motewatch.models import Model
from motewatch.records import Column, are_distinct, names_of, places_of
from motewatch.site import Site, catalog, fleet
from motewatch.site.fleet import Board
from motewatch.site.options import EspNow, Options, Radio, Udp
from motewatch.tables.known import WSN_DS_FEATURES

# The widest record, at four bytes and two bits a value, whose sample still fits a parcel.
MEMBER_COLUMN_LIMIT = (PAYLOAD_LIMIT - REPORT_START_SIZE - SAMPLE_START_SIZE - 10) * 4 // 17


def choose_layout(site: Site, head: Board, model: Model | None) -> int:
    """A cluster's columns: the inventory's, else those its members already send, else the model's."""
    options = head.options
    flashed = [member.layout for member in fleet.members(site, head.node) if member.flashed]
    if options.columns:
        texts = places_of(options.text_columns, options.columns)
        columns = [Column(name, place in texts) for place, name in enumerate(options.columns)]
    elif flashed or (head.layout and not model):
        columns = list(catalog.get_layout(site, flashed[0] if flashed else head.layout))
    else:
        columns = list(model.columns) if model else [Column(name) for name in WSN_DS_FEATURES]
    places = places_of(options.readings, names_of(columns))
    columns += [Column(name) for name, place in zip(options.readings, places, strict=True) if place is None]
    if not are_distinct(names_of(columns)):
        raise UserError(f"Head {head.node} has two columns of the same name in the inventory.")
    if options.radio and len(columns) > MEMBER_COLUMN_LIMIT:
        raise UserError(f"A member's report holds at most {MEMBER_COLUMN_LIMIT} columns, not {len(columns)}.")
    return catalog.add_layout(site, columns)


def settings_of(site: Site, board: Board, layout: int, free_flash: int, heap: int) -> dict[str, Any]:
    """The values that firmware/mote/settings.pyi describes, but for the folders."""
    role, node, generation = board.role, board.node, board.generation
    own = board.options
    if role == "relay":
        return {"ROLE": role, "NODE": node, "RADIO": _radio(own.radio, listens=True), "SPARE_FRAMES": 0}
    columns = catalog.get_layout(site, layout)
    options = fleet.get(site, board.head).options if role == "member" else own
    common = {"ROLE": role, "NODE": node, "LAYOUT": layout, "RETRY_MS": options.retry_ms}
    channels = tuple(places_of(options.readings, names_of(columns)))
    if role == "member":
        return common | {
            "RADIO": _radio(own.radio or options.radio, listens=False),
            "MEMBER_KEY": site.keys.member(node, generation),
            "TERM": board.term,
            "COLUMNS": tuple(names_of(columns)),
            "UNMEASURED": tuple(i for i, column in enumerate(columns) if column.is_text or i in channels),
        }
    flow = tuple(places_of(options.flow, names_of(columns)))
    if None in flow and "flow" in options.model_fields_set:
        raise UserError(f"`flow` names a column that head {node}'s records do not hold.")
    return common | {
        "RADIO": _radio(options.radio, listens=True),
        "UPLINK": _radio(options.uplink, listens=False),
        "LINK_KEY": site.keys.link(node, generation),
        "UPDATE_KEY": site.keys.update(node, generation),
        "WINDOW_SECONDS": options.window_seconds,
        "ROUND_SECONDS": options.round_seconds,
        "SUSPECTS": 64 if heap < 64 << 10 else 256,
        "SAMPLES_PER_THOUSAND": math.ceil(1000 * options.sample_share),
        "QUEUE_FILES": max(min(options.queue_kb // 4, free_flash // 8192), 3),
        "PARCEL_SIZE": PARCEL_LIMIT,
        "SPARE_FRAMES": 12,  # a busy head was seen to fail with 6, and not with 10
        "UPDATE_LIMIT": heap,
        "FLOW": None if None in flow else flow,
        "CHANNELS": channels,
        "DETECTOR": _detector(options),
        "ADAPTIVE_SAMPLING": options.adaptive_sampling,
    }


def _detector(options: Options) -> tuple[int, ...]:
    if not options.readings:
        return ()
    from motewatch.anomalies import board_settings

    return tuple(board_settings(options.false_alarms, len(options.readings)))


def _radio(radio: Radio | None, listens: bool) -> tuple[str, dict[str, Any]] | None:
    if radio is None:
        return None
    options = radio.model_dump(exclude={"kind"}, exclude_none=True)
    if isinstance(radio, Udp):
        if not listens and not radio.host:
            raise UserError("A UDP radio needs its head's address as `host`, so that members can find it.")
        options["host"] = "" if listens else radio.host
    if isinstance(radio, EspNow):
        options["peer"] = b"\xff" * 6 if listens else bytes.fromhex(radio.peer.replace(":", ""))
    return radio.kind, options
