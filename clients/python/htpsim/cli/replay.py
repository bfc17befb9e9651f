"""`htpsim replay`: repeat the calls of a saved journal on a new device."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from htpsim.cli.exits import FOUND_ERRORS, reporting_wrong_use
from htpsim.cli.terminal import out, show_finding
from htpsim_device.core.reporting.format import plural, printable

if TYPE_CHECKING:
    from htpsim_device.replay.replayer import Replayed

JournalFile = Annotated[Path, typer.Argument(metavar="FILE", help="A saved journal.")]
_MOST_DIFFERENCES_SHOWN = 10


def replay(
    file: JournalFile,
    kernels: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE", help="Run your own kernels too, from a module or a file."),
    ] = None,
) -> None:
    """Repeat a saved journal's calls, and check that they lead to the same findings."""
    from htpsim_device.kernels.discovery import load_kernels
    from htpsim_device.replay import journal_file, replayer

    with reporting_wrong_use():
        journal = journal_file.read_journal(file)
        result = replayer.replay(journal, load_kernels(kernels or ()))
    _show_findings(result)
    _show_unchecked(result)
    _show_differences(result)
    findings = [*result.repeated, *result.trusted]
    errors = sum(finding.severity == "error" for finding in findings)
    verdict = "That differs from" if result.differences else "That agrees with"
    _say(
        f"Replayed {plural(len(journal.calls), 'call')} on {journal.profile} ({journal.mode}): "
        f"{plural(errors, 'error')}, {plural(len(findings) - errors, 'warning')}. "
        f"{verdict} the journal.",
        "bold",
    )
    if errors or result.differences:
        raise typer.Exit(FOUND_ERRORS)


def _show_findings(result: "Replayed") -> None:
    marked = [(each, False) for each in result.repeated] + [(each, True) for each in result.trusted]
    for finding, trusted in sorted(marked, key=lambda pair: pair[0].seq):
        show_finding(finding)
        _say("  (as the journal has it; not checked)\n" if trusted else "")


def _show_unchecked(result: "Replayed") -> None:
    if not result.unchecked:
        return
    _say("Not checked, because the journal does not hold the data:", "bold")
    for what, entries in result.unchecked.items():
        first = entries[0].site or f"call {entries[0].seq}"
        _say(f"  {what}: {plural(len(entries), 'call')}, from {first}")
    _say("")


def _show_differences(result: "Replayed") -> None:
    if not result.differences:
        return
    _say("Differences from the journal:", "bold red")
    for difference in result.differences[:_MOST_DIFFERENCES_SHOWN]:
        _say(f"  {difference}")
    more = len(result.differences) - _MOST_DIFFERENCES_SHOWN
    _say(f"  and {more} more\n" if more > 0 else "")


def _say(text: str, style: str | None = None) -> None:
    out.print(printable(text), style=style, soft_wrap=True)
