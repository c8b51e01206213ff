from pathlib import Path
from typing import Annotated

import typer

from motewatch.arguments import DEFAULT_SITE, SiteFolder, say
from motewatch.sink import gateway

app = typer.Typer()


@app.command()
def sink(
    port: gateway.Ports = None,
    udp: gateway.Udp = None,
    baud: gateway.Baud = 115200,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The console's address.")
    ] = "127.0.0.1:8750",
    certificate: Annotated[
        Path | None,
        typer.Option("--cert", help="Serve HTTPS, with the certificate and key in this PEM file."),
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(help="Rules that explain alerts. [default: the site's newest]")
    ] = None,
    site: SiteFolder = DEFAULT_SITE,
    mqtt: Annotated[str | None, gateway.MQTT] = None,
    password_file: gateway.PasswordFile = None,
    authority: gateway.Authority = None,
    client_certificate: gateway.ClientCertificate = None,
    wait: gateway.Wait = False,
) -> None:
    """Store what heads report, and serve the console, until stopped."""
    from contextlib import ExitStack, closing

    from motewatch.addresses import parse_address
    from motewatch.console.server import DEFAULT_ADDRESS
    from motewatch.sink.duties import Duties
    from motewatch.sink.hub import Sink
    from motewatch.sink.mqtt import MqttLink, parse_broker
    from motewatch.sink.service import running_console
    from motewatch.site import Site
    from motewatch.stopping import until_stopped

    opened, address = Site(site), parse_address(listen, DEFAULT_ADDRESS.port)
    with until_stopped() as wait_for_signal, ExitStack() as stack:
        links = stack.enter_context(gateway.board_links(port or [], baud, udp, wait))
        if mqtt:
            broker = parse_broker(mqtt, password_file, authority, client_certificate)
            links.append(stack.enter_context(closing(MqttLink(broker, wait))))
        hub = Sink(opened, links)
        with running_console(hub, address, certificate, rules) as url, hub, Duties(hub):
            if not links:
                say("No board is connected. Give --port, --udp or --mqtt to hear from heads.")
            if not address.is_loopback and not certificate:
                say("Without --cert, anyone who can watch the network can read the console's token.")
            say("The console is at this address. Ctrl-C stops the sink.")
            typer.echo(url)
            wait_for_signal()


@app.command()
def dump(
    table: Annotated[str, typer.Argument(help="Such as alerts, records, readings or timeline.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv, .csv.gz or .parquet file.")] = Path(
        "-"
    ),
    site: SiteFolder = DEFAULT_SITE,
) -> None:
    """Write one of the site's tables as CSV or Parquet. The sink may keep running."""
    from motewatch.feeds.dump import dump_table
    from motewatch.outputs import check_outputs
    from motewatch.site import Site

    opened = Site(site)
    check_outputs([output], [path for path in site.iterdir() if path.suffix not in (".csv", ".parquet")])
    dump_table(opened, table, output)
