"""`motewatch convert` and `motewatch export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.arguments import say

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
    label: Annotated[str | None, Option(help="The column of classes, unless it has a usual name.")] = None,
    scaling: Annotated[
        str | None, Option(help="none, minmax, log or standard. [default: the one that it does best with]")
    ] = None,
    normal: Annotated[
        str | None, Option(help="The class that is no attack, unless it has a usual name.")
    ] = None,
) -> None:
    """Make a model, which every other command takes, of your own network."""
    from motewatch.exchange import conversion
    from motewatch.exchange.adopt import split_names
    from motewatch.files import write_atomically
    from motewatch.outputs import check_outputs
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
    from motewatch.files import write_atomically
    from motewatch.models import read_model_file
    from motewatch.outputs import check_outputs

    check_outputs([output], inputs=[model])
    header = c_header(read_model_file(model), name)
    if str(output) == "-":
        print(header, end="")
    else:
        write_atomically(output, header.encode())
