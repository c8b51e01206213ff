"""`motewatch train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.arguments import say

app = typer.Typer()


@app.command()
def train(
    data: Annotated[list[Path], Argument(help="Labelled tables.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: Annotated[
        str, Option(help="mlp (the best for a head), dnn, cnn, rnn, cnn-rnn, sae or rules.")
    ] = "mlp",
    label: Annotated[str | None, Option(help="The column of classes, unless it has a usual name.")] = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    keep: Annotated[list[str] | None, Option(help="A column to use, though it would be left out.")] = None,
    normal: Annotated[
        str | None, Option(help="The class that is no attack, unless it has a usual name.")
    ] = None,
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
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How dates are written.")
    ] = None,
    test: Annotated[list[Path] | None, Option(help="A table to test on, in place of held-out rows.")] = None,
    save_held_out: Annotated[Path | None, Option(help="Write the held-out rows to this table.")] = None,
    forest: Annotated[bool, Option("--forest", help="Score a random forest on the same split too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Train a model, quantise it, and report how it does on rows that it never saw."""
    import json

    from motewatch.files import write_atomically
    from motewatch.outputs import check_outputs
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
