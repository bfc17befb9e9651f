"""The state that every subsystem of one device shares."""

from dataclasses import dataclass

from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.call_context import CallContext
from htpsim_device.core.clock import Clock
from htpsim_device.core.limits import Limits
from htpsim_device.core.objects.table import ObjectTable
from htpsim_device.core.reporting.findings import Event, Finding, FindingLog, Violation
from htpsim_device.core.reporting.journal import Journal
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.core.settings import Settings


@dataclass(slots=True)
class Traffic:
    """Bytes that calls have moved to and from the DSP, or have not had to."""

    copied_bytes: int = 0
    zero_copy_bytes: int = 0
    dma_bytes: int = 0


class Core:
    def __init__(self, settings: Settings, mode: Mode, seed: int, limits: Limits) -> None:
        self.settings = settings
        self.mode = mode
        self.seed = seed
        self.limits = limits
        self.closed = False
        self.call_context = CallContext(call="boot", seq=0, site=None, known_process=None)
        self.clock = Clock(settings)
        self.traffic = Traffic()
        self.journal = Journal(limits.journal_entries, limits.journal_bytes)
        self.findings = FindingLog(limits.findings)
        self.objects = ObjectTable(lambda: self.call_context, self.raise_or_record, limits)

    def current_event(self) -> Event:
        """The present call, for a later finding to point at."""
        return self.call_context.event()

    def raise_or_record(self, violation: Violation) -> None:
        """Refuse the call if the rule and the mode say so; else note the finding and go on."""
        if violation.refuses(self.mode, self.call_context.call):
            raise violation
        self.record(violation)

    def record(self, violation: Violation) -> Finding:
        call_context = self.call_context
        if call_context.step:
            violation.events.insert(
                0, Event(call=call_context.call, site=call_context.site, seq=call_context.seq)
            )
        finding = self.findings.record(violation, self.current_event(), call_context.call)
        call_context.findings[finding.id] = finding
        return finding

    def to_error(self, violation: Violation) -> RuleBroken:
        """Record it, and give the exception that ends the call."""
        finding = self.record(violation)
        return RuleBroken(finding.detail, finding)
