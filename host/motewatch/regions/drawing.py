"""A picture of the regions."""

import io
from pathlib import Path

import networkx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import sparse

from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.regions.profile import Floats
from motewatch.regions.topology import Regions

_FORMATS = ("png", "svg", "pdf")
_MOST_LAID_OUT = 500  # nodes; beyond this, a graph with no positions is drawn as its regions
_MOST_LINES = 20_000
_MOST_NAMES = 200


def picture_format(path: Path) -> str:
    if (kind := path.suffix.lower().lstrip(".")) not in _FORMATS:
        raise UserError(f"Cannot tell what kind of picture {path} is. End its name in .png, .svg or .pdf.")
    return kind


def draw(regions: Regions, path: Path) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.add_subplot(aspect="equal")
    axes.set_axis_off()
    axes.set_title(f"{len(regions.topology):,} nodes in {len(regions):,} regions")
    colours, places = _colours(regions), _node_places(regions)
    if places is None:
        centres = _spring(regions.link_counts.log1p())
        _draw_links(axes, regions.link_counts, centres)
        axes.scatter(
            centres[:, 0],
            centres[:, 1],
            s=regions.sizes / regions.sizes.max() * min(900, 30_000 / len(regions)),
            c=colours,
        )
    else:
        centres = (
            np.column_stack([np.bincount(regions.of_node, axis) for axis in places.T])
            / regions.sizes[:, None]
        )
        _draw_links(axes, regions.topology.links, places)
        dot = np.clip(8000 / len(places), 1, 60)
        axes.scatter(
            places[:, 0],
            places[:, 1],
            s=dot,
            c=colours[regions.of_node],
            linewidths=0,
            rasterized=len(places) > 5000,
        )
    backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
    for name, (x, y) in zip(regions.names, centres, strict=True) if len(regions) <= _MOST_NAMES else ():
        axes.text(x, y, name, ha="center", va="center", bbox=backing, parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=picture_format(path), dpi=110, bbox_inches="tight")
    write_atomically(path, picture.getvalue())


def _colours(regions: Regions) -> Floats:
    """Neighbours get different colours, for as long as the palette lasts."""
    palette = np.array([colormaps["tab20"](index) for index in [*range(0, 20, 2), *range(1, 20, 2)]])
    chosen = networkx.greedy_color(networkx.from_scipy_sparse_array(sparse.triu(regions.link_counts, 1)))
    order = np.arange(len(regions))
    return palette[
        order if len(regions) <= len(palette) else [chosen[region] % len(palette) for region in order]
    ]


def _node_places(regions: Regions) -> Floats | None:
    facts, links = regions.topology.facts, regions.topology.links
    if {"x", "y"} <= set(facts.columns) and facts["x"].count() > len(facts) / 2:
        places = facts.select("x", "y").to_numpy(writable=True)
        # Published maps leave some nodes unplaced. Put those among their neighbours.
        unplaced = np.isnan(places).any(axis=1)
        places[unplaced] = places[~unplaced].mean(axis=0)
        for _ in range(20):
            places[unplaced] = (places + links @ places)[unplaced] / (1 + links.sum(axis=1))[unplaced, None]
        return places
    return _spring(links) if len(facts) <= _MOST_LAID_OUT else None


def _spring(links: sparse.csr_array) -> Floats:
    graph = networkx.from_scipy_sparse_array(links)
    layout = (
        networkx.spring_layout(graph, seed=0)
        if len(graph) <= _MOST_LAID_OUT
        else networkx.spiral_layout(graph)
    )
    return np.array([layout[node] for node in range(len(graph))])


def _draw_links(axes: Axes, links: sparse.csr_array, places: Floats) -> None:
    upper = sparse.triu(links, 1).tocoo()
    if 0 < upper.nnz <= _MOST_LINES:
        lines = np.stack([places[upper.row], places[upper.col]], axis=1)
        widths = 0.6 * upper.data / upper.data.max()
        axes.add_collection(LineCollection(list(lines), colors="0.6", linewidths=widths, zorder=0))
