"""The state of the call that is being answered."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Event, Finding

MAIN_PROCESS = "main"
Role = Literal["input", "output"]
Hooks = list[Callable[[], object]]


class ArgumentTransfer(NamedTuple):
    """How an input or an output reached its `user`, which is a kernel or a graph.

    It holds ids and not objects, so that keeping it keeps no pages alive.
    """

    user: str
    user_name: str | None
    role: Role
    port: str
    buffer: str | None  # None for plain data.
    buffer_name: str | None
    copied: bool
    size_bytes: int


@dataclass(slots=True)
class CallContext:
    """Who is calling, and what the call has done so far. It becomes one entry of the journal."""

    call: str  # The name that rules and histories know it by: see `Call.counts_as`.
    seq: int
    site: str | None
    # None until the caller, or the first object that the call names, says who it is.
    known_process: str | None
    start_us: float = 0.0
    # While a user's kernel acts: what it does, and on which of its own lines.
    step: Event | None = None
    # The findings of DSP code also name these: the host's call, and the code's own callers.
    causes: "list[Event] | tuple[()]" = ()
    # Set it in an attempt that must be made again later, and the journal leaves the attempt out.
    changed_nothing: bool = False
    findings: dict[str, Finding] = field(default_factory=dict)  # By id, so that repeats merge.
    added: list[Kind] = field(default_factory=list)  # The kinds of the objects that it made.
    ended: list[DeviceObject] = field(default_factory=list)
    transfers: "list[ArgumentTransfer] | tuple[()]" = ()  # Set once a kernel or a graph has run.
    # What it took from data that the journal does not keep, and that a replay will need.
    learned: dict[str, Any] = field(default_factory=dict)
    undo: Hooks = field(default_factory=list)  # Run if it is refused, so that it changes nothing.
    on_end: Hooks = field(default_factory=list)  # Run when it ends, refused or not.
    after_step: Hooks = field(default_factory=list)  # Run after a kernel's step, or at the end.

    @property
    def process(self) -> str:
        return self.known_process or MAIN_PROCESS

    def event(self, object_id: str | None = None) -> Event:
        """Describe the present moment for a history: the kernel's step if any, or the call."""
        call, site = (self.step.call, self.step.site) if self.step else (self.call, self.site)
        return Event(call=call, site=site, seq=self.seq, object=object_id)


def run_hooks(hooks: Hooks) -> None:
    """Empty `hooks` and call each, the latest first, even if one of them raises."""
    while hooks:
        with contextlib.ExitStack() as stack:
            for hook in hooks:
                stack.callback(hook)
            hooks.clear()
