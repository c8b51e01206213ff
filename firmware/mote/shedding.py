"""Giving a small heap back the code that has run once at the start.

Methods are set to None, because a class keeps hold of one that is deleted.
"""

# mypy: disable-error-code="assignment,method-assign,misc"

from mote import settings
from mote.anomaly import Channel, Detector
from mote.baseline import restore, restore_cell  # noqa: F401
from mote.clock import Clock
from mote.cluster import Cluster
from mote.commands import Commands
from mote.console import Console
from mote.guard import reset_cause  # noqa: F401
from mote.outbox import Outbox
from mote.roster import Roster
from mote.sensors import Sensors
from mote.slots import import_model, load  # noqa: F401
from mote.spool import Spool
from mote.tally import Tally
from mote.troubles import Troubles
from mote.uplink import Uplink
from mote.watch import Watch
from mote.witness import Witness


def shed_start() -> None:
    global load, import_model, reset_cause  # once linked, all modules share their globals
    del load, import_model, reset_cause
    for part in (Clock, Outbox, Spool, Uplink, Watch, Tally, Console, Commands):
        part.__init__ = None
    if settings.RADIO:
        Cluster.__init__ = Cluster._place_layouts = Troubles.__init__ = Roster.__init__ = Roster._read = None


def shed_checks() -> None:
    global restore, restore_cell
    Cluster.start_checks = Troubles.restore = Roster.find = None
    if settings.FLOW:
        Witness.__init__ = None
    if settings.CHANNELS:
        Sensors.__init__ = Detector.__init__ = Detector.set_neighbours = Channel.__init__ = None
        del restore, restore_cell
