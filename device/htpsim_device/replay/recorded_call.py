"""The journal's word on the call that is being repeated, and where a replay has to take it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Finding, Violation
from htpsim_device.core.reporting.journal import JournalEntry

# The rules that depend on bytes, or on what an absent kernel did to them.
RULES_OF_CONTENTS = {
    catalogue.STALE_CACHE.id: "whether the CPU's and the DSP's bytes differed",
    catalogue.UNINITIALIZED_READ.id: "which bytes of VTCM had been written",
}


class RecordedRefusal(RuleBroken):
    """Ends a call at the point where it would take the missing data to refuse it."""


@dataclass
class RecordedCall:
    entry: JournalEntry
    findings: Mapping[str, Finding]  # Of the whole journal, by id. The oldest may be missing.
    unchecked: dict[str, None] = field(default_factory=dict)  # In words, as an ordered set.
    excused_rules: set[str] = field(default_factory=set)  # The replay need not find these.
    wholly_trusted: bool = False  # Whatever the replay finds is set aside.

    @property
    def refused_by(self) -> str | None:
        return self.entry.rules[-1] if self.entry.error == RuleBroken.__name__ else None

    def trust(self, what: str, rules: Container[str] = ()) -> None:
        """Believe the journal on `what`, and on its findings of these rules."""
        self.unchecked[what] = None
        self.excused_rules.update(rule for rule in self.entry.rules if rule in rules)

    def trust_whole_call(self, what: str) -> None:
        self.trust(what, self.entry.rules)
        self.wholly_trusted = True

    def trust_refusal(self, what: str) -> NoReturn:
        self.trust_whole_call(what)
        raise RecordedRefusal(what)

    def has_finding(self, violation: Violation) -> bool:
        for finding_id, rule in zip(self.entry.findings, self.entry.rules, strict=True):
            told = self.findings.get(finding_id)
            same_subject = told is None or tuple(told.objects[:1]) == violation.objects[:1]
            if rule == violation.rule.id and same_subject:
                return True
        return False


class ReplayCore(Core):
    recorded: RecordedCall

    def raise_or_record(self, violation: Violation) -> None:
        """Stand-in bytes can break a rule that the real ones kept."""
        doubt = RULES_OF_CONTENTS.get(violation.rule.id)
        if doubt and not self.recorded.has_finding(violation):
            self.recorded.trust(doubt)
        else:
            super().raise_or_record(violation)
