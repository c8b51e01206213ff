"""`motewatch predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model file.")],
    data: Annotated[list[Path], Argument(help="Tables with the model's columns.")],
    output: Annotated[Path, Option("--output", "-o", help="CSV or Parquet; - is standard output.")] = Path(
        "-"
    ),
    copy: Annotated[list[str] | None, Option(help="A column to copy to the output, such as an id.")] = None,
) -> None:
    """Write the verdict that a board would give for each row, in order."""
    from motewatch.evaluation.verdicts import verdict_frame
    from motewatch.models import load_model
    from motewatch.outputs import check_outputs
    from motewatch.tables import read_table, write_table

    check_outputs([output], inputs=[model, *data])
    detector, table = load_model(model), read_table(data)
    copied = table.frame.select(table.frame[name] for name in dict.fromkeys(map(table.find, copy or ())))
    records = table.records(detector.columns)
    del table  # the largest thing in memory
    write_table(verdict_frame(detector, detector.scores(records), copied), output)
