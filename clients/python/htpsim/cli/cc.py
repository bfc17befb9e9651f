"""`htpsim cc`, which builds DSP code to run here."""

from typing import Annotated

import typer

from htpsim.toolchain import driver


def cc(
    arguments: Annotated[
        list[str] | None, typer.Argument(help="hexagon-clang's arguments.", show_default=False)
    ] = None,
) -> None:
    """Compile C or C++ that was written for Hexagon into a skel that runs here.

    For example: htpsim cc -mv73 -mhvx -O2 -shared scale.c scale_skel.c -o libscale_skel.so
    """
    raise typer.Exit(driver.main(arguments or []))
