"""How a subcommand ends: its exit statuses, and its last words on wrong use."""

import contextlib
from collections.abc import Iterator

import typer

from htpsim_device.core.api.errors import DeviceError
from htpsim_device.core.reporting.format import printable

FOUND_ERRORS = 1
WRONG_USE = 2


@contextlib.contextmanager
def reporting_wrong_use() -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        typer.echo(f"htpsim: {printable(error)}", err=True)
        raise typer.Exit(WRONG_USE) from None
