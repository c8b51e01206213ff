"""The commands that run on a gateway until they are stopped."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from motewatch.addresses import parse_address
from motewatch.commands.common import gateway
from motewatch.commands.common.arguments import (
    DEFAULT_SITE,
    SiteFolder,
    say,
)
from motewatch.commands.common.stopping import until_stopped
from motewatch.site import Site

app = typer.Typer()


@app.command()
def sink(
    port: gateway.Ports = None,
    udp: gateway.Udp = None,
    baud: gateway.Baud = 115200,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="The console's address.")] = "127.0.0.1:8750",
    certificate: Annotated[
        Path | None,
        Option("--cert", help="Serve HTTPS, with the certificate and key in this PEM file."),
    ] = None,
    rules: Annotated[
        Path | None, Option(help="Rules that explain alerts. [default: the site's newest]")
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

    from motewatch.console.server import DEFAULT_ADDRESS
    from motewatch.service import running_console
    from motewatch.sink.duties import Duties
    from motewatch.sink.hub import Sink
    from motewatch.sink.mqtt import MqttLink, parse_broker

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
def bridge(
    mqtt: Annotated[str, gateway.MQTT],
    port: gateway.Ports = None,
    udp: gateway.Udp = None,
    baud: gateway.Baud = 115200,
    name: Annotated[str | None, Option(help="Its name in topics. [default: the host's]")] = None,
    password_file: gateway.PasswordFile = None,
    authority: gateway.Authority = None,
    client_certificate: gateway.ClientCertificate = None,
    wait: gateway.Wait = False,
) -> None:
    """Relay between this machine's boards and a sink elsewhere, through an MQTT broker."""
    from motewatch.ports import find_port
    from motewatch.sink.bridge import Bridge
    from motewatch.sink.mqtt import parse_broker

    broker = parse_broker(mqtt, password_file, authority, client_certificate)
    ports = port or ([] if udp else [find_port()])
    with (
        until_stopped() as wait_for_signal,
        gateway.board_links(ports, baud, udp, wait) as links,
        Bridge(broker, links, name, wait) as running,
    ):
        say(f"Bridge {running.name} is relaying to {broker.address}.")
        wait_for_signal()
