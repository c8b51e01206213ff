"""The figures as text, for a terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from motewatch.evaluation.metrics import Metrics


def printable(text: str) -> str:
    """Labels come from users' files, and must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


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
    confusion = [
        ["true \\ predicted", *metrics.classes],
        *(
            [name, *(f"{count:,}" for count in row)]
            for name, row in zip(metrics.classes, metrics.confusion, strict=True)
        ),
    ]
    summary = f"{metrics.rows:,} rows, in int8: {headline(metrics)}"
    return "\n\n".join([_aligned(class_table(metrics)), _aligned(confusion), summary])


def _aligned(table: Iterable[Sequence[str]]) -> str:
    # Rich's tables cut numbers short to fit the terminal.
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        padded = [
            " " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths[1:], strict=True)
        ]
        lines.append("  ".join([name + " " * (widths[0] - cell_len(name)), *padded]))
    return "\n".join(lines)
