"""Violations, which subsystems raise, and findings, which are the device's record of them."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.codes import Code
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.rules import Mode, Rule, Severity


class Event(Record):
    """One line of a finding's history: a call, its place, and the object that it touched."""

    call: str
    site: str | None
    seq: int
    object: str | None = None

    @property
    def place(self) -> str:
        """Where it happened: the caller's line, or else its place in the journal."""
        return self.site or f"call {self.seq}"


class Subject(Protocol):
    """An object that a finding can be about, live or freed."""

    @property
    def id(self) -> str: ...

    @property
    def history(self) -> tuple[Event, ...]:
        """The calls that made it and, if it has ended, that ended it."""


class Violation(Exception):
    """A rule is broken.

    Raise it to refuse the call in every mode. Pass it to `Core.raise_or_record` to let the rule
    and the mode decide. Either way it becomes a `Finding`, and `data` repeats the numbers of
    `detail` for programs to read. Pass `severity="warning"` to lower an error in a case that is
    harmless, or that rests only on an estimate.
    """

    def __init__(
        self,
        rule: Rule,
        detail: str,
        *subjects: Subject,
        hint: str | None = None,
        events: Iterable[Event] = (),
        case: Case | None = None,
        injected: bool = False,
        severity: Severity | None = None,
        **data: Any,
    ) -> None:
        super().__init__(detail)
        self.rule = rule
        self.severity = severity or rule.severity
        self.detail = detail
        self.objects = tuple(dict.fromkeys(subject.id for subject in subjects))
        self.hint = hint or rule.hint
        self.events = [*(event for subject in subjects for event in subject.history), *events]
        self.case = case
        self.injected = injected
        self.data = data

    def refuses(self, mode: Mode, call: str) -> bool:
        """Tell whether the call must fail. `faithful` lets through what hardware lets through."""
        if self.severity == "warning":
            return False
        return mode == "strict" or self.rule.on_hardware(call, self.case).behaviour != "silent"


class Finding(Record):
    """The record of a broken rule: its numbers, its objects, the calls behind it, and a fix."""

    id: str
    seq: int
    rule: str
    severity: Severity
    detail: str
    hint: str
    code: Code | None
    hardware: str
    objects: list[str]
    data: dict[str, Any]
    count: int
    injected: bool
    history: list[Event]

    def __str__(self) -> str:
        repeats = f" ({self.count} times)" if self.count > 1 else ""
        lines = [f"{self.rule}{repeats}: {self.detail}", f"  on a device: {self.hardware}"]
        for event in self.history:
            action = f"{event.call} {event.object}" if event.object else event.call
            lines.append(f"  {action} at {event.place}")
        return "\n".join([*lines, f"  hint: {self.hint}"])


class FindingCounts(NamedTuple):
    """How many errors and warnings a log holds, and how many findings it has ever made."""

    errors: int
    warnings: int
    made: int


class FindingLog:
    """Keeps a device's findings, and merges repeats.

    Past `capacity` it drops the oldest, warnings before errors.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._by_cause: OrderedDict[object, Finding] = OrderedDict()
        self._warnings: OrderedDict[object, None] = OrderedDict()
        self._issued = 0
        self.dropped = 0
        self.on_record: Callable[[Finding], object] = lambda _: None  # It gets each repeat too.

    def record(self, violation: Violation, now: Event, call: str) -> Finding:
        """Add a finding for a violation in `call`, or count it as a repeat of an earlier one."""
        rule = violation.rule
        cause = (rule.id, violation.severity, violation.objects, now.site, violation.injected)
        earlier = self._by_cause.pop(cause, None)
        if earlier is None:
            self._issued += 1
        hardware = rule.on_hardware(call, violation.case)
        events = {(e.seq, e.call, e.site, e.object): e for e in violation.events}
        finding = self._by_cause[cause] = Finding(
            id=earlier.id if earlier else f"finding-{self._issued}",
            seq=now.seq,
            rule=rule.id,
            severity=violation.severity,
            detail=violation.detail,
            hint=violation.hint,
            code=hardware.code,
            hardware=str(hardware),
            objects=list(violation.objects),
            data=violation.data,
            count=earlier.count + 1 if earlier else 1,
            injected=violation.injected,
            history=[*sorted(events.values(), key=lambda event: event.seq), now],
        )
        if violation.severity == "warning":
            self._warnings[cause] = None
            self._warnings.move_to_end(cause)
        if len(self._by_cause) > self._capacity:
            oldest = next(iter(self._warnings or self._by_cause))
            del self._by_cause[oldest]
            self._warnings.pop(oldest, None)
            self.dropped += 1
        self.on_record(finding)
        return finding

    def select(self, since: int, severity: Severity | None) -> list[Finding]:
        """List the findings that last occurred after call `since`, of one severity or of any."""
        return [
            finding
            for finding in self._by_cause.values()
            if finding.seq > since and severity in (None, finding.severity)
        ]

    def counts(self) -> FindingCounts:
        warnings = len(self._warnings)
        return FindingCounts(len(self._by_cause) - warnings, warnings, self._issued)

    def clear(self) -> None:
        self._by_cause.clear()
        self._warnings.clear()
        self.dropped = 0
