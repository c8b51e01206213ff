import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    AsJson,
    SiteFolder,
)
from motewatch.site import Site, upkeep
from motewatch.terminal import table_text

app = typer.Typer()
fleet_app = typer.Typer(invoke_without_command=True, rich_markup_mode=None)
app.add_typer(fleet_app, name="fleet")

Node = Annotated[int, Argument(help="The board's number.")]
_FIELDS = ("node", "role", "name", "head", "board", "unique_id", "model", "state", "lacks", "awaits")


@fleet_app.callback()
def choose_site(context: typer.Context, site: SiteFolder = DEFAULT_SITE, as_json: AsJson = False) -> None:
    """List, add, move, replace and revoke boards."""
    # So that --site may also stand before the subcommand.
    context.default_map = {context.invoked_subcommand or "": {"site": site}}
    if not context.invoked_subcommand:
        list_boards(site, as_json)


@fleet_app.command("list")
def list_boards(site: SiteFolder = DEFAULT_SITE, as_json: AsJson = False) -> None:
    """List the site's boards."""
    from motewatch.site import wanted

    boards = wanted.listing(Site(site, to_read=True))
    rows = [[_cell(board[field]) for field in _FIELDS] for board in boards]
    titles = [field.replace("_", " ").capitalize() for field in _FIELDS]
    typer.echo(json.dumps(boards, indent=2) if as_json else table_text(titles, rows))


@fleet_app.command()
def apply(inventory: Annotated[Path, Argument(help="A TOML file.")], site: SiteFolder = DEFAULT_SITE) -> None:
    """Add and update the boards that an inventory names."""
    from motewatch.site.inventory import apply_inventory, read_inventory

    read = read_inventory(inventory)
    changes, to_flash = apply_inventory(Site(site, create=True), read)
    nodes = " ".join(map(str, to_flash))
    typer.echo("\n".join(changes) or "Nothing changed.")
    typer.echo(
        f"Now flash these, each with `motewatch flash --node N`: {nodes}"
        if nodes
        else "No board needs flashing."
    )


@fleet_app.command()
def move(
    node: Node,
    head: Annotated[int, Option("--head", "--to", help="The member's new head.")],
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Give a member to another head, without flashing it."""
    upkeep.move(Site(site), node, head)
    typer.echo(f"Member {node} is now head {head}'s. The running sink tells the boards.")


@fleet_app.command()
def replace(node: Node, site: SiteFolder = DEFAULT_SITE) -> None:
    """Shut out a dead or lost board, and keep its place for a new one."""
    upkeep.replace(Site(site), node)
    typer.echo(f"The old board is shut out. Flash the new one with `motewatch flash --node {node}`.")


@fleet_app.command()
def revoke(node: Node, site: SiteFolder = DEFAULT_SITE) -> None:
    """Shut out a board for good."""
    upkeep.revoke(Site(site), node)
    typer.echo(f"Node {node} is revoked. The running sink tells the boards.")


@fleet_app.command()
def relearn(node: Node, site: SiteFolder = DEFAULT_SITE) -> None:
    """Learn a member afresh, after its sensor was mended or put elsewhere."""
    upkeep.relearn(Site(site), node)
    typer.echo(f"Member {node}'s alerts end, and its head learns it afresh. The running sink tells the head.")


def _cell(value: object) -> object:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else value
