"""Orders that the sink carries to the heads."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import DEFAULT_SITE, SiteFolder, say
from motewatch.errors import UserError
from motewatch.site import Site, catalog, drills, rollouts

app = typer.Typer()

Ports = Annotated[list[str] | None, Option("--port", help="A head's port, if no sink is running.")]


@app.command()
def update(
    model: Annotated[str | None, Argument(help="A file, or a version. [default: the promoted one]")] = None,
    site: SiteFolder = DEFAULT_SITE,
    port: Ports = None,
    head: Annotated[list[int] | None, Option(help="Only this head. [default: all]")] = None,
    rollback: Annotated[
        bool, Option("--rollback", help="Go back to the model before the last update.")
    ] = False,
    soak: Annotated[float, Option(min=0, help="Seconds that the first head runs it alone.")] = 10,
    wait: Annotated[bool, Option(help="Follow the rollout to its end.")] = True,
) -> None:
    """Send a model to running heads: one first, then the rest."""
    from contextlib import ExitStack

    from motewatch.models import load_model
    from motewatch.sink.session import serial_sink, wait_for_heads

    opened = Site(site)
    if rollback and model:
        raise UserError("Give a model or --rollback, not both.")
    if not model:
        version = rollouts.previous_model(opened) if rollback else catalog.promoted_model(opened)
    elif model.isdecimal() and len(model) < 9 and not Path(model).exists():
        version = int(model)
    else:
        version = catalog.add_model(opened, load_model(Path(model)))
    with ExitStack() as stack:
        heads = head or []
        if port:
            sink = stack.enter_context(serial_sink(opened, port))
            heads = heads or [caller.node for caller in wait_for_heads(sink, len(port))]
        rollout = rollouts.order(opened, version, heads, soak)
        if wait or port:
            rollouts.follow(opened, rollout, say)
    typer.echo(f"Model {version} is running." if wait or port else f"The sink will roll out model {version}.")


@app.command()
def drill(
    node: Annotated[int, Argument(help="The member that acts.")],
    attack: Annotated[str, Argument(help="The attack to act out, which is also the label.")] = "",
    seconds: Annotated[int, Option(help="How long it lasts, up to a day.")] = 600,
    stop: Annotated[bool, Option("--stop", help="End this member's drill now.")] = False,
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Have a member act out an attack for a bounded time, and label what it reports."""
    if stop:
        drills.stop(Site(site), node)
        typer.echo(f"The drill of member {node} ends with its current round.")
    else:
        drills.order(Site(site), node, attack, seconds)
        typer.echo(f"Member {node} acts out {attack} for the next {seconds} s. The sink must be running.")
