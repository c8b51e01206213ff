"""A detection as tables and as a few lines of text, in the recording's own names and times."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from mote.anomaly import FAULTS
from motewatch.anomalies.detection import Detection
from motewatch.anomalies.localisation import WINDOW
from motewatch.anomalies.recording import Recording

_MOST_NAMED = 10


def verdict_frame(recording: Recording, found: Detection) -> pl.DataFrame:
    """One row for each of the table's, in order. With several channels, it tells of the worst."""
    cells = (recording.row_epochs, recording.row_nodes)
    scores = np.nan_to_num(found.scores[cells], nan=-1)
    worst = (np.arange(len(scores)), scores.argmax(axis=1))
    kinds = found.kinds[cells][worst]
    faults = pl.Series([name or None for name in FAULTS])
    return pl.DataFrame(
        {
            "node": pl.Series(recording.nodes).gather(recording.row_nodes),
            "time": recording.row_times,
            "score": scores[worst].clip(0).astype(np.float64).round(3),
            "alarm": (kinds > 0).astype(np.int8),
            "kind": faults.gather(kinds),
            "channel": pl.Series(recording.channels).gather(worst[1]),
            "alert": faults.gather(found.open_alerts[cells].max(axis=1)),
            "judged": (scores[worst] >= 0).astype(np.int8),
        }
    )


def alert_frame(recording: Recording, found: Detection) -> pl.DataFrame:
    alerts = found.alerts
    return pl.DataFrame(
        {
            "node": pl.Series([recording.nodes[alert.node] for alert in alerts], dtype=pl.String),
            "channel": pl.Series([recording.channels[alert.channel] for alert in alerts], dtype=pl.String),
            "kind": pl.Series([alert.kind for alert in alerts], dtype=pl.String),
            **_span(recording, [alert.start for alert in alerts], [alert.stop for alert in alerts]),
            "epochs": pl.Series([alert.stop - alert.start for alert in alerts], dtype=pl.Int64),
        }
    )


def suspect_frame(
    recording: Recording, found: Detection, localise: Callable[[Detection, int], list[int]]
) -> pl.DataFrame:
    """One row for each node that `localise` names in each window."""
    named = [(start, node) for start in range(0, len(found.kinds), WINDOW) for node in localise(found, start)]
    nodes, starts = [recording.nodes[node] for _, node in named], [start for start, _ in named]
    span = _span(recording, starts, [start + WINDOW for start in starts])
    return pl.DataFrame({"node": pl.Series(nodes, dtype=pl.String), **span})


def summary(verdicts: pl.DataFrame, alerts: pl.DataFrame) -> str:
    judged, alarms = verdicts["judged"].sum(), verdicts["alarm"].sum()
    if not judged:
        return "No reading was judged: a node needs 16 readings to be commissioned first."
    lines = [
        f"Judged {judged:,} of {len(verdicts):,} readings from {verdicts['node'].n_unique():,} nodes. "
        f"Alarms: {alarms:,} ({int(alarms) / int(judged):.2%}). Alerts: {len(alerts):,}."
    ]
    epochs: Counter[str] = Counter()
    longest = {}
    for alert in alerts.sort("epochs").iter_rows(named=True):
        epochs[alert["node"]] += alert["epochs"]
        longest[alert["node"]] = alert
    for node, total in epochs.most_common(_MOST_NAMED):
        alert = longest[node]
        lines.append(
            f"  Node {node!r}: {total:,} epochs under alert, the longest for {alert['kind']} "
            f"in {alert['channel']!r} from {alert['start']}"
        )
    if len(epochs) > _MOST_NAMED:
        lines.append(f"  and {len(epochs) - _MOST_NAMED:,} more nodes, which --alerts FILE lists")
    return "\n".join(lines)


def _span(recording: Recording, starts: list[int], stops: list[int]) -> dict[str, pl.Series]:
    return {
        "start": recording.row_times.gather(recording.rows_at(starts)),
        "end": recording.row_times.gather(recording.rows_at([stop - 1 for stop in stops])),
    }
