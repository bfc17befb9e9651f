"""What `htpsim run --report` writes."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from htpsim_device.control.calls import FaultInfo, Stats
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.findings import Finding


class RunReport(Record):
    version: Literal[1] = 1
    exit_status: int = Field(description="The program's own.")
    findings: list[Finding]
    stats: Stats
    faults: list[FaultInfo]

    def failures(self, fail_on: Collection[str] = ()) -> list[Finding]:
        """The errors that the program could have avoided, and whatever `fail_on` names."""
        return [
            finding
            for finding in self.findings
            if finding.rule in fail_on or (finding.severity == "error" and not finding.injected)
        ]
