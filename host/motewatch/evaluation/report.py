"""The figures as text, for a terminal."""

from motewatch.evaluation.metrics import Metrics
from motewatch.terminal import table_text


def headline(metrics: Metrics) -> str:
    figures = [f"accuracy {metrics.accuracy:.2%}", f"macro-F1 {metrics.macro_f1:.4f}"]
    if metrics.detection_rate is not None:
        figures.append(f"attacks detected {metrics.detection_rate:.2%}")
    if metrics.false_alarm_rate is not None:
        figures.append(f"false alarms {metrics.false_alarm_rate:.2%}")
    if metrics.head_false_alarm_rate is not None:
        figures[-1] += f" ({metrics.head_false_alarm_rate:.2%} among honest cluster heads)"
    return ", ".join(figures)


def class_table(metrics: Metrics) -> list[list[str]]:
    figures = zip(
        metrics.classes, metrics.confusion.sum(1), metrics.precision, metrics.recall, metrics.f1, strict=True
    )
    rows = [
        [name, f"{count:,}", f"{precision:.2%}", f"{recall:.2%}" if count else "-", f"{f1:.4f}"]
        for name, count, precision, recall, f1 in figures
    ]
    return [["class", "rows", "precision", "recall", "F1"], *rows]


def metrics_text(metrics: Metrics) -> str:
    """The table of classes, the confusion matrix and the headline figures."""
    titles, *figures = class_table(metrics)
    confusion = [
        [name, *(f"{count:,}" for count in row)]
        for name, row in zip(metrics.classes, metrics.confusion, strict=True)
    ]
    return "\n\n".join(
        [
            table_text(titles, figures, left=1),
            table_text(["true \\ predicted", *metrics.classes], confusion, left=1),
            f"{metrics.rows:,} rows, in int8: {headline(metrics)}",
        ]
    )
