"""The recorded result of the call being replayed, and which parts are trusted unchecked."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Finding, Violation
from htpsim_device.core.reporting.journal import JournalEntry

# The rules that depend on a buffer's contents, which a journal does not keep, each with the words
# for what a replay then cannot check.
RULES_OF_CONTENTS = {
    catalogue.STALE_CACHE.id: "whether the CPU's and the DSP's bytes differed",
    catalogue.UNINITIALIZED_READ.id: "which bytes of VTCM had been written",
}


class RecordedRefusal(RuleBroken):
    """Refuses a call as the journal did, where the replay lacks the data to find the reason."""


@dataclass
class RecordedCall:
    """One entry of the journal, with what its replay has had to trust so far."""

    entry: JournalEntry
    findings: Mapping[str, Finding]  # Of the whole journal, by id. The oldest may be missing.
    unchecked: dict[str, None] = field(default_factory=dict)  # In words, as an ordered set.
    excused_rules: set[str] = field(default_factory=set)  # The replay need not find these.
    wholly_trusted: bool = False  # Whatever the replay finds is set aside.
    missing_cause: str | None = None  # In words, if the replay lacks what refused the call.

    @property
    def refused_by(self) -> str | None:
        """The id of the rule that refused the call, if one did."""
        rules = self.entry.rules  # A kernel can also raise the refusal of some other device.
        return rules[-1] if rules and self.entry.error == RuleBroken.__name__ else None

    def trust(self, what: str, rules: Container[str] = ()) -> None:
        """List `what` as not checked, and accept the entry's findings of `rules` as they are."""
        self.unchecked[what] = None
        self.excused_rules.update(rule for rule in self.entry.rules if rule in rules)

    def trust_whole_call(self, what: str) -> None:
        """Accept the entry's outcome, whatever the replay finds."""
        self.trust(what, self.entry.rules)
        self.wholly_trusted = True

    def trust_refusal(self, what: str) -> NoReturn:
        """Accept the entry's outcome, and end the call here."""
        self.trust_whole_call(what)
        raise RecordedRefusal(what)

    def has_finding(self, violation: Violation) -> bool:
        """Tell whether the entry has a finding of this rule about the same object."""
        for finding_id, rule in zip(self.entry.findings, self.entry.rules, strict=True):
            original = self.findings.get(finding_id)
            same_subject = original is None or tuple(original.objects[:1]) == violation.objects[:1]
            if rule == violation.rule.id and same_subject:
                return True
        return False


class ReplayCore(Core):
    """A core that knows the entry which is being repeated."""

    recorded: RecordedCall

    def raise_or_record(self, violation: Violation) -> None:
        """Do as `Core` does, but drop a violation that only the made-up bytes caused."""
        doubt = RULES_OF_CONTENTS.get(violation.rule.id)
        if doubt and not self.recorded.has_finding(violation):
            self.recorded.trust(doubt)
        else:
            super().raise_or_record(violation)
