"""Frames through an MQTT broker: the sink's end, and what it shares with a bridge.

The broker keeps nothing. A head repeats each frame until the sink has stored it, so a frame that
cannot go now is dropped, and none arrives late to mislead the sink about the time.
"""

import logging
import queue
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from mote.protocol import FRAME_LIMIT
from motewatch.addresses import Address
from motewatch.errors import UserError
from motewatch.sink.links import Deliver

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_SECONDS = 10


@dataclass(frozen=True)
class Broker:
    address: Address
    prefix: str  # of every topic
    tls: ssl.SSLContext | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)


def parse_broker(
    url: str,
    password_file: Path | None = None,
    authority: Path | None = None,
    certificate: Path | None = None,
) -> Broker:
    """From mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]. No message repeats it: it may be secret."""
    usage = "Give the broker as mqtt://HOST or mqtts://USER@HOST:PORT/PREFIX."
    try:
        parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
        address = Address(parts.hostname or "", parts.port or _PORTS[parts.scheme])
    except (ValueError, KeyError):
        raise UserError(usage) from None
    if parts.scheme not in _PORTS or not address.host or set(url) & set("#?") or set(parts.path) & set("+@"):
        raise UserError(usage)
    if parts.scheme == "mqtt" and (authority or certificate):
        raise UserError("Certificates are for TLS. Start the broker's address with mqtts://.")
    password = (
        password_file.read_text("utf-8-sig").strip("\r\n") if password_file else unquote(parts.password or "")
    )
    if password and not parts.username:
        raise UserError("A password needs a user. Give the broker as mqtts://USER@HOST.")
    tls = _tls(authority, certificate) if parts.scheme == "mqtts" else None
    user = unquote(parts.username or "")
    return Broker(address, parts.path.strip("/") or "motewatch", tls, user or None, password or None)


def _tls(authority: Path | None, certificate: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError:
        raise UserError(f"{authority} must hold the certificate of the broker's authority, as PEM.") from None
    try:
        if certificate:
            context.load_cert_chain(certificate)
    except OSError:
        raise UserError(f"{certificate} must hold a certificate and its private key, as PEM.") from None
    return context


def _send_without_delay(client: Client, _: Any, link: Any) -> None:
    """An update waits for the answer to each small frame."""
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Connection:
    """Reconnects for ever. Topics are given without the broker's prefix."""

    def __init__(
        self,
        broker: Broker,
        topics: Sequence[str],
        on_message: Callable[[str, bytes], None],
        on_ready: Callable[[], None],
    ) -> None:
        self._broker, self._topics = broker, topics
        self._on_message, self._on_ready = on_message, on_ready
        self._trouble: str | None = None
        self._first_outcome: queue.Queue[str | None] | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(broker.user, broker.password)
        client.reconnect_delay_set(1, 5)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.on_socket_open = _send_without_delay
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_disconnect = self._received, self._disconnected
        client.on_connect_fail = lambda *_: self._report(
            "cannot be reached, or its certificate is not trusted"
        )

    def open(self, wait: bool) -> None:
        """Raise if the broker will not have us. With `wait`, only log that, and keep trying."""
        address = self._broker.address
        if wait:
            self._client.connect_async(*address, _KEEPALIVE_SECONDS)
            self._client.loop_start()
            return
        outcomes = self._first_outcome = queue.Queue()
        try:
            self._client.connect(*address, _KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"The broker at {address} is not trusted ({error.verify_message}). "
                "Give its authority with --mqtt-ca, and the host name that its certificate has."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot reach the broker at {address}: {error.strerror or error}. "
                "Check its address, or give --wait."
            ) from None
        self._client.loop_start()
        if trouble := outcomes.get():  # the keepalive bounds this wait
            self.close()
            raise UserError(f"The broker at {address} {trouble}. Check the user, password and TLS settings.")
        self._first_outcome = None

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: bytes) -> None:
        if self._client.is_connected():
            self._client.publish(f"{self._broker.prefix}/{topic}", payload)

    @property
    def trouble(self) -> str | None:
        return self._trouble and f"The broker at {self._broker.address} {self._trouble}."

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._report(f"refused the connection ({reason})")
        else:
            client.subscribe([(f"{self._broker.prefix}/{topic}", 0) for topic in self._topics])

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, properties: Any) -> None:
        self._report("refused the subscription" if any(reason.is_failure for reason in reasons) else None)
        self._on_ready()

    def _disconnected(self, *_: Any) -> None:
        self._report(self._trouble or "closed the connection")

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if not message.retain:
            topic = message.topic.removeprefix(f"{self._broker.prefix}/")
            self._on_message(topic, bytes(message.payload[: FRAME_LIMIT + 1]))

    def _report(self, trouble: str | None) -> None:
        is_news, self._trouble = trouble != self._trouble, trouble
        if self._first_outcome:
            self._first_outcome.put(trouble)
        elif is_news:
            log.warning("%s", f"{self.trouble} Trying again." if trouble else "The broker is connected.")


class MqttLink:
    """The sink's link to every bridge."""

    def __init__(self, broker: Broker, wait: bool = False) -> None:
        self._deliver: Deliver | None = None
        self._connection = Connection(broker, ["up/+"], self._take, self._wake_heads)
        self._connection.open(wait)

    def start(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._wake_heads()

    def close(self) -> None:
        self._connection.close()

    @property
    def trouble(self) -> str | None:
        return self._connection.trouble

    def _wake_heads(self) -> None:
        """Heads that have gone unanswered wait up to a minute between tries."""
        self._connection.publish("wake", b"")

    def _take(self, topic: str, frame: bytes) -> None:
        if self._deliver:
            self._deliver(frame, partial(self._connection.publish, topic.replace("up/", "down/", 1)))
