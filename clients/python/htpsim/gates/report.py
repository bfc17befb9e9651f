"""The fields that the JSON reports of `run`, `check` and `replay` have in common."""

from collections import defaultdict
from typing import Any, Final

from pydantic import Field, field_serializer

from htpsim.gates.locations import Location
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.figures import Figure
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import plural

VERSION: Final = 1


class ReportedFinding(Finding):
    """A finding, with its place and what the policy made of it."""

    failing: bool = False
    allowed: bool = Field(False, description="An `allow` entry accepts it, so it fails nothing.")
    allowed_by: str | None = Field(None, description="`--allow`, or the settings file's name.")
    reason: str | None = Field(None, description="The entry's reason for accepting it.")
    profile: str | None = Field(None, description="For `check`, the chip that it was found on.")
    location: Location | None = Field(None, description="Its own site.")
    line_digest: str | None = Field(None, description="Of that line's text, if it could be read.")
    fingerprint: str | None = None

    @field_serializer("location")
    def _by_name(self, location: Location | None) -> dict[str, Any] | None:
        return location._asdict() if location else None

    @property
    def allowance(self) -> str:
        """Say what allows it, and why."""
        return f"allowed by {self.allowed_by}" + (f": {self.reason}" if self.reason else "")


class Verdict(Record):
    """What a command found, judged by a policy. A report may only gain fields."""

    version: int = VERSION
    command: str
    subject: str = Field("", description="The program, the journal or the first model.")
    findings: list[ReportedFinding]
    figures: dict[str, Figure] = Field({}, description="Those that were measured, by name.")
    budgets: dict[str, int] = Field({}, description="In bytes, by the figure's name.")
    unchecked_budgets: dict[str, str] = Field({}, description="Each with the reason.")
    unmatched_allows: list[str] = Field([], description="A sentence for each such entry.")
    problems: list[str] = Field([], description="What fails the command, besides findings.")
    complete: bool = Field(True, description="False if htpsim itself could not reach a verdict.")

    @property
    def passed(self) -> bool:
        return not self.problems and not any(finding.failing for finding in self.findings)

    @property
    def notes(self) -> list[str]:
        return [*self.unchecked_budgets.values(), *self.unmatched_allows]

    @property
    def counts(self) -> str:
        """Count the findings in a phrase, such as `3 findings, 1 failing, 1 allowed`."""
        failing = sum(finding.failing for finding in self.findings)
        allowed = sum(finding.allowed for finding in self.findings)
        total = plural(len(self.findings), "finding")
        return f"{total}, {failing} failing" + (f", {allowed} allowed" if allowed else "")

    def by_line(self) -> list[ReportedFinding]:
        """Merge the findings of one kind on one line, such as a loop's leaks, into the first."""
        groups: defaultdict[object, list[ReportedFinding]] = defaultdict(list)
        for each in self.findings:
            kind = each.rule, each.severity, each.injected
            groups[each.fingerprint or (*kind, each.profile, each.location)].append(each)
        return [
            group[0].model_copy(update={"count": sum(each.count for each in group)})
            for group in groups.values()
        ]
