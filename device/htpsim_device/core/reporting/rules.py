"""What a rule is. The rules themselves are in the catalogue."""

from typing import Literal

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.codes import Code

Severity = Literal["error", "warning"]
Mode = Literal["strict", "faithful"]
ASSUMED = "assumed"


class Hardware(Record):
    """What a real device does when a rule is broken in one situation."""

    when: str
    behaviour: Literal["fails", "silent", "unknown"]
    code: Code | None = None
    source: str
    calls: tuple[str, ...] = ()  # None given: any call.
    case: str | None = None  # Tells apart two situations of one call.

    def __str__(self) -> str:
        if self.behaviour == "unknown":
            return "not known"
        if self.behaviour == "silent":
            return f"no error ({self.source})"
        return f"fails with {self.code or 'no code'}; {self.source}"


UNKNOWN = Hardware(when="otherwise", behaviour="unknown", source=ASSUMED)


def fails(
    code: Code | None, when: str, source: str, *calls: str, case: str | None = None
) -> Hardware:
    return Hardware(when=when, behaviour="fails", code=code, source=source, calls=calls, case=case)


def silent(when: str, source: str, *calls: str, case: str | None = None) -> Hardware:
    return Hardware(when=when, behaviour="silent", source=source, calls=calls, case=case)


class Rule(Record):
    """One kind of mistake, and what hardware does about it."""

    id: str
    severity: Severity
    summary: str
    hint: str
    hardware: tuple[Hardware, ...]

    def on_hardware(self, call: str, case: str | None) -> Hardware:
        """The first entry that fits the situation."""
        for entry in self.hardware:
            if (not entry.calls or call in entry.calls) and entry.case in (None, case):
                return entry
        return UNKNOWN
