"""The report that `htpsim run --report` writes."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from htpsim_device.control.calls import FaultInfo, Stats
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.findings import Finding


class ReportedFinding(Finding):
    allowed: bool = Field(False, description="`--allow` names its rule, so it fails nothing.")


class RunReport(Record):
    version: Literal[1] = 1
    exit_status: int = Field(description="The program's own exit status.")
    findings: list[ReportedFinding]
    stats: Stats
    faults: list[FaultInfo]
    htpsim_failure: str | None = Field(
        None, description="Why htpsim could not answer a call. If set, the findings prove nothing."
    )

    def merge_repeats(self) -> None:
        """Merge the findings that the device kept apart only because one line has several sites."""
        merged: dict[object, ReportedFinding] = {}
        for finding in self.findings:
            site = finding.history[-1].site
            cause = (finding.rule, finding.severity, *finding.objects, site, finding.injected)
            if earlier := merged.pop(cause, None):
                finding.count += earlier.count
            merged[cause] = finding
        self.findings = list(merged.values())

    def allow(self, rules: Collection[str]) -> None:
        """Mark the findings of `rules` as allowed."""
        for finding in self.findings:
            finding.allowed = finding.rule in rules

    def failures(self, fail_on: Collection[str] = ()) -> list[ReportedFinding]:
        """List the errors that the program could have avoided, and whatever `fail_on` names."""
        return [
            each
            for each in self.findings
            if each.rule in fail_on or (each.severity == "error" and not each.injected)
            if not each.allowed
        ]
