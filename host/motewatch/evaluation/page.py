"""The figures as one HTML page, with its plots inside it."""

import base64
import io
import warnings
from html import escape

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motewatch.evaluation.assessment import Assessment
from motewatch.evaluation.labels import number_labels
from motewatch.evaluation.metrics import Metrics
from motewatch.evaluation.report import class_table, headline
from motewatch.evaluation.verdicts import margins
from motewatch.terminal import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
td, th { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left }
table { border-collapse: collapse; margin-bottom: 2rem }
img { width: 35rem; max-width: 100% }
.caution { background: #fff3cd; padding: .5rem 1rem }
"""
MAX_LISTED_CLASSES = 12  # beyond it, legends and counts would cover the plot


def report_page(assessment: Assessment, model_name: str) -> str:
    metrics = assessment.metrics
    title = escape(printable(f"{model_name} on {assessment.source}"))
    head, *rows = class_table(metrics)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f"<title>{title}</title><style>{_STYLE}</style>",
            f"<h1>{title}</h1><p>{metrics.rows:,} rows, in int8: {headline(metrics)}.</p>",
            *(f'<p class="caution">{escape(caution)}</p>' for caution in assessment.cautions),
            "<table>",
            _table_row("th", head),
            *(_table_row("td", row) for row in rows),
            "</table>",
            *_plots(assessment),
            "</html>",
        ]
    )


def _table_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _plots(assessment: Assessment) -> list[str]:
    metrics, scores = assessment.metrics, assessment.scores
    truth = number_labels(assessment.labels, metrics.classes)[1]
    # Class names are text, never formulas, and one in a script that the font lacks is still in the table.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        plots = [_confusion(metrics), _precision_and_recall(metrics, scores, truth), _margins(scores, truth)]
        if metrics.normal_class is not None and None not in (
            metrics.false_alarm_rate,
            metrics.detection_rate,
        ):
            plots.append(_detection(scores[:, metrics.normal_class], truth == metrics.normal_class))
        return [_image(axes) for axes in plots]


def _axes(title: str, x_label: str, y_label: str) -> Axes:
    return Figure(figsize=(6, 4.6), layout="constrained").add_subplot(
        title=title, xlabel=x_label, ylabel=y_label
    )


def _image(axes: Axes) -> str:
    picture = io.BytesIO()
    axes.figure.canvas.print_figure(picture, format="png", dpi=140)
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<img alt="{axes.get_title()}" src="{source}">'


def _short(name: str) -> str:
    return printable(name[:20])


def _confusion(metrics: Metrics) -> Axes:
    axes = _axes("Confusion, shaded by share of the true class", "predicted", "true")
    shares = metrics.confusion / np.maximum(metrics.confusion.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    names = [_short(name) for name in metrics.classes]
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    if len(names) <= MAX_LISTED_CLASSES:
        for (row, column), count in np.ndenumerate(metrics.confusion):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize=9)
    return axes


def _from_the_top(scores: np.ndarray) -> np.ndarray:
    """How many of the int8 scores reach 127, 126 and so on."""
    return np.bincount(127 - scores.astype(np.intp), minlength=256).cumsum()


def _precision_and_recall(metrics: Metrics, scores: np.ndarray, truth: np.ndarray) -> Axes:
    axes = _axes("Precision and recall at each threshold", "recall", "precision")
    present = [index for index in range(scores.shape[1]) if metrics.confusion[index].any()]
    for index in present:
        called, right = _from_the_top(scores[:, index]), _from_the_top(scores[truth == index, index])
        axes.plot(
            right[called > 0] / right[-1], right[called > 0] / called[called > 0], marker=".", markersize=3
        )
    if len(present) <= MAX_LISTED_CLASSES:
        axes.legend(axes.lines, [_short(metrics.classes[index]) for index in present])
    return axes


def _margins(scores: np.ndarray, truth: np.ndarray) -> Axes:
    axes = _axes("Does the model know when it is wrong?", "lead of the best class over the second", "rows")
    leads, right = margins(scores) / 256, scores.argmax(axis=1) == truth
    axes.hist([leads[right], leads[~right]], bins=16, range=(0, 1), log=True, label=["right", "wrong"])
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter("")
    axes.legend()
    return axes


def _detection(normal_scores: np.ndarray, is_normal: np.ndarray) -> Axes:
    axes = _axes("Attacks detected against false alarms", "false alarms, %", "attacks detected, %")
    false_alarms, detected = (
        _from_the_top(~normal_scores[is_normal]),
        _from_the_top(~normal_scores[~is_normal]),
    )
    axes.plot(100 * false_alarms / false_alarms[-1], 100 * detected / detected[-1], marker=".", markersize=3)
    axes.set_xscale("symlog", linthresh=0.01)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    return axes
