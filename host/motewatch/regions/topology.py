"""A network's nodes and links, and a division of them into regions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, KDTree

from motewatch.errors import UserError

MOST_LINKS = 10_000_000
MOST_REGIONS = 5_000
_NEAREST = 6


@dataclass(frozen=True)
class Topology:
    """`facts` has a row for each node: its name as text in `node`, and whatever else is known of it."""

    facts: pl.DataFrame
    links: sparse.csr_array  # symmetric, with no loops; the values are weights

    def __len__(self) -> int:
        return len(self.facts)

    @classmethod
    def from_links(
        cls,
        sources: pl.Series,
        targets: pl.Series,
        weights: ArrayLike | None = None,
        facts: pl.DataFrame | None = None,
    ) -> Self:
        """A link listed twice or both ways is one link, and any weights add up."""
        ends = pl.concat([sources.cast(pl.String), targets.cast(pl.String)])
        facts = pl.DataFrame({"node": in_order(ends)}) if facts is None else facts
        first, second = np.split(positions_in(ends, facts["node"]), 2)
        return cls(facts, _symmetric(first, second, weights, len(facts)))

    @classmethod
    def from_positions(cls, facts: pl.DataFrame, radio_range: float | None = None) -> Self:
        """Link nodes within range. With no range, link near ones, and enough more to join all up."""
        points = facts.select("x", "y").to_numpy()
        first, second = _near_pairs(points) if radio_range is None else _pairs_in_range(points, radio_range)
        return cls(facts, _symmetric(first, second, None, len(facts)))

    def with_facts(self, more: pl.DataFrame) -> Self:
        """Add the columns that are not known yet."""
        more = more.drop(name for name in self.facts.columns if name != "node" and name in more.columns)
        return replace(self, facts=self.facts.join(more, on="node", how="left", maintain_order="left"))

    def with_nodes(self, nodes: pl.Series) -> Self:
        """Add, without links, those of `nodes` that it lacks."""
        new = in_order(nodes.filter(positions_in(nodes, self.facts["node"]) < 0))
        facts, links = pl.concat([self.facts, new.to_frame("node")], how="diagonal"), self.links.copy()
        links.resize(len(facts), len(facts))
        return replace(self, facts=facts, links=links)


@dataclass(frozen=True)
class Regions:
    topology: Topology
    of_node: NDArray[np.intp]  # an index into `names`
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.names) > MOST_REGIONS:
            raise UserError(
                f"That makes {len(self.names):,} regions, and at most {MOST_REGIONS:,} can be compared. "
                "Use larger regions, or leave out nodes that have no links."
            )

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def given(cls, topology: Topology, assignment: pl.DataFrame) -> Self:
        """Regions that someone else chose. `assignment` has `node` and `region`; other nodes are left out."""
        assignment = assignment.select("node", "region").unique(maintain_order=True)
        if (twice := assignment["node"].is_duplicated()).any():
            node = assignment["node"].filter(twice)[0]
            raise UserError(f"Node {node!r} is in two regions. A region must be a fixed set of nodes.")
        topology = topology.with_nodes(assignment["node"])
        kept = positions_in(assignment["node"], topology.facts["node"])
        names = in_order(assignment["region"])
        topology = Topology(topology.facts[kept], topology.links[kept][:, kept])
        return cls(topology, positions_in(assignment["region"], names), tuple(names))

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.of_node, minlength=len(self))

    @cached_property
    def link_counts(self) -> sparse.csr_array:
        """Regions by regions. The diagonal counts the links inside each."""
        links = self.topology.links.tocoo()
        first, second = self.of_node[links.row], self.of_node[links.col]
        return sparse.csr_array((np.where(first == second, 0.5, 1), (first, second)), shape=(len(self),) * 2)

    def to_frame(self) -> pl.DataFrame:
        facts = self.topology.facts
        frame = pl.DataFrame({"node": facts["node"], "region": pl.Series(self.names).gather(self.of_node)})
        return frame.with_columns(facts["label"]) if "label" in facts.columns else frame


def in_order(names: pl.Series) -> pl.Series:
    """The different names, with 2 before 10."""
    name = pl.col("name")
    order = name.cast(pl.Float64, strict=False), name.str.len_chars(), name
    return names.unique().to_frame("name").sort(order, nulls_last=True)["name"]


def positions_in(names: pl.Series, among: pl.Series) -> NDArray[np.intp]:
    """Where each of `names` is in `among`, or -1."""
    places = among.to_frame("name").with_row_index()
    found = names.to_frame("name").join(places, on="name", how="left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _symmetric(
    first: NDArray[np.intp], second: NDArray[np.intp], weights: ArrayLike | None, count: int
) -> sparse.csr_array:
    kept = (first != second) & (first >= 0) & (second >= 0)
    values = np.ones(len(first)) if weights is None else np.asarray(weights, dtype=float)
    links = sparse.csr_array((values[kept], (first[kept], second[kept])), shape=(count, count))
    links = links + links.T
    if weights is None:
        links.data[:] = 1
    return links


def _pairs_in_range(points: NDArray[np.float64], radio_range: float) -> NDArray[np.intp]:
    if not radio_range > 0:
        raise UserError(f"The radio range must be above zero, not {radio_range}.")
    tree = KDTree(points)
    if (tree.count_neighbors(tree, radio_range) - len(points)) // 2 > MOST_LINKS:
        raise UserError(f"A range of {radio_range:g} makes over {MOST_LINKS:,} links. Give a shorter one.")
    return tree.query_pairs(radio_range, output_type="ndarray").T


def _near_pairs(points: NDArray[np.float64]) -> NDArray[np.intp]:
    count = len(points)
    if count <= _NEAREST + 1:
        return np.array(np.triu_indices(count, 1))
    # A slight shake parts nodes at one spot and bends a straight line, either of which stops triangulation.
    points = (points - points.mean(axis=0)) / (np.ptp(points) or 1)
    points = points + np.random.default_rng(0).normal(0, 1e-6, points.shape)
    nearest = KDTree(points).query(points, _NEAREST + 1)[1]
    starts, ends = Delaunay(points, qhull_options="QJ").vertex_neighbor_vertices
    lengths = np.linalg.norm(points[np.repeat(np.arange(count), np.diff(starts))] - points[ends], axis=1)
    backbone = minimum_spanning_tree(
        sparse.csr_array((lengths, ends, starts), shape=(count, count))
    ).nonzero()
    return np.hstack([[np.repeat(np.arange(count), _NEAREST + 1), nearest.ravel()], backbone])
