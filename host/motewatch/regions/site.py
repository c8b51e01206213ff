"""Regions and forecasts from a site's database."""

from typing import Any

import numpy as np
import polars as pl

from motewatch.errors import UserError
from motewatch.records.values import unpack_records
from motewatch.regions.hinge import Floats
from motewatch.regions.history import History, nearness, shortfall, squash
from motewatch.regions.outlook import Outlook, Question, forecast
from motewatch.regions.partition import cut
from motewatch.regions.records import MOST_WINDOWS, Records
from motewatch.regions.topology import Regions, Topology, positions_in
from motewatch.site import Site, catalog, fleet
from motewatch.site.activity import Activity, activity, newest_report, nodes_and_joins
from motewatch.tables.known import WSN_DS_FEATURES

col = pl.col

_REPORTS_A_WINDOW = 5  # so that no window is empty by chance


def site_topology(site: Site) -> Topology:
    """Nodes are linked to their heads, to those that they joined and, if all are placed, to near ones."""
    facts, joins = nodes_and_joins(site)
    facts = facts.cast({"node": pl.String, "head": pl.String, "device": pl.String})
    if facts.is_empty():
        raise UserError(f"The site at {site.folder} has no boards yet. Flash some, or name a file to read.")
    facts = facts.cast(dict.fromkeys(("x", "y", "detector"), pl.Float64))
    links = Topology.from_links(facts["node"], facts["head"], facts=facts).links
    links += Topology.from_links(joins["node"], joins["peer"], joins["weight"].to_numpy(), facts).links
    if not (facts["x"].has_nulls() or facts["y"].has_nulls()):
        links += Topology.from_positions(facts).links
    return Topology(facts, links)


def site_forecast(site: Site) -> dict[str, Any]:
    """The current forecast for each head's cluster, as JSON values. A site with no history has no regions."""
    if newest_report(site) is None:
        return Outlook("attack", 0, 0, []).to_json()
    return forecast_site(site, Question()).to_json()


def forecast_site(
    site: Site,
    question: Question,
    assignment: pl.DataFrame | None = None,
    size: int | None = None,
    window: float | None = None,
) -> Outlook:
    """Heads count for whole clusters, so each cluster lies in its head's region."""
    if (newest := newest_report(site)) is None:
        raise UserError(f"No head has reported to {site.folder} yet. Run `motewatch sink`, or name a table.")
    window = _usual_window(site) if window is None else window
    if window < 60 or window % 60:
        raise UserError(
            f"A site counts by the minute, so its window must be a multiple of 60 s, not {window:g}."
        )
    end = (newest // 60 + 1) * 60
    past = activity(site, end - MOST_WINDOWS * window, window)
    regions = _cluster_regions(site_topology(site), assignment, size)
    frame, features = _records(site, regions, past)
    records = Records(frame, features, regions, features == WSN_DS_FEATURES, window, end)
    return forecast(records, question, _history(regions, past))


def _usual_window(site: Site) -> float:
    options = [head.options for head in fleet.unrevoked(site, "head")]
    slowest = max(max(each.round_seconds, each.window_seconds) for each in options)
    return -(-slowest * _REPORTS_A_WINDOW // 60) * 60


def _cluster_regions(topology: Topology, assignment: pl.DataFrame | None, size: int | None) -> Regions:
    nodes = topology.facts.select("node", "head")
    if assignment is None and size is None:
        return Regions.given(topology, nodes.with_columns(region="head"))
    assignment = cut(topology, size).to_frame() if assignment is None else assignment
    placed = nodes.join(
        assignment.select("region", head="node"), on="head", how="left", maintain_order="left"
    )
    if len(lost := placed.filter(col("region").is_null())):
        raise UserError(f"Head {lost['head'][0]} is in no region. Add it to the regions.")
    return Regions.given(topology, placed)


def _history(regions: Regions, past: Activity) -> History:
    records, margins = _totals(past.reports, regions, "records", "margins")
    verdicts, attacks = _totals(past.verdicts, regions, "verdicts", "attacks")
    # Single verdicts are sometimes wrong, so only an alert makes a window an attacked one.
    alerted, region_of = np.zeros_like(records), dict(regions.to_frame().select("node", "region").rows())
    for head, first, last in past.attacks.rows():
        if str(head) in region_of:
            alerted[regions.names.index(region_of[str(head)]), first : last + 1] = 1
    intrusion = attacks / np.where(verdicts > 0, verdicts, np.nan)
    records = np.where(records > 0, records, np.nan)
    return History(
        readings=np.dstack([squash(records), margins / records / 256, intrusion]),
        intrusion=intrusion,
        attacked=np.where(verdicts > 0, alerted, np.nan),
        damage=(shortfall(records) + intrusion) / 2,
        nearness=nearness(regions),
    )


def _totals(frame: pl.DataFrame, regions: Regions, *names: str) -> Floats:
    """For each of `names`, regions by windows."""
    frame = _with_regions(frame, regions)
    totals = np.zeros((len(names), len(regions), MOST_WINDOWS))
    for total, name in zip(totals, names, strict=True):
        np.add.at(
            total, (frame["region"].to_numpy(), frame["at"].to_numpy()), frame[name].cast(pl.Int64).to_numpy()
        )
    return totals


def _records(site: Site, regions: Regions, past: Activity) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The latest records that have the commonest layout, and the names of their features."""
    rows = _with_regions(past.records, regions)
    features: dict[str, Any] = {}
    if len(rows):
        rows = rows.filter(col("layout") == col("layout").mode().max())
        columns = catalog.get_layout(site, rows["layout"][0])
        values = unpack_records(rows["packed"].to_list(), len(columns)).astype(float).T
        values[np.isinf(values)] = np.nan
        features = {
            column.name: each for column, each in zip(columns, values, strict=True) if not column.is_text
        }
        if set(WSN_DS_FEATURES) <= set(features):
            features = {name: features[name] for name in WSN_DS_FEATURES}
        else:
            features = {f"feature {number}": each for number, each in enumerate(features.values())}
    nodes = rows.select(pl.coalesce("node", "head").cast(pl.String)).to_series()
    frame = rows.select("region", col("attack").cast(pl.Float64), window="at").with_columns(
        node=positions_in(nodes, regions.topology.facts["node"]), **features
    )
    return frame.filter(col("node") >= 0).fill_nan(None), tuple(features)


def _with_regions(frame: pl.DataFrame, regions: Regions) -> pl.DataFrame:
    """Add each head's region, and drop the rows of heads that have been revoked."""
    heads = positions_in(frame["head"].cast(pl.String), regions.topology.facts["node"])
    frame = frame.with_columns(col("at").cast(pl.Int64), region=regions.of_node[heads])
    return frame.filter(pl.Series(heads >= 0) & (col("at") < MOST_WINDOWS))
