"""Models from elsewhere and for elsewhere, and what a model costs on a board."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    Label,
    Normal,
    say,
)
from motewatch.files import check_outputs, write_atomically

app = typer.Typer()


@app.command()
def convert(
    network: Annotated[Path, Argument(help="A Keras model (.keras or .h5), or an int8 .tflite.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    data: Annotated[list[Path] | None, Option(help="The table that it was trained on. Repeatable.")] = None,
    columns: Annotated[
        str | None, Option(help="Its inputs in order, with commas. [default: the table's]")
    ] = None,
    classes: Annotated[
        str | None, Option(help="Its outputs in order, with commas. [default: sorted]")
    ] = None,
    label: Label = None,
    scaling: Annotated[
        str | None, Option(help="none, minmax, log or standard. [default: the one that it does best with]")
    ] = None,
    normal: Normal = None,
) -> None:
    """Make a model, which every other command takes, of your own network."""
    from motewatch.exchange import conversion
    from motewatch.exchange.adopt import split_names
    from motewatch.tables import read_table

    choices = conversion.Choices(split_names(columns), split_names(classes), label, scaling, normal)
    check_outputs([output], inputs=[network, *(data or ())])
    model = conversion.convert(network, read_table(data) if data else None, choices, say)
    write_atomically(output, model.to_bytes())
    say(f"Wrote {output}")


@app.command()
def export(
    model: Annotated[Path, Argument(help="A network's model file.")],
    output: Annotated[Path, Option("--output", "-o", help="The header; - is standard output.")] = Path("-"),
    name: Annotated[str, Option(help="What the header's names start with.")] = "motewatch",
) -> None:
    """Write a network and its input encoding as a C header, for TFLite Micro."""
    from motewatch.exchange.c_header import c_header
    from motewatch.models import read_model_file

    check_outputs([output], inputs=[model])
    header = c_header(read_model_file(model), name)
    if str(output) == "-":
        print(header, end="")
    else:
        write_atomically(output, header.encode())


@app.command()
def profile(
    model: Annotated[Path, Argument(help="A model file, or any supported int8 .tflite.")],
    board: Annotated[str, Option(help="Such as pico, esp32 or qemu-m4.")],
    inputs: Annotated[Path | None, Option(help="Rows of int8 with no header, for the bare network.")] = None,
    data: Annotated[
        Path | None, Option(help="A table of raw records, for the model with its encoding.")
    ] = None,
    rows: Annotated[int | None, Option(min=1, max=100_000, help="How many rows to run.")] = None,
    backend: Annotated[
        str | None, Option(help="thumb, riscv, xtensa, viper or bytecode. [default: the fastest]")
    ] = None,
    heap: Annotated[
        int | None, Option(help="Take the fastest build that needs at most this many KB.")
    ] = None,
    source: Annotated[Path | None, Option(help="Write the generated source to this file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the report, and every output, as JSON.")] = False,
) -> None:
    """Run a model on an emulated board, and show what it costs."""
    from motewatch import profiling
    from motewatch.boards import find_board
    from motewatch.models import read_model_file
    from motewatch.profiling.report import profile_json, profile_text
    from motewatch.profiling.subject import choose_subject

    check_outputs([source], inputs=filter(None, [model, inputs, data]))
    target = find_board(board)
    subject = choose_subject(read_model_file(model), inputs, data, rows)
    result = profiling.profile(subject, target, backend and backend.lower(), heap)
    if source:
        write_atomically(source, result.source.encode())
    print(json.dumps(profile_json(result)) if as_json else profile_text(result))
