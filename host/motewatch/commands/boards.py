"""Commands that take over a board's USB port."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    STDOUT,
    OnePort,
    Output,
    SiteFolder,
    say,
)
from motewatch.errors import UserError
from motewatch.files import check_outputs
from motewatch.site import Site
from motewatch.terminal import printable

if TYPE_CHECKING:
    from motewatch.models import Model

app = typer.Typer()


class Role(StrEnum):
    head = "head"
    member = "member"
    relay = "relay"


class Backend(StrEnum):
    thumb = "thumb"
    riscv = "riscv"
    xtensa = "xtensa"
    viper = "viper"
    bytecode = "bytecode"


def open_model(path: Path, columns: str | None, classes: str | None) -> "Model":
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
    model: Annotated[Path | None, Argument(help="Without one, a head keeps its model, or collects.")] = None,
    port: OnePort = None,
    site: SiteFolder = DEFAULT_SITE,
    role: Annotated[Role | None, Option(case_sensitive=False, help="[default: head]")] = None,
    node: Annotated[int | None, Option(help="The board's number in the site.")] = None,
    head: Annotated[int | None, Option(help="The head that a member reports to.")] = None,
    radio: Annotated[str | None, Option(help="Between members and head: uart:id=1,tx=4,rx=5")] = None,
    uplink: Annotated[str | None, Option(help="From head to sink: udp:host=... [default: USB]")] = None,
    backend: Annotated[Backend | None, Option(case_sensitive=False, help="[default: the fastest]")] = None,
    main: Annotated[Path | None, Option(help="A program of yours, to install as main.py.")] = None,
    keep_main: Annotated[bool, Option("--keep-main", help="Leave the board's main.py as it is.")] = False,
    replace_main: Annotated[bool, Option("--replace-main", help="Move your main.py to main.py.bak.")] = False,
    no_model: Annotated[
        bool, Option("--no-model", help="Drop the head's model, so that it collects.")
    ] = False,
    take_over: Annotated[bool, Option("--take-over", help="Flash another site's or node's board.")] = False,
    allow_fat: Annotated[bool, Option("--allow-fat", help="Accept FAT, which power cuts can ruin.")] = False,
    in_place: Annotated[bool, Option("--in-place", help="Remove the old firmware first.")] = False,
    columns: Annotated[str | None, Option(help="For a foreign .tflite: its inputs, as a,b,c.")] = None,
    classes: Annotated[str | None, Option(help="For a foreign .tflite: its outputs.")] = None,
) -> None:
    """Install the firmware, keys and a model on a board."""
    from motewatch.flashing import install
    from motewatch.flashing.enrol import EnrolOptions
    from motewatch.ports import Port, find_port
    from motewatch.site.options import parse_radio

    radios = [parse_radio(text) if text else None for text in (radio, uplink)]
    request = install.Request(
        model=open_model(model, columns, classes) if model else None,
        enrol_options=EnrolOptions(role and role.value, node, head, radios[0], radios[1], take_over),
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


@app.command()
def doctor(
    port: Annotated[str | None, Option(help="Test the board on this port too.")] = None,
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Say what this machine lacks, and test a board: known answers, timing, link and radio."""
    from itertools import chain

    from motewatch.doctor import FAIL, check_board, check_machine

    has_failed = False
    for state, topic, detail in chain(check_machine(site), check_board(port, site) if port else ()):
        typer.echo(f"{state:<7} {topic:<14} {printable(detail)}")
        has_failed |= state == FAIL
    raise typer.Exit(int(has_failed))


@app.command()
def replay(
    data: Annotated[list[Path], Argument(help="Tables of records.")],
    output: Output = STDOUT,
    port: OnePort = None,
    site: SiteFolder = DEFAULT_SITE,
    node: Annotated[str | None, Option(help="The column of node numbers. [default: id or node]")] = None,
    store: Annotated[
        bool | None,
        Option(
            help="Count the records, and raise alerts, in the site. [default: unless the head has members]"
        ),
    ] = None,
) -> None:
    """Send records to a flashed head, and write its verdicts."""
    from motewatch.evaluation.verdicts import verdict_frame
    from motewatch.ports import find_port
    from motewatch.sink import replay as replaying
    from motewatch.sink.session import drain, serial_sink, wait_for_heads
    from motewatch.site import fleet
    from motewatch.tables import read_table, write_table
    from motewatch.training.report import showing_progress

    check_outputs([output], data)
    opened, table = Site(site), read_table(data)
    with serial_sink(opened, [port or find_port()]) as sink:
        head = wait_for_heads(sink)[0]
        if store is None:
            store = not any(member.flashed for member in fleet.members(opened, head.node))
            if not store:
                say(
                    f"Head {head.node} has members in service, whom these rows could accuse or acquit. "
                    "So nothing is counted and no alert is raised. Add --store to count them."
                )
        model = replaying.running_model(opened, head)
        records, nodes = replaying.records_for(opened, head, model, table), replaying.nodes_of(table, node)
        with showing_progress("Replaying") as progress:
            scores = replaying.stream(
                head, records, nodes, len(model.classes) if model else 1, store, progress
            )
        if model:
            write_table(verdict_frame(model, scores), output)
        drain(sink, head)
    if model:
        say(f"Head {head.node} judged {len(records):,} records.")
    else:
        collected = len(records) if store else 0
        say(f"Head {head.node} has no model, so there are no verdicts. It collected {collected:,} records.")
