"""Applies a policy to what a command has observed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from htpsim.gates import budgets
from htpsim.gates.fingerprints import add_fingerprints
from htpsim.gates.locations import Location, own_site, relative_to
from htpsim.gates.policy import AllowEntry, Policy
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim_device.core.reporting.figures import Figure
from htpsim_device.core.reporting.findings import Finding


@dataclass(frozen=True)
class Observed:
    """What one command found and measured. `Verdict` explains the fields."""

    command: str
    subject: str
    findings: Sequence[Finding]
    figures: Mapping[str, Figure]
    problems: Sequence[str] = ()
    complete: bool = True
    why_missing: str = "the program never reached the device"  # Why a figure may be absent.
    models: Sequence[str] = ()
    dropped_findings: int = 0
    injected_errors_fail: bool = False


def judge(observed: Observed, policy: Policy, folder: Path) -> Verdict:
    """Mark each finding as failing, allowed or neither, and add those of exceeded budgets.

    The observed findings come first, in their order. Paths are made relative to `folder`.
    """
    found = [*observed.findings, *budgets.exceeded(policy.budgets, observed.figures)]
    findings = [ReportedFinding(**dict(finding)) for finding in found]
    matched: set[AllowEntry] = set()
    for finding in findings:
        finding.location = Location.parse(own_site(finding), folder)
        if entries := policy.entries_for(finding, folder):
            matched.update(entries)
            finding.allowed = True
            finding.allowed_by, finding.reason = entries[0].source, entries[0].reason
        else:
            finding.failing = policy.fails_on(finding) or (
                observed.injected_errors_fail and finding.severity == "error"
            )
    add_fingerprints(findings, folder)
    unchecked = budgets.unchecked(policy.budgets, observed.figures, observed.why_missing)
    return Verdict(
        command=observed.command,
        subject=relative_to(folder, observed.subject),
        models=[relative_to(folder, path) for path in observed.models],
        findings=findings,
        dropped_findings=observed.dropped_findings,
        figures=dict(observed.figures),
        budgets=dict(policy.budgets),
        unchecked_budgets=dict(unchecked),
        unmatched_allows=[each.unmatched_note() for each in policy.allow if each not in matched],
        problems=list(observed.problems),
        complete=observed.complete,
    )
