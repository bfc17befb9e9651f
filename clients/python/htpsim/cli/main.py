"""The entry point."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from htpsim.cli import check, demo, explain, profiles, replay, report, run, serve

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    serve.serve,
    demo.demo,
    check.check,
    profiles.profiles,
    explain.explain,
    replay.replay,
    report.report,
):
    app.command()(command)
app.command(context_settings=run.CONTEXT_SETTINGS)(run.run)
app.command()(run.flags)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"htpsim {version('htpsim')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A simulated Snapdragon Hexagon NPU for tests: the device's answer, and the explanation."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold what the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
