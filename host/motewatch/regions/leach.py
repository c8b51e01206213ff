"""What WSN-DS's columns say about who joined whom, a node's traffic and a region's health."""

import numpy as np
import polars as pl

from motewatch.regions.topology import Topology, in_order
from motewatch.tables import Table
from motewatch.tables.known import WSN_DS_FEATURES, WSN_DS_LABEL

col = pl.col

MESSAGES = {
    "advertisements": col("ADV_S"),
    "joins": col("JOIN_S"),
    "schedules": col("SCH_S"),
    "data": col("DATA_S"),
    "aggregates": col("Data_Sent_To_BS"),
}

# Over one node's records.
NODE_FACTS = {
    "inbound": pl.sum_horizontal("ADV_R", "JOIN_R", "SCH_R", "DATA_R").mean(),
    "outbound": pl.sum_horizontal(MESSAGES.values()).mean(),
    "energy": col("Expaned Energy").mean(),
    **{f"sent {kind}": count.mean() for kind, count in MESSAGES.items()},
}

# Over one region's records in one window. A member's delay is the slots that it waits in each frame.
HEALTH = {
    "throughput": col("Data_Sent_To_BS").mean(),
    "loss": (1 - (col("DATA_R").sum() + 1) / ((col("DATA_S") * col("SCH_R")).sum() + 1)).clip(0, 1),
    "delay": col("Rank").mean(),
    "energy": col("Expaned Energy").mean(),
}


def node_names(table: Table) -> pl.Series:
    return pl.Series("node", table.nodes()).cast(pl.String)


def node_facts(table: Table) -> pl.DataFrame:
    """Each node's usual traffic, from the records that are not labelled as attacks."""
    frame = pl.DataFrame({name: table.numbers(name) for name in WSN_DS_FEATURES}).fill_nan(None)
    frame = frame.with_columns(node_names(table))
    if table.get(WSN_DS_LABEL):
        frame = frame.filter(table.texts(WSN_DS_LABEL).str.to_lowercase().fill_null("normal") == "normal")
    return frame.group_by("node").agg(**NODE_FACTS)


def join_topology(table: Table) -> Topology:
    """Link each node to the heads that it joined, weighted by how often."""
    nodes = node_names(table)
    # `id` and `who CH` both add the same number for the round to a node's own.
    peers = np.nan_to_num(table.numbers("who CH") - table.numbers("id")).astype(np.int64) + table.nodes()
    joined = table.numbers("JOIN_S") > 0
    facts = in_order(nodes).to_frame("node")
    return Topology.from_links(nodes.filter(joined), pl.Series(peers[joined]), np.ones(joined.sum()), facts)
