"""The call that is being answered."""

from collections.abc import Callable
from dataclasses import dataclass, field

from htpsim_device.core.findings import Event, Finding
from htpsim_device.core.kinds import Kind

MAIN_PROCESS = "main"


@dataclass(slots=True)
class Frame:
    call: str
    seq: int
    site: str | None
    # None until the caller, or the first object that the call names, says who it is.
    known_process: str | None
    findings: list[Finding] = field(default_factory=list)
    added: list[Kind] = field(default_factory=list)  # The kinds of the objects that it made.
    # Run in reverse if the call is refused, so that it leaves nothing behind.
    undo: list[Callable[[], object]] = field(default_factory=list)

    @property
    def process(self) -> str:
        return self.known_process or MAIN_PROCESS

    def event(self, object_id: str | None = None) -> Event:
        return Event(call=self.call, site=self.site, seq=self.seq, object=object_id)
