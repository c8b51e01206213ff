"""Each region's profile: its structure, traffic, assets and defences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from motewatch.errors import UserError
from motewatch.regions.topology import Regions, in_order, positions_in

Floats = NDArray[np.float64]
_MOST_DEVICE_CLASSES = 20


@dataclass(frozen=True)
class Entry:
    """One thing that regions are compared by. `values` is regions by `columns`, with NaN for unknown."""

    group: str
    name: str
    kind: Literal["size", "count", "rate", "distribution", "vector"]
    columns: tuple[str, ...]
    values: Floats


def build_profile(regions: Regions, sinks: Sequence[str] = ()) -> list[Entry]:
    """Entries for what the topology and its nodes' facts tell. The others are left out."""
    facts = regions.topology.facts
    known = {name: facts[name].to_numpy() for name in facts.columns if facts[name].dtype.is_numeric()}
    devices = _device_classes(facts)

    def means(
        group: str, name: str, kind: Literal["rate", "distribution", "vector"], *columns: str
    ) -> Iterator[Entry]:
        if present := {column: (known | devices)[column] for column in columns if column in known | devices}:
            yield Entry(group, name, kind, tuple(present), _region_means(regions, present))

    entries = [
        *_structure(regions, sinks),
        *means("traffic", "inbound rate", "rate", "inbound"),
        *means("traffic", "outbound rate", "rate", "outbound"),
        *means(
            "traffic", "message types", "distribution", *(name for name in known if name.startswith("sent "))
        ),
        *means("traffic", "usual readings", "vector", *(name for name in known if name.startswith("usual "))),
        *means("assets", "devices and energy", "vector", *devices, "energy"),
        *means("defences", "coverage", "vector", "monitored", "managed"),
    ]
    if "detector" in known:
        detectors = np.bincount(regions.of_node, np.nan_to_num(known["detector"]), len(regions))
        entries.append(
            Entry("defences", "detector count", "count", ("detectors",), detectors[:, None].astype(float))
        )
    return entries


def profile_frame(regions: Regions, profile: list[Entry]) -> pl.DataFrame:
    columns = {
        name: values for entry in profile for name, values in zip(entry.columns, entry.values.T, strict=True)
    }
    return pl.DataFrame({"region": regions.names} | columns).fill_nan(None)


def _structure(regions: Regions, sinks: Sequence[str]) -> Iterator[Entry]:
    links = regions.topology.links
    yield Entry("structure", "node count", "size", ("nodes",), regions.sizes[:, None].astype(float))
    if links.nnz:
        yield Entry("structure", "link count", "rate", ("links",), regions.link_counts.diagonal()[:, None])
        shape = {"degree": np.diff(links.indptr).astype(float), "clustering": clustering(links)}
        if sinks:
            shape["hops"] = _hops(regions, sinks)
        yield Entry("structure", "shape", "vector", tuple(shape), _region_means(regions, shape))


def clustering(links: sparse.csr_array) -> Floats:
    """Each node's clustering coefficient. Links point from lower degree to higher, so hubs stay cheap."""
    degree = np.diff(links.indptr)
    rank = np.argsort(np.argsort(degree, kind="stable"))
    first, second = links.nonzero()
    rising = rank[first] < rank[second]
    up = sparse.csr_array((np.ones(rising.sum()), (first[rising], second[rising])), shape=links.shape)
    lowest_highest, middle_highest = (up @ up).multiply(up), (up.T @ up).multiply(up)
    triangles = lowest_highest.sum(axis=1) + lowest_highest.sum(axis=0) + middle_highest.sum(axis=1)
    return 2 * triangles / np.maximum(degree * (degree - 1.0), 1)


def _hops(regions: Regions, sinks: Sequence[str]) -> Floats:
    places = positions_in(pl.Series(sinks), regions.topology.facts["node"])
    if places.min() < 0:
        raise UserError(f"The sink {sinks[int(places.argmin())]!r} is not a node of this topology.")
    hops = dijkstra(regions.topology.links, indices=places, unweighted=True, min_only=True)
    return np.where(np.isfinite(hops), hops, np.nan)


def _device_classes(facts: pl.DataFrame) -> dict[str, Floats]:
    if "device" not in facts.columns:
        return {}
    devices = facts["device"]
    if len(classes := in_order(devices.drop_nulls())) > _MOST_DEVICE_CLASSES:
        raise UserError(f"`device` should name up to {_MOST_DEVICE_CLASSES} classes, not {len(classes):,}.")
    return {f"share of {name}": (devices == name).cast(pl.Float64).to_numpy() for name in classes}


def _region_means(regions: Regions, columns: dict[str, Floats]) -> Floats:
    frame = pl.DataFrame(columns).fill_nan(None).group_by(pl.Series("", regions.of_node)).mean()
    return frame.sort("").drop("").to_numpy()
