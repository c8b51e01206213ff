"""Orders to move heads to a model: one head first, then the rest. The sink carries them out."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from motewatch.errors import UserError
from motewatch.site import Site, catalog, fleet

SOAK_SECONDS = 10.0


class Rollout(NamedTuple):
    id: int
    model: int
    soak: float


def order(site: Site, version: int, heads: Sequence[int] = (), soak: float = SOAK_SECONDS) -> int:
    """Order a rollout to these heads, or to all, in place of any that is under way."""
    from motewatch.image.model_builds import places  # which loads NumPy

    model = catalog.get_model(site, version)
    with site.transaction() as db:
        boards = [fleet.get(site, node, "head") for node in set(heads)] or fleet.heads_in_service(site)
        if not boards:
            raise UserError("The site has no head to update. Flash one first.")
        for board in boards:
            if not board.flashed or board.revoked:
                raise UserError(f"Head {board.node} is revoked or not yet flashed.")
            places(model, catalog.get_layout(site, board.layout))
        db.execute("UPDATE rollouts SET state = 'replaced' WHERE state = 'running'")
        rollout = db.execute(
            "INSERT INTO rollouts (model, ordered, soak) VALUES (?, ?, ?) RETURNING id",
            (version, time.time(), soak),
        ).fetchone()[0]
        db.executemany(
            "INSERT INTO deliveries (rollout, head, previous) SELECT ?, node, model FROM boards WHERE node = ?",
            [(rollout, board.node) for board in boards],
        )
    return rollout


def previous_model(site: Site) -> int:
    """The model that the latest rollout took the place of."""
    row = site.db.execute(
        "SELECT previous FROM deliveries JOIN rollouts ON id = rollout"
        " WHERE deliveries.state = 'done' AND previous > 0 AND previous != model ORDER BY id DESC LIMIT 1"
    ).fetchone()
    if not row:
        raise UserError("No update has replaced a model yet, so there is nothing to roll back to.")
    return row[0]


def progress(site: Site, rollout: int | None = None) -> dict[str, Any] | None:
    """A rollout, by default the latest, with the state of each head."""
    query = "SELECT id, model, ordered, soak, state FROM rollouts WHERE id = coalesce(?, id) ORDER BY id DESC"
    if not (row := site.db.execute(query, (rollout,)).fetchone()):
        return None
    heads = site.db.execute("SELECT head, state, detail FROM deliveries WHERE rollout = ?", (row["id"],))
    return {**row, "heads": [dict(head) for head in heads]}


def is_sending(site: Site) -> bool:
    query = "SELECT 1 FROM rollouts JOIN deliveries ON id = rollout WHERE rollouts.state = 'running'"
    return bool(site.value(f"{query} AND deliveries.state = 'sending'"))


def claim(site: Site, head: int) -> Rollout | None:
    """The running rollout, if it is this head's turn."""
    with site.transaction() as db:
        if not (rollout := site.row(Rollout, "SELECT id, model, soak FROM rollouts WHERE state = 'running'")):
            return None
        rows = db.execute(
            "SELECT node AS head, state, changed, model, coalesce(health_time, 0) AS health_time"
            " FROM deliveries JOIN boards ON node = deliveries.head LEFT JOIN heads USING (node)"
            " WHERE rollout = ? AND state NOT IN ('waiting', 'left out') ORDER BY state = 'done' DESC, changed",
            (rollout.id,),
        ).fetchall()
        first = rows[0] if rows and rows[0]["head"] != head else None
        if first and first["state"] == "done" and first["model"] != rollout.model:
            settle(site, rollout.id, first["head"], "failed", "it went back to its old model")
            return None
        if first and (first["state"] != "done" or first["health_time"] < first["changed"] + rollout.soak):
            return None
        is_claimed = db.execute(
            "UPDATE deliveries SET state = 'sending', changed = ?"
            " WHERE rollout = ? AND head = ? AND state IN ('waiting', 'sending')",
            (time.time(), rollout.id, head),
        ).rowcount
        return rollout if is_claimed else None


def settle(site: Site, rollout: int, head: int, state: str, detail: str) -> None:
    """Record how a delivery ended. A failure before any success stops the rollout."""
    with site.transaction() as db:
        db.execute(
            "UPDATE deliveries SET state = ?, detail = ?, changed = ?"
            " WHERE rollout = ? AND head = ? AND state != 'left out'",
            (state, detail, time.time(), rollout, head),
        )
        states = set(site.column("SELECT state FROM deliveries WHERE rollout = ?", (rollout,)))
        is_over = not states & {"waiting", "sending"} or ("failed" in states and "done" not in states)
        if is_over:
            outcome = "failed" if "failed" in states else "done" if "done" in states else "replaced"
            db.execute("UPDATE rollouts SET state = ? WHERE id = ? AND state = 'running'", (outcome, rollout))


def leave_out(site: Site, head: int, why: str, only_inherited: bool = False) -> None:
    """A later act has overtaken the running rollout, for this head."""
    query = "SELECT id FROM rollouts WHERE state = 'running' AND inherited >= ?"
    if rollout := site.value(query, (only_inherited,)):
        settle(site, rollout, head, "left out", why)


def follow(site: Site, rollout: int, say: Callable[[str], None], patience: float = 90) -> None:
    """Report each head's news until the rollout is over. Raise unless every head took the model."""
    told: dict[int, str] = {}
    deadline = time.monotonic() + patience
    while True:
        now = progress(site, rollout) or {}
        for head in now["heads"]:
            if told.get(head["head"], "waiting") != head["state"]:
                told[head["head"]] = head["state"]
                say(
                    f"Head {head['head']}: {head['state']}"
                    + (f" ({head['detail']})" if head["detail"] else "")
                )
        if now["state"] != "running":
            break
        if "sending" in told.values():
            deadline = time.monotonic() + patience + now["soak"]
        if time.monotonic() > deadline:
            waiting = ", ".join(str(head["head"]) for head in now["heads"] if head["state"] == "waiting")
            raise UserError(
                f"No sink has reached these heads: {waiting}. The order stands until one does. "
                "Start `motewatch sink`, or give --port."
            )
        time.sleep(0.1)
    if now["state"] != "done":
        failures = [head["detail"] for head in now["heads"] if head["state"] == "failed"]
        raise UserError(f"The rollout stopped. {' '.join(failures) or 'A later act took its place.'}")
