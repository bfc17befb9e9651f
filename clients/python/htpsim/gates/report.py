"""The fields that the JSON reports of `run`, `check` and `replay` have in common."""

from collections import defaultdict
from typing import Any, Final

from pydantic import Field, field_serializer

from htpsim.gates.locations import Location, other_lines
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting import catalogue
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
    location: Location | None = Field(None, description="The site that it is blamed on.")
    line_digest: str | None = Field(None, description="A hash of that line, if it could be read.")
    neighbours_digest: str | None = Field(None, description="A hash of the lines on either side.")
    history_digest: str | None = Field(None, description="A hash of its history's other lines.")
    fingerprint: str | None = None

    @field_serializer("location")
    def _by_name(self, location: Location | None) -> dict[str, Any] | None:
        return location._asdict() if location else None

    @property
    def is_about_budget(self) -> bool:
        return self.rule == catalogue.BUDGET_EXCEEDED.id

    @property
    def allowance(self) -> str:
        """Say what allows it, and why."""
        return f"allowed by {self.allowed_by}" + (f": {self.reason}" if self.reason else "")


class Verdict(Record):
    """What a command found, judged by a policy. A report may only gain fields."""

    version: int = VERSION
    command: str
    subject: str = Field("", description="The program, the journal or the first model.")
    models: list[str] = Field([], description="For `check`, the files that it was given.")
    findings: list[ReportedFinding]
    dropped_findings: int = Field(0, description="How many more the device had no room for.")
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
        return [*self.gaps, *self.unmatched_allows]

    @property
    def gaps(self) -> list[str]:
        """Say what the policy could not be applied to, in a sentence each."""
        dropped = (
            f"the device had no room for {plural(self.dropped_findings, 'more finding')}, "
            "which went unjudged"
        )
        return [*self.unchecked_budgets.values(), *([dropped] if self.dropped_findings else [])]

    @property
    def counts(self) -> str:
        """Count the findings in a phrase, such as `3 findings, 1 failing, 1 allowed`."""
        failing = sum(finding.failing for finding in self.findings)
        allowed = sum(finding.allowed for finding in self.findings)
        total = plural(len(self.findings), "finding")
        return f"{total}, {failing} failing" + (f", {allowed} allowed" if allowed else "")

    def distinct(self) -> list[ReportedFinding]:
        """Merge the findings of one kind from the same lines, such as a loop's, into the first."""
        groups: defaultdict[object, list[ReportedFinding]] = defaultdict(list)
        for each in self.findings:
            kind = each.rule, each.severity, each.injected, each.profile
            groups[each.fingerprint or (*kind, each.location, other_lines(each))].append(each)
        return [
            group[0].model_copy(update={"count": sum(each.count for each in group)})
            for group in groups.values()
        ]
