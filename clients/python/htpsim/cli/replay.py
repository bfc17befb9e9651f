"""`htpsim replay`: repeat the calls of a saved journal on a new device."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from htpsim.cli.exits import FOUND_ERRORS, reporting_wrong_use
from htpsim.cli.gate import (
    Allow,
    Budget,
    FailOn,
    Gate,
    JunitFile,
    ReportFile,
    SarifFile,
    SettingsFile,
    policy_from,
    show_judged,
    show_notes,
)
from htpsim.cli.outputs import write_all
from htpsim.cli.terminal import out
from htpsim.gates import observations
from htpsim.gates.report import Verdict
from htpsim_device.core.reporting.format import plural, printable

if TYPE_CHECKING:
    from htpsim_device.control.views.calls import SavedJournal
    from htpsim_device.replay.replayer import Replayed

JournalFile = Annotated[Path, typer.Argument(metavar="FILE", help="A saved journal.")]
_MOST_DIFFERENCES_SHOWN = 10


def replay(
    file: JournalFile,
    kernels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODULE", help="Run your Python kernels too, from a module or a file."
        ),
    ] = None,
    fail_on: FailOn = None,
    allow: Allow = None,
    budget: Budget = None,
    settings: SettingsFile = None,
    report: ReportFile = None,
    sarif: SarifFile = None,
    junit: JunitFile = None,
) -> None:
    """Repeat a saved journal's calls, and check that they lead to the same findings."""
    from htpsim_device.kernels.discovery import load_kernels
    from htpsim_device.replay import journal_file, replayer

    with reporting_wrong_use():
        gate = Gate(policy_from(settings, fail_on, allow, budget), report, sarif, junit)
        gate.clear_files({"journal": file})
        journal = journal_file.read_journal(file)
        result = replayer.replay(journal, load_kernels(kernels or ()))
        verdict = gate.judge(observations.of_replay(result, journal.stats, str(file)))
        own_fields = {
            "stats": result.stats.model_dump(mode="json"),
            "differences": result.differences,
            "not_checked": list(result.unchecked),
        }
        try:
            _show_findings(result, verdict)
            _show_unchecked(result)
            _show_differences(result)
            show_notes(verdict, out)
            _show_summary(journal, result, verdict)
            if not gate.policy.is_default:
                _say(f"htpsim: {verdict.counts}", "bold")
        finally:  # Standard output may be a pipe that has closed.
            write_all(gate.texts(verdict, own_fields))
    if not verdict.passed:
        raise typer.Exit(FOUND_ERRORS)


def _show_findings(result: "Replayed", verdict: Verdict) -> None:
    trusted = {(each.id, each.seq, each.rule) for each in result.trusted}
    for finding in verdict.findings:
        show_judged(finding, out)
        is_trusted = (finding.id, finding.seq, finding.rule) in trusted
        _say("  (as the journal has it; not checked)\n" if is_trusted else "")


def _show_summary(journal: "SavedJournal", result: "Replayed", verdict: Verdict) -> None:
    errors = sum(finding.severity == "error" for finding in verdict.findings)
    agreement = "That differs from" if result.differences else "That agrees with"
    _say(
        f"Replayed {plural(len(journal.calls), 'call')} on {journal.profile} ({journal.mode}): "
        f"{plural(errors, 'error')}, {plural(len(verdict.findings) - errors, 'warning')}. "
        f"{agreement} the journal.",
        "bold",
    )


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
