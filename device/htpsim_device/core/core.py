"""The state that every subsystem of one device shares."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from htpsim_device.core.api.calls import Call
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.call_context import CallContext
from htpsim_device.core.clock import Clock
from htpsim_device.core.limits import Limits
from htpsim_device.core.objects.table import ObjectTable
from htpsim_device.core.reporting.figures import Usage
from htpsim_device.core.reporting.findings import Event, Finding, FindingLog, Violation
from htpsim_device.core.reporting.journal import Journal, Row, digest
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.core.reporting.timeline import Stage
from htpsim_device.core.settings import Settings


@dataclass(slots=True)
class Traffic:
    """Counts the bytes that calls have copied, shared with no copy, and moved by DMA."""

    copied_bytes: int = 0
    zero_copy_bytes: int = 0
    dma_bytes: int = 0


class Core:
    """Holds a device's settings, clock, objects, findings and journal, and its present call."""

    def __init__(self, settings: Settings, mode: Mode, seed: int, limits: Limits) -> None:
        self.settings = settings
        self.mode = mode
        self.seed = seed
        self.limits = limits
        self.closed = False
        self.call_context = CallContext(call="boot", seq=0, site=None, known_process=None)
        self.clock = Clock(settings)
        self.traffic = Traffic()
        self.usage = Usage()
        self.journal = Journal(limits.journal_entries, limits.journal_bytes)
        self.findings = FindingLog(limits.findings)
        self.objects = ObjectTable(lambda: self.call_context, self.raise_or_record, limits)

    def current_event(self) -> Event:
        """Return the present call as an event, for a later finding to point at."""
        return self.call_context.event()

    def raise_or_record(self, violation: Violation) -> None:
        """Refuse the call if the rule and the mode say so; else note the finding and go on."""
        if violation.refuses(self.mode, self.call_context.call):
            raise violation
        self.record(violation)

    def record(self, violation: Violation) -> Finding:
        """Make a finding of a violation, and attach it to the present call."""
        call_context = self.call_context
        violation.events += call_context.causes
        if call_context.step:
            violation.events.insert(
                0, Event(call=call_context.call, site=call_context.site, seq=call_context.seq)
            )
        finding = self.findings.record(violation, self.current_event(), call_context.call)
        call_context.findings[finding.id] = finding
        return finding

    def to_error(self, violation: Violation) -> RuleBroken:
        """Record a violation, and return the exception that refuses the call."""
        finding = self.record(violation)
        return RuleBroken(finding.detail, finding)

    def note_stages(self, *stages: Stage) -> None:
        """Put the last stages of the present call, which end now, on the timeline."""
        context = self.call_context
        self.journal.timeline.add_stages(context.seq, stages, context.start_us, self.clock.now_us)

    def write_journal(
        self,
        context: CallContext,
        call: Call[Any],
        object_id: str | None,
        error: BaseException | None,
    ) -> None:
        """Append the entry of a call that made `object_id`, or that `error` refused."""
        if (payload := vars(call).get("payload")) is not None:
            context.learned["payload"] = {"size": payload.nbytes, "digest": digest(payload)}
        findings = context.findings
        if isinstance(error, RuleBroken) and error.id in findings:
            findings[error.id] = findings.pop(error.id)  # The refusal's own finding comes last.
        start_us = min(context.start_us, self.clock.now_us)  # A reset puts the clock back.
        self.journal.append(
            Row(
                context.seq,
                call.call_name,
                context.process,
                context.site,
                call.model_dump_json(exclude=call.users_data, exclude_none=True),
                to_json(context.learned) if context.learned else b"{}",
                "refused" if error else "ok",
                object_id,
                tuple(findings),
                tuple([finding.rule for finding in findings.values()]),
                type(error).__name__ if error else None,
                start_us,
                self.clock.now_us - start_us,
            )
        )
