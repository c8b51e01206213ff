from typing import Annotated

import typer

from motewatch.arguments import say
from motewatch.sink import gateway

app = typer.Typer()


@app.command()
def bridge(
    mqtt: Annotated[str, gateway.MQTT],
    port: gateway.Ports = None,
    udp: gateway.Udp = None,
    baud: gateway.Baud = 115200,
    name: Annotated[str | None, typer.Option(help="Its name in topics. [default: the host's]")] = None,
    password_file: gateway.PasswordFile = None,
    authority: gateway.Authority = None,
    client_certificate: gateway.ClientCertificate = None,
    wait: gateway.Wait = False,
) -> None:
    """Relay between this machine's boards and a sink elsewhere, through an MQTT broker."""
    from motewatch.ports import find_port
    from motewatch.sink.bridge import Bridge
    from motewatch.sink.mqtt import parse_broker
    from motewatch.stopping import until_stopped

    broker = parse_broker(mqtt, password_file, authority, client_certificate)
    ports = port or ([] if udp else [find_port()])
    with (
        until_stopped() as wait_for_signal,
        gateway.board_links(ports, baud, udp, wait) as links,
        Bridge(broker, links, name, wait) as running,
    ):
        say(f"Bridge {running.name} is relaying to {broker.address}.")
        wait_for_signal()
