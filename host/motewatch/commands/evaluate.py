"""`motewatch evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.arguments import say

app = typer.Typer()


@app.command()
def evaluate(
    model: Annotated[Path, Argument(help="A model file.")],
    data: Annotated[list[Path], Argument(help="Labelled tables with the model's columns.")],
    label: Annotated[str | None, Option(help="The column of classes, if not that of training.")] = None,
    report: Annotated[Path | None, Option(help="Write a page of plots to this HTML file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score a model on labelled rows, exactly as a board would judge them."""
    import json

    from motewatch.evaluation.assessment import assess
    from motewatch.evaluation.report import metrics_text
    from motewatch.files import write_atomically
    from motewatch.models import load_model
    from motewatch.outputs import check_outputs
    from motewatch.tables import read_table
    from motewatch.terminal import printable

    check_outputs([report], inputs=[model, *data])
    assessment = assess(load_model(model), read_table(data), label)
    if report:
        from motewatch.evaluation.page import report_page

        write_atomically(report, report_page(assessment, model.name).encode())
    metrics = assessment.metrics
    print(json.dumps(metrics.to_json(), indent=2) if as_json else metrics_text(metrics))
    for caution in assessment.cautions:
        say(printable(caution))
