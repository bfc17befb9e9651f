"""How the service is set up. Each field is an option of `htpsim serve` and an HTPSIM_ variable."""

import ipaddress
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from htpsim_device.core.wording import GIB, MIB


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _from_octal(value: object) -> object:
    return int(value, 8) if isinstance(value, str) else value


_Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class ServerConfig(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HTPSIM_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8750, ge=0, le=65535)
    socket: Path | None = None
    socket_mode: Annotated[int, Field(ge=0, le=0o777), BeforeValidator(_from_octal)] = 0o600
    token: str | None = Field(None, min_length=1, repr=False)
    allow_unauthenticated: bool = False
    allowed_hosts: _Words = Field(default_factory=list)
    public_url: str | None = Field(None, pattern=r"^https?://[^/\s]")
    max_json_bytes: int = Field(64 * MIB, gt=0)
    max_upload_bytes: int = Field(4 * GIB, gt=0)

    @model_validator(mode="after")
    def _closed_unless_told(self) -> Self:
        if not (is_loopback(self.host) or self.token or self.allow_unauthenticated):
            raise ValueError(
                f"host {self.host!r} can be reached from other machines; give a --token, "
                "or --allow-unauthenticated if the network is yours alone"
            )
        return self
