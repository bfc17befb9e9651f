"""The subcommands' exit statuses, and how they report bad input."""

import contextlib
import traceback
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


@contextlib.contextmanager
def reporting_own_failure() -> Iterator[None]:
    """Exit with status 2 on a bug in htpsim, since Python's 1 would mean "found errors"."""
    try:
        yield
    except (typer.Exit, typer.Abort, typer.BadParameter, BrokenPipeError):
        raise
    except Exception:
        traceback.print_exc()
        typer.echo(
            "htpsim: htpsim itself failed, so there is no verdict. Please report it.", err=True
        )
        raise typer.Exit(WRONG_USE) from None
