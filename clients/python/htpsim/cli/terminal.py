"""What the subcommands share: output in which a user's text stays text, and exit statuses."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from htpsim_device.core.errors import DeviceError
from htpsim_device.core.findings import Finding

FOUND_ERRORS = 1
WRONG_USE = 2

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def printable(text: object) -> str:
    """With no control character that could steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def table(*columns: str) -> Table:
    """A column whose heading ends in `>` is aligned to the right."""
    result = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        justify = "right" if column.endswith(">") else "left"
        result.add_column(column.removesuffix(">"), justify=justify, overflow="fold")  # type: ignore[arg-type]
    return result


def show_finding(finding: Finding, within: Path | None = None) -> None:
    """Sites in the folder `within` are shown relative to it."""
    text = Text(printable(str(finding).replace(f"{within}/", "") if within else finding))
    text.stylize("bold red" if finding.severity == "error" else "bold yellow", 0, len(finding.rule))
    out.print(text, soft_wrap=True)


@contextlib.contextmanager
def reporting_wrong_use() -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        err.print(f"htpsim: {printable(error)}")
        raise typer.Exit(WRONG_USE) from None
