"""Orders for a member to act out an attack. The sink tells its head, and labels the records."""

import time

from motewatch.errors import UserError
from motewatch.site import Site, fleet

LONGEST_SECONDS = 86400
_NAME_BYTES = 40


def order(site: Site, node: int, attack: str, seconds: float) -> None:
    attack = attack.strip()
    if not 0 < len(attack.encode()) <= _NAME_BYTES:
        raise UserError(f"Name the attack to act out, such as Blackhole, in at most {_NAME_BYTES} bytes.")
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise UserError(f"A drill lasts from 1 to {LONGEST_SECONDS} seconds.")
    with site.transaction() as db:
        member, now = fleet.get(site, node, "member"), time.time()
        if member["revoked"]:
            raise UserError(f"Member {node} is revoked.")
        running = db.execute(
            "SELECT node FROM drills JOIN boards USING (node) WHERE head = ? AND ends > ?",
            (member["head"], now),
        ).fetchone()
        if running:
            raise UserError(
                f"A cluster has one drill at a time, and member {running[0]} is in one. "
                f"`motewatch drill {running[0]} --stop` ends it."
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
