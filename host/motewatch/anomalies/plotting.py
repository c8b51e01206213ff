"""A picture of readings and their verdicts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from mote.anomaly import FAULTS
from motewatch.anomalies.detection import Detection
from motewatch.errors import UserError
from motewatch.files import atomic_writer

_FORMATS = ("png", "svg", "pdf")
_COLOURS = {"spike": "#e69f00", "step": "#d55e00", "stuck": "#009e73", "drift": "#0072b2"}


def plot(
    readings: ArrayLike, found: Detection, nodes: Sequence[str] = (), channels: Sequence[str] = ()
) -> Figure:
    """One panel a channel with its alarms in colour, above one of each node's alerts."""
    values, kinds = np.atleast_3d(np.asarray(readings, dtype=np.float64)), np.atleast_3d(found.kinds)
    with rc_context({"text.parse_math": False}):  # a name with dollar signs stays text
        figure = Figure(figsize=(11, 2.8 * (values.shape[2] + 1)), layout="constrained")
        panels = list(figure.subplots(values.shape[2] + 1, sharex=True))
        for channel, panel in enumerate(panels[:-1]):
            _draw_readings(panel, values[..., channel], kinds[..., channel])
            panel.set_ylabel(channels[channel] if channels else "reading")
        panels[0].legend(loc="upper left", ncols=len(_COLOURS), markerscale=3)
        _draw_alerts(panels[-1], found, nodes or [str(node) for node in range(values.shape[1])])
    return figure


def image_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise UserError(f"Cannot write {path}: end the name in .png, .svg or .pdf.")
    return suffix


def save(figure: Figure, path: Path) -> None:
    with atomic_writer(path) as stream:
        figure.savefig(stream, format=image_format(path), dpi=110)


def _draw_readings(panel: Axes, values: NDArray[np.float64], kinds: NDArray[np.uint8]) -> None:
    if np.isfinite(values).any():
        # A wild reading is drawn at the edge, so that it does not flatten the rest.
        low, high = np.quantile(values[np.isfinite(values)], [0.01, 0.99])
        values = values.clip(low - 2 * (high - low), high + 2 * (high - low)) if high > low else values
    for kind, name in enumerate(FAULTS):
        chosen = (kinds == kind) & np.isfinite(values)
        colour, size = _COLOURS.get(name, "0.75"), 2.5 if kind else 1
        panel.plot(
            np.nonzero(chosen)[0],
            values[chosen],
            ".",
            color=colour,
            markersize=size,
            label=name,
            rasterized=True,
        )


def _draw_alerts(panel: Axes, found: Detection, nodes: Sequence[str]) -> None:
    alerts = found.alerts
    named = sorted({alert.node for alert in alerts})
    rows = {node: row for row, node in enumerate(named)}
    panel.hlines(
        [rows[alert.node] for alert in alerts],
        [alert.start for alert in alerts],
        [alert.stop for alert in alerts],
        colors=[_COLOURS[alert.kind] for alert in alerts],
        linewidth=4,
    )
    labelled = range(0, len(named), len(named) // 24 + 1)
    panel.set_yticks(labelled, [nodes[named[row]] for row in labelled], fontsize=7)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set(xlabel="epoch", ylabel="nodes with alerts" if alerts else "no alerts")
