"""Topologies from files: edge lists, GML, GraphML, node positions, and records of who joined whom."""

import io
import re
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from motewatch.errors import UserError
from motewatch.records.classes import label_key
from motewatch.regions import leach
from motewatch.regions.topology import Topology
from motewatch.tables import Table, read_table
from motewatch.tables.unpack import unpack

NODE_NAMES = ("node", "node id", "mote id", "mote", "id", "name")
REGION_NAMES = ("region", "area")
NUMBER_FACTS = ("x", "y", "inbound", "outbound", "energy", "detector", "monitored", "managed")
_END_NAMES = (
    ("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("node", "peer"),
    ("FromNodeId", "ToNodeId"),
)  # fmt: skip
_GML_START = r"(?m)^\s*graph\s*\["
_METRES_A_DEGREE = 111_195


def read_topology(path: Path | str, format: str | None = None, radio_range: float | None = None) -> Topology:
    """`format` ("links", "positions", "gml" or "graphml") is for pipes and ambiguous tables."""
    if format in ("gml", "graphml") or (format is None and Path(path).is_file()):
        source, data = next(unpack(path))
        if format == "graphml" or b"<graphml" in data[:10_000]:
            return _read_graph(source, data, is_gml=False)
        if format == "gml" or re.search(_GML_START.encode(), data[:10_000]):
            return _read_graph(source, data, is_gml=True)
    table = read_table(path)
    if table.kind == "wsn-ds":
        return leach.join_topology(table).with_facts(leach.node_facts(table))
    if table.frame.width < 2:
        table = _split_words(table)
    if format == "positions" or (format is None and _holds_positions(table)):
        facts = node_facts(table)
        if "x" not in facts.columns or "y" not in facts.columns:
            raise UserError(f"{table.source} has no positions. Name its columns node, x and y.")
        if len(unplaced := facts.filter(pl.col("x").is_null() | pl.col("y").is_null())):
            raise UserError(f"{table.source}: node {unplaced['node'][0]!r} has no position. Give it one.")
        return Topology.from_positions(facts, radio_range)
    return _read_links(table)


def add_facts(topology: Topology, path: Path | str) -> Topology:
    """Add what a table with one row a node says."""
    facts = node_facts(read_table(path))
    if len(strangers := facts.join(topology.facts, on="node", how="anti")):
        raise UserError(f"{path} lists node {strangers['node'][0]!r}, which the network does not have.")
    return topology.with_facts(facts)


def read_assignment(path: Path | str) -> pl.DataFrame:
    """Each node's region, as `motewatch regions` writes them."""
    table = read_table(path)
    node, region = first_column(table, NODE_NAMES) or "node", first_column(table, REGION_NAMES) or "region"
    return pl.DataFrame({"node": filled(table, node), "region": respelled(filled(table, region))})


def first_column(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(table.get, names)), None)


def filled(table: Table, name: str) -> pl.Series:
    """A column of names, none of which may be empty."""
    cells = table.texts(name)
    if cells.has_nulls():
        place = table.place(cells.is_null().arg_true()[0], cells.name)
        raise UserError(f"{place}: the cell is empty. Fill it or remove the row.")
    return cells


def respelled(cells: pl.Series) -> pl.Series:
    """Spellings of one name, such as North and north, all become the commonest."""
    counts = cells.alias("cell").drop_nulls().value_counts().sort("count", "cell")
    usual = {label_key(spelling): spelling for spelling in counts["cell"]}
    return cells.replace({spelling: usual[label_key(spelling)] for spelling in counts["cell"]})


def node_facts(table: Table) -> pl.DataFrame:
    """What a table with one row a node says that profiles and drawings can use."""
    if not table.has_header and table.frame.width >= 3:
        node, *place = table.frame.columns[:3]
        numbers = {axis: table.numbers(name) for axis, name in zip("xy", place, strict=True)}
    else:
        node = first_column(table, NODE_NAMES) or table.find("node")
        numbers = {name: table.numbers(name) for name in NUMBER_FACTS if table.get(name)}
    east, north = first_column(table, ("longitude", "lon")), first_column(table, ("latitude", "lat"))
    if east and north:
        latitudes = table.numbers(north)
        shrink = np.cos(np.radians(np.median(np.nan_to_num(latitudes))))
        numbers = {
            "x": table.numbers(east) * shrink * _METRES_A_DEGREE,
            "y": latitudes * _METRES_A_DEGREE,
        } | numbers
    groups = {"device": table.get("device"), "region": first_column(table, REGION_NAMES)}
    texts = {fact: respelled(table.texts(name)) for fact, name in groups.items() if name}
    if table.get("label"):
        texts["label"] = table.texts("label")
    facts = pl.DataFrame({"node": filled(table, node)} | numbers | texts).fill_nan(None)
    if (repeats := ~facts["node"].is_first_distinct()).any():
        raise UserError(
            f"{table.place(repeats.arg_true()[0], node)}: that node is listed twice. Keep one row."
        )
    return facts


def _split_words(table: Table) -> Table:
    """Links between named nodes, with a space between them, look like one column of text."""
    lines = filled(table, table.frame.columns[0])
    words = (pl.concat([pl.Series([lines.name]), lines]) if table.has_header else lines).str.extract_all(
        r"\S+"
    )
    if (words.list.len() < 2).any():
        raise UserError(f"{table.source} has one column. A topology lists two nodes a row, or node, x and y.")
    frame = pl.DataFrame({"source": words.list.get(0), "target": words.list.get(1)})
    has_titles = tuple(map(str.lower, frame.row(0))) in _END_NAMES
    return read_table(frame[1:] if has_titles else frame)


def _holds_positions(table: Table) -> bool:
    if table.has_header:
        return bool(table.get("x") and table.get("y")) or first_column(table, ("latitude", "lat")) is not None
    columns = table.frame.get_columns()
    if len(columns) < 3 or not columns[0].is_unique().all() or table.is_text(columns[1].name):
        return False
    if (table.numbers(columns[1].name) % 1 > 0).any():
        return True
    raise UserError(
        f"{table.source} could list links or positions. Give it a header, or say which with --format."
    )


def _read_links(table: Table) -> Topology:
    named = next((pair for pair in _END_NAMES if all(map(table.get, pair))), None)
    names = named or table.frame.columns[:2]
    sources, targets = (filled(table, name) for name in names)
    if table.has_header and not named and pl.concat([sources, targets]).is_in(names).any():
        # Nodes have words for names, and the first link passed for a header.
        sources, targets = (pl.concat([pl.Series([ends.name]), ends]) for ends in (sources, targets))
    if not table.get("weight"):
        return Topology.from_links(sources, targets)
    weights = table.numbers("weight")
    if not (weights > 0).all():
        raise UserError(f"{table.place(int((weights > 0).argmin()), 'weight')}: a weight must be above zero.")
    return Topology.from_links(sources, targets, weights)


def _read_graph(source: str, data: bytes, is_gml: bool) -> Topology:
    import networkx

    try:
        if is_gml:
            # Published files repeat labels, and have parallel edges without saying so.
            text = re.sub(r"\b(multigraph|key)\s+\d+", "", data.decode("utf-8-sig", errors="replace"))
            graph = networkx.parse_gml(re.sub(_GML_START, "graph [ multigraph 1", text, count=1), label="id")
        else:
            graph = networkx.read_graphml(io.BytesIO(data))
    # networkx lets Python's own errors through for many faults of a file.
    except (
        networkx.NetworkXError,
        ParseError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        kind = "GML" if is_gml else "GraphML"
        raise UserError(f"{source} is not sound {kind} ({str(error)[:200]}). Export it again.") from error
    if not graph:
        raise UserError(f"{source} has no nodes.")
    rows = [
        {str(key).lower(): str(value) for key, value in facts.items()} | {"node": str(node)}
        for node, facts in graph.nodes(data=True)
    ]
    facts = node_facts(read_table(pl.from_dicts(rows, infer_schema_length=None)))
    facts = facts.with_columns(node=pl.Series([row["node"] for row in rows]))
    sources, targets = (
        pl.Series([str(link[end]) for link in graph.edges()], dtype=pl.String) for end in (0, 1)
    )
    return Topology.from_links(sources, targets, facts=facts)
