from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, OnePort, SiteFolder, say

if TYPE_CHECKING:
    from motewatch.models import Model

app = typer.Typer()


class Role(StrEnum):
    head = "head"
    member = "member"
    relay = "relay"


class Backend(StrEnum):
    thumb = "thumb"
    viper = "viper"
    bytecode = "bytecode"


def _flag(name: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(name, help=text)


def open_model(path: Path, columns: str | None, classes: str | None) -> "Model":
    from motewatch.errors import UserError
    from motewatch.exchange.adopt import adopt, split_names
    from motewatch.models import load_model, read_model_file

    inputs, outputs = split_names(columns), split_names(classes)
    if inputs and outputs:
        return adopt(read_model_file(path), inputs, outputs)
    if inputs or outputs:
        raise UserError("A foreign .tflite needs both --columns and --classes.")
    return load_model(path)


@app.command()
def flash(
    model: Annotated[
        Path | None, typer.Argument(help="Without one, a head keeps its model, or collects.")
    ] = None,
    port: OnePort = None,
    site: SiteFolder = DEFAULT_SITE,
    role: Annotated[Role | None, typer.Option(case_sensitive=False, help="[default: head]")] = None,
    node: Annotated[int | None, typer.Option(help="The board's number in the site.")] = None,
    head: Annotated[int | None, typer.Option(help="The head that a member reports to.")] = None,
    radio: Annotated[str | None, typer.Option(help="Between members and head: uart:id=1,tx=4,rx=5")] = None,
    uplink: Annotated[str | None, typer.Option(help="From head to sink: udp:host=... [default: USB]")] = None,
    backend: Annotated[
        Backend | None, typer.Option(case_sensitive=False, help="[default: the fastest]")
    ] = None,
    main: Annotated[Path | None, typer.Option(help="A program of yours, to install as main.py.")] = None,
    keep_main: Annotated[bool, _flag("--keep-main", "Leave the board's main.py as it is.")] = False,
    replace_main: Annotated[bool, _flag("--replace-main", "Move your main.py to main.py.bak.")] = False,
    no_model: Annotated[bool, _flag("--no-model", "Drop the head's model, so that it collects.")] = False,
    take_over: Annotated[bool, _flag("--take-over", "Flash another site's board, or another node.")] = False,
    allow_fat: Annotated[bool, _flag("--allow-fat", "Accept a filesystem that power cuts can ruin.")] = False,
    in_place: Annotated[
        bool, _flag("--in-place", "Remove the old firmware first, for a tiny flash.")
    ] = False,
    columns: Annotated[str | None, typer.Option(help="For a foreign .tflite: its inputs, as a,b,c.")] = None,
    classes: Annotated[str | None, typer.Option(help="For a foreign .tflite: its outputs.")] = None,
) -> None:
    """Install the firmware, keys and a model on a board."""
    from motewatch.flashing import install
    from motewatch.flashing.enrol import Wishes
    from motewatch.ports import Port, find_port
    from motewatch.site import Site
    from motewatch.site.options import parse_radio

    radios = [parse_radio(text) if text else None for text in (radio, uplink)]
    request = install.Request(
        model=open_model(model, columns, classes) if model else None,
        wishes=Wishes(role and role.value, node, head, radios[0], radios[1], take_over),
        no_model=no_model,
        backend=backend and backend.value,
        main=main.read_bytes() if main else None,
        keep_main=keep_main,
        replace_main=replace_main,
        allow_fat=allow_fat,
        in_place=in_place,
    )
    port = port or find_port()
    Port(port).open().close()  # a mistyped port should not leave a new site behind
    flashed = install.flash(Site(site, create=True), port, request, say)
    typer.echo(
        f"{port} is now {flashed.role} {flashed.node} of {site}, with {flashed.free_heap:,} B of heap free."
    )
    if flashed.role == "head":
        typer.echo(
            f"It runs model {flashed.model}: {flashed.build}."
            if flashed.model
            else f"It has {flashed.build}."
        )
    for note in flashed.notes:
        say(note)
