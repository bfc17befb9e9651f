"""`htpsim diff`: compare two JSON reports."""

from pathlib import Path
from typing import Annotated

import typer

from htpsim.cli.exits import FOUND_ERRORS, WRONG_USE, reporting_wrong_use
from htpsim.gates.comparison import compare
from htpsim.gates.markdown import markdown_text
from htpsim.gates.saved_report import read_report


def diff(
    before: Annotated[Path, typer.Argument(help="A file that --report wrote, before a change.")],
    after: Annotated[Path, typer.Argument(help="The same command's report, after it.")],
) -> None:
    """Print what is new, mended and changed as Markdown, and fail on a new failing finding."""
    with reporting_wrong_use():
        earlier, later = read_report(before), read_report(after)
    comparison = compare(earlier, later, Path.cwd())
    typer.echo(markdown_text(comparison))
    if comparison.newly_failing:
        raise typer.Exit(FOUND_ERRORS)
    if not later.complete:
        typer.echo("htpsim: the later report has no verdict, so neither has this", err=True)
        raise typer.Exit(WRONG_USE)
