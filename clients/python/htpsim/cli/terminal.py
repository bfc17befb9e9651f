"""The subcommands' output. Markup is off, so that brackets in a user's text print as they are."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from htpsim.gates.locations import shortened
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import printable

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def table(*columns: str) -> Table:
    """Make a table with these headings. A `>` at the end of one aligns its column to the right."""
    result = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        justify = "right" if column.endswith(">") else "left"
        result.add_column(column.removesuffix(">"), justify=justify, overflow="fold")  # type: ignore[arg-type]
    return result


def show_finding(finding: Finding, within: Path | None = None, console: Console = out) -> None:
    """Print a finding with its rule in colour. Paths under `within` are made relative."""
    text = Text(printable(shortened(str(finding), within) if within else finding))
    text.stylize("bold red" if finding.severity == "error" else "bold yellow", 0, len(finding.rule))
    console.print(text, soft_wrap=True)
