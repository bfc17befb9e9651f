"""`htpsim serve`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from htpsim.cli.terminal import reporting_wrong_use
from htpsim_device.core.errors import InvalidRequest


def _option(text: str, default: str | bool = False) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=text, show_default=default)
    return option


def serve(
    context: typer.Context,
    host: Annotated[str | None, _option("The address to listen on.", "127.0.0.1")] = None,
    port: Annotated[int | None, _option("With 0, any free one.", "8750")] = None,
    socket: Annotated[Path | None, _option("Also listen on this Unix socket.")] = None,
    socket_mode: Annotated[str | None, _option("Its permissions, in octal.", "600")] = None,
    token: Annotated[str | None, _option("Require this bearer token over HTTP.")] = None,
    allow_unauthenticated: Annotated[
        bool | None, _option("Listen beyond loopback with no token.")
    ] = None,
    allowed_hosts: Annotated[
        str | None, _option("Names, separated by commas, that clients may call the server by.")
    ] = None,
    public_url: Annotated[
        str | None, _option("What devices' URLs start with.", "the request's own host")
    ] = None,
    max_json_bytes: Annotated[int | None, _option("The largest JSON body.", "64 MiB")] = None,
    max_upload_bytes: Annotated[int | None, _option("The largest raw body.", "4 GiB")] = None,
) -> None:
    """Run the service. Each option is also a variable, as --public-url is HTPSIM_PUBLIC_URL."""
    from htpsim_server import service
    from htpsim_server.config import ServerConfig

    with reporting_wrong_use():
        try:
            config = ServerConfig(**{k: v for k, v in context.params.items() if v is not None})
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        service.serve(config, announce=lambda url: typer.echo(f"htpsim is listening on {url}"))
