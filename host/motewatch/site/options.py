"""What the operator can set for a board: its radios, its columns and its pace."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from motewatch.validation import Strict, validate


class Uart(Strict):
    kind: Literal["uart"]
    id: int = Field(1, ge=0)
    baudrate: int = Field(115200, ge=300)
    tx: int | str | None = None
    rx: int | str | None = None


class Udp(Strict):
    kind: Literal["udp"]
    host: str = Field("", max_length=27, pattern=r"^[\w.-]*$")  # with its port, it must fit an assignment
    port: int = Field(4750, ge=1, le=65535)
    ssid: str = ""
    password: str = ""


class EspNow(Strict):
    kind: Literal["espnow"]
    channel: int = Field(1, ge=1, le=14)
    peer: str = Field("ff:ff:ff:ff:ff:ff", pattern=r"^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$")


Radio = Annotated[Uart | Udp | EspNow, Field(discriminator="kind")]


class Options(Strict):
    radio: Radio | None = None  # between members and their head
    uplink: Radio | None = None  # from a head to the sink; without one, its USB port
    columns: list[str] | None = Field(None, min_length=1)  # without them, the model's, or WSN-DS's
    text_columns: list[str] = []
    readings: list[str] = Field([], max_length=8)  # sensor channels, for the likelihood-ratio detector
    flow: tuple[str, str, str] = ("DATA_S", "DATA_R", "Data_Sent_To_BS")  # packets sent, received, forwarded
    round_seconds: int = Field(60, ge=1, le=86400)
    window_seconds: int = Field(60, ge=1, le=86400)
    sample_share: float = Field(0.03, ge=0, le=0.5)
    false_alarms: float = Field(0.01, ge=1e-4, le=0.1)
    adaptive_sampling: bool = False
    retry_ms: int = Field(300, ge=20, le=60000)
    queue_kb: int = Field(128, ge=12, le=4096)

    @model_validator(mode="after")
    def _check_uplink(self) -> Self:
        if isinstance(self.uplink, Udp) and not self.uplink.host:
            raise ValueError("a UDP uplink needs the sink's address as its `host`")
        return self


def parse_radio(text: str) -> dict[str, Any]:
    """From the command line's `uart:id=0,tx=12,rx=13`."""
    kind, _, rest = text.partition(":")
    pairs = [pair.partition("=") for pair in rest.split(",") if pair.strip()]
    fields: dict[str, Any] = {name.strip().lower(): value.strip() for name, _, value in pairs}
    fields |= {pin: int(fields[pin]) for pin in ("tx", "rx") if fields.get(pin, "").isdigit()}
    fields = {"kind": kind.strip().lower().replace("-", ""), **fields}
    radio = validate(Radio, fields, f"Cannot use the radio {kind!r}:")
    return radio.model_dump(exclude_unset=True)
