"""The service's settings. Each field is an option of `htpsim serve`, and a variable."""

import contextlib
import ipaddress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.limits import DEFAULT_KERNEL_SECONDS, Limits
from htpsim_device.core.reporting.format import GIB, MIB

_Seconds = Annotated[float, Field(gt=0, le=10**9)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split_commas(value: object) -> object:
    """Split a text at its commas, or each text in the list that a repeated option gives."""
    text = ",".join(value) if isinstance(value, list) else value
    return [part.strip() for part in text.split(",") if part] if isinstance(text, str) else text


def _host_name(given: str) -> str:
    """Return the host name alone, since people also write a port or a whole URL."""
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(given))
    name = urlsplit(given if "//" in given else f"//{given}").hostname or ""
    if "*" in name and name != "*":
        raise ValueError("patterns are not matched; give each name, or '*' for any")
    return name


def _from_octal(value: object) -> object:
    return int(value, 8) if isinstance(value, str) else value


_Words = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
# A token that was read from a file ends in a line break, which a header cannot carry.
_Token = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Mode = Annotated[int, Field(ge=0, le=0o777), BeforeValidator(_from_octal)]


class ServiceLimits(Limits):
    """The limits of each device, and those that only a server has."""

    json_bytes: PositiveInt = Field(64 * MIB, description="A JSON body, or a frame's header.")
    upload_bytes: PositiveInt = Field(4 * GIB, description="A raw body, or a frame's payload.")
    # Pydantic's own parser stops at 200.
    nesting: PositiveInt = Field(64, le=190, description="Depth of arrays and objects in JSON.")
    devices: PositiveInt = Field(1000, description="Devices, not counting the default one.")
    connections: PositiveInt = Field(2000, description="Connections to the Unix socket.")
    http_connections: PositiveInt = Field(2000, description="Open HTTP connections.")
    # Longer than HTTP libraries keep an idle connection, so that the client is the one to close it.
    http_wait_seconds: _Seconds = Field(
        75, description="Time that an HTTP client may stay idle, or stall in a request or a reply."
    )
    idle_seconds: _Seconds = Field(3600, description="Time that a device may go unused.")
    ended_devices: NonNegativeInt = Field(
        20, description="Ended devices whose final state the dashboard keeps."
    )
    ended_bytes: PositiveInt = Field(64 * MIB, description="Those final states, in all.")
    ended_seconds: _Seconds = Field(900, description="Time that a final state is kept.")
    device_page_bytes: PositiveInt = Field(
        16 * GIB, description="One device's touched buffers, models and weights."
    )
    total_page_bytes: PositiveInt = Field(
        64 * GIB, description="All devices' touched buffers, models and weights."
    )
    # Each touched buffer is one memory mapping, and by default Linux allows a process 65,530.
    device_paged_buffers: PositiveInt = Field(25_000, description="Touched buffers on one device.")
    total_paged_buffers: PositiveInt = Field(50_000, description="Touched buffers on all devices.")
    graph_seconds: _Seconds = Field(300, description="Real time to load a graph, or run it once.")
    graph_bytes: PositiveInt = Field(8 * GIB, description="Memory to load a graph, or run it once.")
    kernel_seconds: _Seconds = Field(
        DEFAULT_KERNEL_SECONDS, description="Real time for one call of a user's kernel."
    )
    workers: PositiveInt = Field(8, description="Processes that run graphs.")

    @field_validator("*", mode="before")
    @classmethod
    def _with_unit(cls, value: object, info: ValidationInfo) -> object:
        """Read a size that has a unit, such as "2GiB"."""
        if isinstance(value, str) and str(info.field_name).endswith("_bytes"):
            return int(TypeAdapter(ByteSize).validate_python(value))
        return value

    @field_validator("*")
    @classmethod
    def _within_64_bits(cls, value: float) -> float:
        """Cap a huge number, which is how people say "no limit", at what system calls accept."""
        return min(value, 2**62)


class ServerConfig(Request):
    """Where the server listens, who may use it, and its limits."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(
        8750, ge=0, le=65535, description="The port to listen on; 0 picks a free one."
    )
    socket: Path | None = Field(None, description="Also listen on this Unix socket.")
    socket_mode: _Mode = Field(0o600, description="The socket's permissions, in octal.")
    token: _Token | None = Field(
        None, repr=False, description="Require this bearer token over HTTP."
    )
    allow_unauthenticated: bool = Field(False, description="Allow other machines with no token.")
    allowed_hosts: _Words = Field(
        (), description="A name that clients may call the server by. May be repeated."
    )
    public_url: str | None = Field(
        None,
        pattern=r"^https?://[^/\s]",
        description="The start of devices' URLs. By default, the request's host.",
    )
    kernels: _Words = Field(
        (), description="A skel, or a module or .py file of kernels. May be repeated."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="debug (every call), info, warning or error."
    )
    limits: ServiceLimits = Field(default_factory=ServiceLimits)

    @field_validator("allowed_hosts")
    @classmethod
    def _as_names(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_host_name, hosts))

    @model_validator(mode="after")  # A field validator's error would quote the token.
    def _token_can_be_sent(self) -> Self:
        if self.token and not self.token.isprintable():
            raise ValueError("--token has a character that no HTTP header can carry")
        return self

    @model_validator(mode="after")
    def _require_token_beyond_loopback(self) -> Self:
        if not (is_loopback(self.host) or self.token or self.allow_unauthenticated):
            raise ValueError(
                f"host {self.host!r} can be reached from other machines; give a --token, "
                "or --allow-unauthenticated if you trust everyone on the network"
            )
        return self
