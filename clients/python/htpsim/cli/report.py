"""`htpsim report`."""

from pathlib import Path
from typing import Annotated

import typer

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.replay import JournalFile
from htpsim.cli.terminal import out
from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.wording import printable


def report(
    file: JournalFile,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, FILE ending in .html."),
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a trace for Perfetto too.")
    ] = None,
) -> None:
    """Write the dashboard's view of a saved journal as one HTML file."""
    from htpsim_device.control.trace import trace_of
    from htpsim_device.replay.files import read_journal
    from htpsim_server.dashboard.page import report_page

    with reporting_wrong_use():
        journal = read_journal(file)
        texts = [(output or file.with_suffix(".html"), report_page(journal))]
        if trace:
            texts.append((trace, trace_of(journal).model_dump_json()))
        if len({file.resolve(), *(path.resolve() for path, _ in texts)}) <= len(texts):
            raise InvalidRequest("the journal, the report and the trace each need a file")
        for path, text in texts:
            _write(path, text)


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None
    out.print(f"Wrote {printable(path)}", soft_wrap=True)
