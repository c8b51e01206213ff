"""Orders for a member to act out an attack. The sink tells its head, and labels the records."""

import time
from typing import NamedTuple

from motewatch.errors import UserError
from motewatch.records.classes import NAME_BYTES
from motewatch.site import Site, fleet

LONGEST_SECONDS = 86400
_GRACE_SECONDS = 3600  # a member reports a round only when the round is over


class Drill(NamedTuple):
    id: int
    node: int
    attack: str
    began: float
    ends: float
    told_boot: int | None


def latest(site: Site, head: int) -> Drill:
    query = "SELECT drills.* FROM drills JOIN boards USING (node) WHERE head = ? ORDER BY id DESC LIMIT 1"
    return site.rows(Drill, query, (head,))[0]


def acted_out(site: Site, node: int, when: float) -> Drill | None:
    """The drill that a member means by a report at this time."""
    query = "SELECT * FROM drills WHERE node = ? AND ? BETWEEN began - 2 AND ends + ? ORDER BY id DESC"
    return site.row(Drill, query, (node, when, _GRACE_SECONDS))


def note_told(site: Site, head: int, boot: int, drill: Drill) -> None:
    """Unless it has been stopped meanwhile. It stands for the head's earlier drills too."""
    site.db.execute(
        "UPDATE drills SET told_boot = ?1 WHERE (id < ?2 OR id = ?2 AND ends = ?3)"
        " AND node IN (SELECT node FROM boards WHERE head = ?4)",
        (boot, drill.id, drill.ends, head),
    )


def order(site: Site, node: int, attack: str, seconds: float) -> None:
    attack = attack.strip()
    if not 0 < len(attack.encode()) <= NAME_BYTES:
        raise UserError(f"Name the attack to act out, such as Blackhole, in at most {NAME_BYTES} bytes.")
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise UserError(f"A drill lasts from 1 to {LONGEST_SECONDS} seconds.")
    with site.transaction() as db:
        member, now = fleet.get(site, node, "member"), time.time()
        if member.revoked:
            raise UserError(f"Member {node} is revoked.")
        running = site.value(
            "SELECT node FROM drills JOIN boards USING (node) WHERE head = ? AND ends > ?",
            (member.head, now),
        )
        if running:
            raise UserError(
                f"A cluster has one drill at a time, and member {running} is in one. "
                f"`motewatch drill {running} --stop` ends it."
            )
        db.execute(
            "INSERT INTO drills (node, attack, began, ends) VALUES (?, ?, ?, ?)",
            (node, attack, now, now + seconds),
        )


def stop(site: Site, node: int) -> None:
    fleet.get(site, node, "member")
    with site.transaction() as db:
        # Boot 0 is none, so the sink tells the head again.
        query = "UPDATE drills SET ends = ?1, told_boot = 0 WHERE node = ?2 AND ends > ?1"
        if not db.execute(query, (time.time(), node)).rowcount:
            raise UserError(f"Member {node} is not in a drill.")
