"""`htpsim report`: turn a saved journal into an HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.outputs import require_apart, write
from htpsim.cli.replay import JournalFile
from htpsim.cli.terminal import out
from htpsim_device.core.reporting.format import printable


def report(
    file: JournalFile,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The page to write. By default, the journal's name with .html.",
        ),
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a trace for Perfetto too.")
    ] = None,
) -> None:
    """Write the dashboard's view of a saved journal as one HTML file."""
    from htpsim_device.control.views.trace import trace_of
    from htpsim_device.replay.journal_file import read_journal
    from htpsim_server.dashboard.page import report_page

    with reporting_wrong_use():
        journal = read_journal(file)
        output = output or file.with_suffix(".html")
        require_apart(journal=file, report=output, trace=trace)
        _save(output, report_page(journal, file))
        if trace:
            _save(trace, trace_of(journal).model_dump_json())


def _save(path: Path, text: str) -> None:
    write(path, text)
    out.print(f"Wrote {printable(path)}", soft_wrap=True)
