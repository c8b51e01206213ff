"""Who is where, and what each cluster did in each window of a forecast."""

from typing import NamedTuple

import polars as pl

from motewatch.site import Site

_MOST_RECORDS = 20_000
# A large site holds millions of records, and the newest tell who is where now.
_NEWEST = "records NOT INDEXED WHERE id > (SELECT max(id) FROM records) - 500000"
# Boards, and nodes that only a head has told of.
_NODES = f"""
    SELECT node, coalesce(head, node) AS head, x, y, kind AS device,
        role = 'head' AND coalesce(model, 0) > 0 AS detector
    FROM boards WHERE role != 'relay' AND revoked IS NULL
    UNION ALL SELECT node, head, NULL, NULL, NULL, 0 FROM (
        SELECT node, head, max(time) FROM {_NEWEST} AND node NOT IN (SELECT node FROM boards) GROUP BY node
    ) ORDER BY node
"""
_JOINS = f"SELECT node, peer, count(*) AS weight FROM {_NEWEST} AND node AND peer GROUP BY node, peer"
_WINDOW_OF = "max(CAST(({} - :start) / :window AS INTEGER), 0)"
_REPORTS = f"""
    SELECT head, {_WINDOW_OF.format("time")} AS at, sum(records) AS records, sum(margins) AS margins
    FROM windows WHERE time >= :start GROUP BY head, at
"""
_VERDICTS = f"""
    SELECT head, {_WINDOW_OF.format("minute")} AS at,
        sum(verdicts) AS verdicts, sum(verdicts * is_attack) AS attacks
    FROM counts WHERE minute >= :start AND model > 0 GROUP BY head, at
"""
_ALERTS = f"""
    SELECT head, {_WINDOW_OF.format("began")}, {_WINDOW_OF.format("last_seen")}
    FROM alerts WHERE source IN ('model', 'witness') AND last_seen >= :start
"""
# A record that was sent up for being hard to judge is no fair sample, unless someone has labelled it.
_RECORDS = f"""
    SELECT head, node, {_WINDOW_OF.format("records.time")} AS at, layout, packed,
        coalesce(label, verdict) != coalesce(models.normal, 'Normal') COLLATE NOCASE AS attack
    FROM records LEFT JOIN labels ON labels.record = id LEFT JOIN models ON version = model
    WHERE records.time >= :start AND (reason != 'uncertain' OR label IS NOT NULL)
    ORDER BY id DESC LIMIT {_MOST_RECORDS}
"""


class Activity(NamedTuple):
    """Each has the columns `head` and `at`, which counts windows, but for `attacks`: head, first and last."""

    reports: pl.DataFrame
    verdicts: pl.DataFrame
    attacks: pl.DataFrame
    records: pl.DataFrame


def nodes_and_joins(site: Site) -> tuple[pl.DataFrame, pl.DataFrame]:
    return _frame(site, _NODES), _frame(site, _JOINS)


def newest_report(site: Site) -> float | None:
    return site.value(
        "SELECT max((SELECT max(time) FROM windows WHERE head = node)) FROM boards WHERE revoked IS NULL"
    )


def activity(site: Site, start: float, window: float) -> Activity:
    queries = (_REPORTS, _VERDICTS, _ALERTS, _RECORDS)
    return Activity(*(_frame(site, query, start=start, window=window) for query in queries))


def _frame(site: Site, query: str, **parameters: float) -> pl.DataFrame:
    cursor = site.db.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return pl.DataFrame([tuple(row) for row in cursor], schema=names, orient="row", infer_schema_length=None)
