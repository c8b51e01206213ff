from pathlib import Path
from typing import Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, OnePort, SiteFolder, say

app = typer.Typer()


@app.command()
def replay(
    data: Annotated[list[Path], typer.Argument(help="Tables of records.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where the verdicts go.")] = Path("-"),
    port: OnePort = None,
    site: SiteFolder = DEFAULT_SITE,
    node: Annotated[
        str | None, typer.Option(help="The column of node numbers. [default: id or node]")
    ] = None,
    store: Annotated[bool, typer.Option(help="Count the records, and raise alerts, in the site.")] = True,
) -> None:
    """Send records to a flashed head, and write its verdicts."""
    from motewatch import replay as replaying
    from motewatch.evaluation.verdicts import verdict_frame
    from motewatch.outputs import check_outputs
    from motewatch.ports import find_port
    from motewatch.sink.session import drain, serial_sink, wait_for_heads
    from motewatch.site import Site
    from motewatch.tables import read_table, write_table
    from motewatch.training.report import showing_progress

    check_outputs([output], data)
    opened, table = Site(site), read_table(data)
    with serial_sink(opened, [port or find_port()]) as sink:
        head = wait_for_heads(sink)[0]
        model = replaying.running_model(opened, head)
        records, nodes = replaying.records_for(opened, head, model, table), replaying.nodes_of(table, node)
        with showing_progress("Replaying") as progress:
            scores = replaying.stream(
                head, records, nodes, len(model.classes) if model else 1, store, progress
            )
        if model:
            write_table(verdict_frame(model, scores), output)
        drain(sink, head)
    outcome = "judged" if model else "has no model, so there are no verdicts. It collected"
    say(f"Head {head.node} {outcome} {len(records):,} records.")
