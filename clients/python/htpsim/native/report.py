"""The outcome of a program's run, which `htpsim run --report` writes with its verdict."""

from typing import Literal

from pydantic import Field

from htpsim.gates.policy import Policy
from htpsim_device.control.calls import FaultInfo, Stats
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.findings import Finding


class RunReport(Record):
    version: Literal[1] = 1
    exit_status: int = Field(description="The program's own exit status.")
    findings: list[Finding]
    stats: Stats
    faults: list[FaultInfo]
    htpsim_failure: str | None = Field(
        None, description="Why htpsim could not answer a call. If set, the findings prove nothing."
    )

    def merge_repeats(self) -> None:
        """Merge the findings that the device kept apart only because one line has several sites."""
        merged: dict[object, Finding] = {}
        for finding in self.findings:
            site = finding.history[-1].site
            cause = (finding.rule, finding.severity, *finding.objects, site, finding.injected)
            if earlier := merged.pop(cause, None):
                finding.count += earlier.count
            merged[cause] = finding
        self.findings = list(merged.values())

    def failures(self) -> list[Finding]:
        """List the errors that the program could have avoided."""
        return list(filter(Policy().fails_on, self.findings))
