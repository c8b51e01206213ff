"""The global situation: what all heads have reported, merged."""

import json
import sqlite3
import time
from collections import Counter
from typing import Any

from motewatch.loop.drift import describe_fit, misfit_sentence
from motewatch.site import Site

RECENT_SECONDS = 3600
_SILENT_WINDOWS = 3
_ALERT_LIMIT = 1000  # listed; all are counted

ALERT_FIELDS = (
    "alerts.id, alerts.head, alerts.node, boards.name, source, alerts.kind, alerts.model, began, time_is_exact,"
    " last_seen, ended, raised, verdicts, record, acknowledged"
)


def situation(site: Site, now: float | None = None) -> dict[str, Any]:
    """All that `status` shows, as JSON values. docs/site.md describes the keys."""
    db, now = site.db, now or time.time()
    open_alerts = db.execute(
        f"SELECT {ALERT_FIELDS} FROM alerts INDEXED BY open_alerts LEFT JOIN boards USING (node)"
        " WHERE ended IS NULL ORDER BY began DESC"
    ).fetchall()
    attacks = [alert for alert in open_alerts if alert["source"] in ("model", "witness")]
    heads = _heads(db, now)
    totals = _by_class(db.execute("SELECT class, sum(verdicts) FROM totals GROUP BY class"))
    recent = db.execute(
        "SELECT class, sum(verdicts) FROM timeline WHERE head = 0 AND seconds = 60 AND time >= ? GROUP BY 1",
        (now - RECENT_SECONDS,),
    )
    return {
        "time": now,
        "under_attack": bool(attacks),
        "since": min((alert["began"] for alert in attacks), default=None),
        "misfit": misfit_sentence(heads),
        "open_alerts": len(open_alerts),
        "alerts": [describe_alert(alert) for alert in open_alerts if alert["source"] != "silence"][
            :_ALERT_LIMIT
        ],
        "silent": [describe_alert(alert) for alert in open_alerts if alert["source"] == "silence"][
            :_ALERT_LIMIT
        ],
        "records": sum(totals.values()),
        "verdicts": totals,
        "verdicts_last_hour": _by_class(recent),
        "heads": heads,
        "dropped_frames": dict(db.execute("SELECT cause, frames FROM drops").fetchall()),
    }


def describe_alert(row: sqlite3.Row) -> dict[str, Any]:
    return {**row, "verdicts": json.loads(row["verdicts"]), "time_is_exact": bool(row["time_is_exact"])}


def _by_class(rows: sqlite3.Cursor) -> dict[str, int]:
    return dict(Counter(dict(rows.fetchall())).most_common())


def _heads(db: sqlite3.Connection, now: float) -> list[dict[str, Any]]:
    rows = db.execute(
        "SELECT node, name, kind AS board, model, heard, boot, health, health_time,"
        " coalesce(json_extract(options, '$.window_seconds'), 60) AS window_seconds,"
        " (SELECT count(*) FROM boards AS member WHERE head = boards.node AND revoked IS NULL) AS members,"
        " (SELECT coalesce(sum(verdicts), 0) FROM totals WHERE head = boards.node) AS records"
        " FROM boards LEFT JOIN heads USING (node) WHERE role = 'head' AND flashed AND revoked IS NULL"
    )
    return [_head(db, row, now) for row in rows.fetchall()]


def head_state(row: sqlite3.Row, now: float) -> str:
    if not row["heard"]:
        return "never heard"
    return "silent" if now - row["heard"] > max(_SILENT_WINDOWS * row["window_seconds"], 30) else "reporting"


def _head(db: sqlite3.Connection, row: sqlite3.Row, now: float) -> dict[str, Any]:
    restart = db.execute(
        "SELECT time, cause, fault FROM boots WHERE head = ? ORDER BY id DESC LIMIT 1", (row["node"],)
    ).fetchone()
    return {
        **{key: row[key] for key in ("node", "name", "board", "model", "members", "records", "heard")},
        "state": head_state(row, now),
        "fit": describe_fit(db, row["node"], row["model"]),
        "resets": max((row["boot"] or 0) - 1, 0),
        "last_start": dict(restart) if restart else None,
        "health": json.loads(row["health"]) | {"time": row["health_time"]} if row["health"] else None,
    }
