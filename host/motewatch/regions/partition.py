"""Cutting a topology into connected regions of about one size, with METIS."""

import numpy as np
import pymetis
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from motewatch.errors import UserError
from motewatch.regions.topology import MOST_REGIONS, Regions, Topology

TOLERANCE = 0.05
_TRIES = 8
_MOST_PARTS_RETRIED = 200  # with more, every try is slow and about as uneven


def usual_size(topology: Topology) -> int:
    """Eight regions, unless that would put over 1,000 nodes in each."""
    return min(max(round(len(topology) / 8), 3), 1000)


def cut(topology: Topology, size: int | None = None, seed: int = 0) -> Regions:
    """Regions are numbered from 1. A part of the network that has no link to the rest is cut by itself."""
    size = usual_size(topology) if size is None else size
    if size < (least := max(2, -(-len(topology) // MOST_REGIONS))):
        raise UserError(f"A region's size must be at least {least} here, not {size}.")
    count, island = connected_components(topology.links, directed=False)
    part = island.astype(np.intp)
    for nodes in np.split(np.argsort(island, kind="stable"), np.cumsum(np.bincount(island))[:-1]):
        if (parts := round(len(nodes) / size)) > 1:
            part[nodes] = count + _most_even(topology.links[nodes][:, nodes], parts, seed)
            count += parts
    _, first_nodes, part = np.unique(part, return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(first_nodes))
    return Regions(topology, numbers[part], tuple(str(number + 1) for number in range(len(numbers))))


def imbalance(regions: Regions, size: int | None = None) -> list[str]:
    """Sentences on the regions that are not of the size asked for, and why."""
    size = size or usual_size(regions.topology)
    links, sizes = regions.topology.links, regions.sizes
    slack = max(TOLERANCE * size, 1)
    if not (off := int((np.abs(sizes - size) > slack).sum())):
        return []
    notes = [f"{off:,} of {len(sizes):,} regions are outside {size:,} ± {slack:.0f} nodes."]
    dependants = _dependants(links)
    for region in np.argsort(-sizes, kind="stable")[:3]:
        hub = int(np.where(regions.of_node == region, dependants, 0).argmax())
        if sizes[region] > size + slack and dependants[hub] > slack:
            verb = "forces" if dependants[hub] + 1 > size + slack else "adds to"
            name, node = regions.names[region], regions.topology.facts["node"][hub]
            notes.append(
                f"Region {name} has {sizes[region]:,}. Node {node} {verb} that: "
                f"{dependants[hub]:,} nodes are linked to nothing else, and must stay with it."
            )
    if (islands := connected_components(links, directed=False)[0]) > 1:
        notes.append(f"The network falls into {islands:,} unlinked parts, and no region spans two.")
    return notes


def _dependants(links: sparse.csr_array) -> NDArray[np.intp]:
    """For each node, how many neighbours have no other link."""
    leaves = np.flatnonzero(np.diff(links.indptr) == 1)
    return np.bincount(links.indices[links.indptr[leaves]], minlength=links.shape[0])


def _most_even(links: sparse.csr_array, parts: int, seed: int) -> NDArray[np.intp]:
    """Hubs throw METIS off balance, by more with one seed than with another."""
    even, tries = links.shape[0] / parts, []
    for attempt in range(_TRIES if parts <= _MOST_PARTS_RETRIED else 1):
        part = _mend(links, _metis(links, parts, (seed + attempt) % 2**31))
        tries.append((np.abs(np.bincount(part, minlength=parts) - even).max(), part))
        if tries[-1][0] <= max(TOLERANCE * even, 1):
            break
    return min(tries, key=lambda each: each[0])[1]


def _metis(links: sparse.csr_array, parts: int, seed: int) -> NDArray[np.intp]:
    adjacency = pymetis.CSRAdjacency(links.indptr.astype(np.int64), links.indices.astype(np.int64))
    weights = np.ceil(links.data / links.data.max() * 100).astype(np.int64)  # METIS takes whole numbers
    options = pymetis.Options(seed=seed, contig=True)
    return np.array(
        pymetis.part_graph(parts, adjacency, eweights=weights, recursive=False, options=options)[1]
    )


def _mend(links: sparse.csr_array, part: NDArray[np.intp]) -> NDArray[np.intp]:
    """METIS only tries for connected parts. Give each stray piece to the smallest part that it touches."""
    first, second = links.nonzero()
    inside = part[first] == part[second]
    within = sparse.csr_array((np.ones(inside.sum()), (first[inside], second[inside])), shape=links.shape)
    count, piece = connected_components(within, directed=False)
    sizes, piece_parts = np.bincount(piece), part[np.unique(piece, return_index=True)[1]]
    largest_first = np.argsort(-sizes, kind="stable")
    mains = largest_first[np.unique(piece_parts[largest_first], return_index=True)[1]]
    owner = np.full(count, -1)
    owner[mains] = mains
    touches = sparse.csr_array((np.ones(len(first)), (piece[first], piece[second])), shape=(count, count))
    while len(strays := largest_first[owner[largest_first] < 0]):
        for stray in strays:
            owners = owner[touches.indices[touches.indptr[stray] : touches.indptr[stray + 1]]]
            if len(owners := owners[owners >= 0]):
                owner[stray] = owners[sizes[owners].argmin()]
                sizes[owner[stray]] += sizes[stray]
    return piece_parts[owner[piece]]
