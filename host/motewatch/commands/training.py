"""Training a model, and trying it on tables."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    STDOUT,
    AsJson,
    DayFirst,
    Label,
    ModelFile,
    Normal,
    Output,
    Tables,
    say,
)
from motewatch.files import check_outputs, write_atomically
from motewatch.terminal import printable

app = typer.Typer()


@app.command()
def train(
    data: Annotated[list[Path], Argument(help="Labelled tables.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: Annotated[
        str, Option(help="mlp (the best for a head), dnn, cnn, rnn, cnn-rnn, sae or rules.")
    ] = "mlp",
    label: Label = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    keep: Annotated[list[str] | None, Option(help="A column to use, though it would be left out.")] = None,
    normal: Normal = None,
    seed: Annotated[int, Option(help="The same seed gives the same file.")] = 0,
    recipe: Annotated[str, Option(help="best, or paper to train as the model's paper does.")] = "best",
    effort: Annotated[float, Option(help="Multiplies the length of training.")] = 1.0,
    hidden: Annotated[list[int] | None, Option(help="A hidden layer's width. Give it once a layer.")] = None,
    aos: Annotated[bool | None, Option("--aos/--no-aos", help="Active online sampling. On for sae.")] = None,
    epsilon: Annotated[float, Option(help="The higher, the fewer rows active online sampling uses.")] = 0.3,
    unknown_rate: Annotated[
        float | None, Option(help="Rules: the share of training rows to call an unknown intrusion.")
    ] = None,
    holdout: Annotated[float, Option(help="The share of rows to test on. 0 trains on all.")] = 0.2,
    split: Annotated[str, Option(help="How to hold rows out: random, group or time.")] = "random",
    split_column: Annotated[str | None, Option(help="The column of groups or times.")] = None,
    day_first: DayFirst = None,
    test: Annotated[list[Path] | None, Option(help="A table to test on, in place of held-out rows.")] = None,
    save_held_out: Annotated[Path | None, Option(help="Write the held-out rows to this table.")] = None,
    forest: Annotated[bool, Option("--forest", help="Score a random forest on the same split too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train a model, quantise it, and report how it does on rows that it never saw."""
    from motewatch.tables import read_table, write_table
    from motewatch.training import Options
    from motewatch.training.dataset import Selection
    from motewatch.training.report import showing_progress, study_text
    from motewatch.training.study import train_on_table

    layers = tuple(hidden) if hidden else None
    options = Options(model, recipe, seed, effort, aos, epsilon, layers, normal, unknown_rate)
    selection = Selection(label, drop or (), keep or (), split, split_column, holdout, day_first)
    check_outputs([output, save_held_out], inputs=[*data, *(test or ())])
    table, test_table = read_table(data), read_table(test) if test else None
    with showing_progress("Training") as progress:
        study = train_on_table(table, options, selection, test=test_table, forest=forest, progress=progress)
    write_atomically(output, study.model.to_bytes())
    if save_held_out:
        write_table(table.frame[study.dataset.test_rows], save_held_out)
    print(json.dumps(study.to_json(), indent=2) if as_json else study_text(study))
    say(f"Wrote {output}")


@app.command()
def evaluate(
    model: ModelFile,
    data: Annotated[list[Path], Argument(help="Labelled tables with the model's columns.")],
    label: Annotated[str | None, Option(help="The column of classes, if not that of training.")] = None,
    report: Annotated[Path | None, Option(help="Write a page of plots to this HTML file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled rows, exactly as a board would judge them."""
    from motewatch.evaluation.assessment import assess
    from motewatch.evaluation.report import metrics_text
    from motewatch.models import load_model
    from motewatch.tables import read_table

    check_outputs([report], inputs=[model, *data])
    assessment = assess(load_model(model), read_table(data), label)
    if report:
        from motewatch.evaluation.page import report_page

        write_atomically(report, report_page(assessment, model.name).encode())
    metrics = assessment.metrics
    print(json.dumps(metrics.to_json(), indent=2) if as_json else metrics_text(metrics))
    for caution in assessment.cautions:
        say(printable(caution))


@app.command()
def predict(
    model: ModelFile,
    data: Tables,
    output: Output = STDOUT,
    copy: Annotated[list[str] | None, Option(help="A column to copy to the output, such as an id.")] = None,
) -> None:
    """Write the verdict that a board would give for each row, in order."""
    from motewatch.evaluation.verdicts import verdict_frame
    from motewatch.models import load_model
    from motewatch.tables import read_table, write_table

    check_outputs([output], inputs=[model, *data])
    detector, table = load_model(model), read_table(data)
    copied = table.frame.select(table.frame[name] for name in dict.fromkeys(map(table.find, copy or ())))
    records = table.records(detector.columns)
    del table  # the largest thing in memory
    write_table(verdict_frame(detector, detector.scores(records), copied), output)
