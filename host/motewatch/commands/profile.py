"""`motewatch profile`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def profile(
    model: Annotated[Path, Argument(help="A model file, or any supported int8 .tflite.")],
    board: Annotated[str, Option(help="Such as pico, esp32 or qemu-m4.")],
    inputs: Annotated[Path | None, Option(help="Rows of int8 with no header, for the bare network.")] = None,
    data: Annotated[
        Path | None, Option(help="A table of raw records, for the model with its encoding.")
    ] = None,
    rows: Annotated[int | None, Option(min=1, max=100_000, help="How many rows to run.")] = None,
    backend: Annotated[str | None, Option(help="thumb, viper or bytecode. [default: the fastest]")] = None,
    heap: Annotated[
        int | None, Option(help="Take the fastest build that needs at most this many KB.")
    ] = None,
    source: Annotated[Path | None, Option(help="Write the generated source to this file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the report, and every output, as JSON.")] = False,
) -> None:
    """Run a model on an emulated board, and show what it costs."""
    import json

    from motewatch import profiling
    from motewatch.boards import find_board
    from motewatch.files import write_atomically
    from motewatch.models import read_model_file
    from motewatch.outputs import check_outputs
    from motewatch.profiling.report import profile_json, profile_text
    from motewatch.profiling.subject import choose_subject

    check_outputs([source], inputs=filter(None, [model, inputs, data]))
    target = find_board(board)
    subject = choose_subject(read_model_file(model), inputs, data, rows)
    result = profiling.profile(subject, target, backend and backend.lower(), heap)
    if source:
        write_atomically(source, result.source.encode())
    print(json.dumps(profile_json(result)) if as_json else profile_text(result))
