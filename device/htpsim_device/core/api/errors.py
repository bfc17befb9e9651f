"""The exceptions with which a device refuses a call.

DeviceError
├── RuleBroken       the program did what a device would not accept
├── InvalidRequest   the request is malformed
├── NotFound         it names something that never existed
└── LimitExceeded    it asks for more than the simulator allows
"""

from collections.abc import Iterable, Mapping
from typing import Any

from htpsim_device.core.api.codes import Code
from htpsim_device.core.reporting.findings import Event, Finding
from htpsim_device.core.reporting.format import join_words
from htpsim_device.core.reporting.rules import Severity


class DeviceError(Exception):
    """A refused call. The finding's fields are filled in when a rule was broken."""

    def __init__(self, detail: str, finding: Finding | None = None) -> None:
        super().__init__(detail, finding)
        self.detail = detail
        self.finding = finding
        self.id: str | None = None
        self.seq: int | None = None
        self.rule: str | None = None
        self.severity: Severity = "error"
        self.hint: str | None = None
        self.code: Code | None = None
        self.hardware: str | None = None
        self.objects: list[str] = []
        self.data: dict[str, Any] = {}
        self.count = 1
        self.injected = False
        self.history: list[Event] = []
        if finding is not None:
            vars(self).update(finding)

    def __str__(self) -> str:
        return str(self.finding or self.detail)


class RuleBroken(DeviceError):
    """The call broke a rule of the catalogue."""


class InvalidRequest(DeviceError, ValueError):
    """The request, or a file given with it, is malformed."""

    @classmethod
    def from_validation(
        cls, errors: Iterable[Mapping[str, Any]], subject: str | None = None
    ) -> "InvalidRequest":
        """Build an error from pydantic's, as one sentence that names each wrong field."""
        causes = join_words(dict.fromkeys(map(_field_error, errors)), most=4)
        return cls(f"{subject}: {causes}" if subject else causes)


class NotFound(DeviceError, LookupError):
    """The request names something that never existed."""


class LimitExceeded(DeviceError):
    """The request is past one of the simulator's own limits."""


_LONGEST_ECHO = 60


def _field_error(error: Mapping[str, Any]) -> str:
    """Describe one of pydantic's errors in a phrase that names the field and its value."""
    field = ".".join(str(part)[:_LONGEST_ECHO] for part in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"unknown field {field!r}"
    if error["type"] == "missing":
        return f"missing field {field!r}"
    cause: str = error["msg"].removeprefix("Value error, ")
    given = error.get("input")
    if isinstance(given, int | float | str):
        cause += f" (got {repr(given)[:_LONGEST_ECHO]})"
    return f"{field!r}: {cause}" if field else cause
