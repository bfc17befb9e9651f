"""The call that is being answered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Event, Finding

MAIN_PROCESS = "main"
Role = Literal["input", "output"]


class ArgumentTransfer(NamedTuple):
    """How an input or an output reached a kernel or a graph."""

    user: DeviceObject
    role: Role
    port: str
    buffer: DeviceObject | None  # None for plain data.
    size_bytes: int
    copied: bool


@dataclass(slots=True)
class CallContext:
    call: str
    seq: int
    site: str | None
    # None until the caller, or the first object that the call names, says who it is.
    known_process: str | None
    start_us: float = 0.0
    # While a user's kernel acts: what it does, and on which of its own lines.
    step: Event | None = None
    findings: dict[str, Finding] = field(default_factory=dict)  # By id, so that repeats merge.
    added: list[Kind] = field(default_factory=list)  # The kinds of the objects that it made.
    ended: list[DeviceObject] = field(default_factory=list)
    transfers: list[ArgumentTransfer] | None = None  # Once a kernel has returned.
    # What it took from data that the journal does not keep, and that a replay will need.
    learned: dict[str, Any] = field(default_factory=dict)
    # Run in reverse if the call is refused, so that it leaves nothing behind.
    undo: list[Callable[[], object]] = field(default_factory=list)

    @property
    def process(self) -> str:
        return self.known_process or MAIN_PROCESS

    def event(self, object_id: str | None = None) -> Event:
        call, site = (self.step.call, self.step.site) if self.step else (self.call, self.site)
        return Event(call=call, site=site, seq=self.seq, object=object_id)
