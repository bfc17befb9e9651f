"""The service's own messages and errors, as opposed to its devices' replies."""

from typing import Any, Literal

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.codes import Code
from htpsim_device.core.api.errors import (
    DeviceError,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    RuleBroken,
)
from htpsim_device.core.reporting.findings import Event, Finding
from htpsim_device.core.reporting.rules import Mode, Severity

PROBLEM_MEDIA_TYPE = "application/problem+json"


class DeviceInfo(Record):
    """A device's id and URL, and the settings that it was made with."""

    id: str
    url: str | None = Field(description="An absolute URL, or null over the Unix socket.")
    name: str | None
    profile: str
    mode: Mode
    seed: int
    overrides: dict[str, Any]


class Health(Record):
    """The reply to a health check."""

    status: Literal["ok"] = "ok"
    version: str


class AccessDenied(DeviceError):
    """The service does not take requests from this client."""


class ServerFull(LimitExceeded):
    """The server is at a limit that all its clients share. The request may succeed later."""


_STATUSES: dict[type[DeviceError], tuple[int, str]] = {
    AccessDenied: (403, "Access denied"),
    NotFound: (404, "Not found"),
    RuleBroken: (409, "Rule broken"),
    LimitExceeded: (413, "Past a limit"),
    InvalidRequest: (422, "Malformed request"),
    ServerFull: (429, "Server full"),
    DeviceError: (500, "Fault in htpsim"),
}
_ERRORS = {status: error for error, (status, _) in _STATUSES.items()} | {401: AccessDenied}

# Clients get this in place of an exception's message, which may contain the server's paths.
OWN_FAULT = "htpsim itself failed. The server's log has the cause; please report it."
STOPPING = "the server is stopping. Devices live in its memory, and end with it."


class Problem(Record):
    """A refusal, in the format of RFC 9457. For a broken rule, it also has the finding's fields."""

    model_config = Record.model_config | {"json_schema_serialization_defaults_required": False}

    type: str
    title: str
    status: int
    detail: str
    id: str | None = None
    seq: int | None = None
    rule: str | None = None
    severity: Severity | None = None
    hint: str | None = None
    code: Code | None = None
    hardware: str | None = None
    objects: list[str] | None = None
    data: dict[str, Any] | None = None
    count: int | None = None
    injected: bool | None = None
    history: list[Event] | None = None

    @classmethod
    def of(cls, error: DeviceError) -> "Problem":
        """Describe an error, with the HTTP status that its class stands for."""
        status, title = _STATUSES[type(error)]
        if finding := error.finding:
            kind = f"/v1/rules/{finding.rule}"
            return cls(type=kind, title=title, status=status, **dict(finding))
        return cls(type="about:blank", title=title, status=status, detail=error.detail)

    def to_json(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()

    def to_error(self) -> DeviceError:
        """Return the exception that the same call would raise on an in-process device."""
        finding = Finding.model_validate(dict(self)) if self.rule else None
        return _ERRORS.get(self.status, DeviceError)(self.detail, finding)
