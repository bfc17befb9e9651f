"""The subcommands' exit statuses, and how they report bad input."""

import contextlib
from collections.abc import Iterator

import typer

from htpsim_device.core.api.errors import DeviceError
from htpsim_device.core.reporting.format import printable

FOUND_ERRORS = 1
WRONG_USE = 2


@contextlib.contextmanager
def reporting_wrong_use() -> Iterator[None]:
    """Turn a `DeviceError` in the block into one line on standard error, and exit status 2."""
    try:
        yield
    except DeviceError as error:
        typer.echo(f"htpsim: {printable(error)}", err=True)
        raise typer.Exit(WRONG_USE) from None
