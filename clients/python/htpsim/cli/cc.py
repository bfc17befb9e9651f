"""`htpsim cc` and `htpsim sdk`, which build DSP code to run here."""

from typing import Annotated

import typer

from htpsim.cli.exits import WRONG_USE
from htpsim.toolchain import driver
from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.sdk import sdk_folder


def cc(
    arguments: Annotated[
        list[str] | None, typer.Argument(help="hexagon-clang's arguments.", show_default=False)
    ] = None,
) -> None:
    """Compile C or C++ that was written for Hexagon into a skel that runs here.

    For example: htpsim cc -mv73 -mhvx -O2 -shared scale.c scale_skel.c -o libscale_skel.so
    """
    raise typer.Exit(driver.main(arguments or []))


def sdk() -> None:
    """Print a folder laid out as the Hexagon SDK, for: cmake -DHEXAGON_SDK_ROOT=$(htpsim sdk)"""
    try:
        typer.echo(sdk_folder())
    except BuildError as error:
        typer.echo(f"htpsim: {error}", err=True)
        raise typer.Exit(WRONG_USE) from None
