# `flash` generates this module for each board, from the site.
from typing import Any

ROLE: str
NODE: int
HOME: str  # the folder of all that Motewatch keeps on the board
CODE: str  # this firmware, its models and its roster
STATE: str  # what outlives a reflash: the clock and the queue
LAYOUT: int  # the site's number for the list of columns
RADIO: Any  # (kind, options) between members and head, or None
RETRY_MS: int

# Heads
LINK_KEY: bytes
UPDATE_KEY: bytes
UPLINK: Any  # (kind, options), or None for the USB console
WINDOW_SECONDS: int
ROUND_SECONDS: int
SUSPECTS: int  # a power of two
SAMPLES_PER_THOUSAND: int
QUEUE_FILES: int
UPDATE_LIMIT: int
FLOW: Any  # the columns of packets sent, received and forwarded, or None
CHANNELS: tuple[int, ...]  # the columns that are sensor readings
DETECTOR: tuple[int, int]
ADAPTIVE_SAMPLING: bool

# Members
MEMBER_KEY: bytes
TERM: int
COLUMNS: tuple[str, ...]
UNMEASURED: tuple[int, ...]  # the columns that start a round empty, not at zero
