from typing import Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, SiteFolder, say

app = typer.Typer()


@app.command()
def sink(
    port: Annotated[list[str] | None, typer.Option(help="The serial port of a head or relay.")] = None,
    udp: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Also take heads over UDP.")] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The console's address.")
    ] = "127.0.0.1:8750",
    site: SiteFolder = DEFAULT_SITE,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for ports that are not there yet.")] = False,
) -> None:
    """Store what heads report, and serve the console, until stopped."""
    from contextlib import ExitStack, closing

    from motewatch.addresses import parse_address
    from motewatch.sink.duties import Duties
    from motewatch.sink.hub import Sink
    from motewatch.sink.links import Link, SerialLink, UdpLink
    from motewatch.sink.service import running_console
    from motewatch.site import Site
    from motewatch.stopping import until_stopped

    opened, address = Site(site), parse_address(listen, 8750)
    with until_stopped() as wait_for_signal, ExitStack() as stack:
        links: list[Link] = [stack.enter_context(closing(SerialLink(name, wait=wait))) for name in port or []]
        if udp:
            links.append(stack.enter_context(closing(UdpLink(*parse_address(udp, 4750)))))
        hub = Sink(opened, links)
        with running_console(hub, address) as url, hub, Duties(hub):
            if not links:
                say("No board is connected. Give --port or --udp to hear from heads.")
            typer.echo(url)
            wait_for_signal()
