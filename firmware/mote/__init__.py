"""What runs on a board. The host imports the parts that both sides need.

`flash` links these modules into one, from which a board's programs import the names below.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mote.boot import run as run
    from mote.head import Head as Head
    from mote.member import Member as Member
