"""The types that describe a rule. The rules themselves are in the catalogue."""

from typing import Literal

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.codes import Code
from htpsim_device.core.reporting.cases import Case

Severity = Literal["error", "warning"]
Mode = Literal["strict", "faithful"]
ASSUMED = "assumed"


class Hardware(Record):
    """What a real device does when a rule is broken in one situation."""

    when: str
    behaviour: Literal["fails", "silent", "unknown"]
    code: Code | None = None
    source: str
    calls: tuple[str, ...] = ()  # If this is empty, the entry holds for any call.
    case: str | None = None  # A `Case`. A client may meet one that is newer than itself.

    def __str__(self) -> str:
        if self.behaviour == "unknown":
            return "not known"
        if self.behaviour == "silent":
            return f"no error ({self.source})"
        return f"fails with {self.code or 'no code'}; {self.source}"


UNKNOWN = Hardware(when="otherwise", behaviour="unknown", source=ASSUMED)


def fails(
    code: Code | None, when: str, source: str, *calls: str, case: Case | None = None
) -> Hardware:
    """Describe a situation in which a device fails the call, with `code` if that is known."""
    return Hardware(when=when, behaviour="fails", code=code, source=source, calls=calls, case=case)


def silent(when: str, source: str, *calls: str, case: Case | None = None) -> Hardware:
    """Describe a situation in which a device reports no error."""
    return Hardware(when=when, behaviour="silent", source=source, calls=calls, case=case)


class Rule(Record):
    """One kind of mistake, and what hardware does about it."""

    id: str
    severity: Severity
    summary: str
    hint: str
    hardware: tuple[Hardware, ...]

    def on_hardware(self, call: str, case: Case | None) -> Hardware:
        """Return what hardware does in this call and case: the first entry that fits them."""
        for entry in self.hardware:
            if (not entry.calls or call in entry.calls) and entry.case in (None, case):
                return entry
        return UNKNOWN
