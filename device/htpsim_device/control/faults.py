"""Injects failures on request, so that a program's error paths get run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from htpsim_device.control.calls import FaultInfo, Inject
from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.calls import Call, handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.qnn.registrations import Registration

_ID_FIELDS = frozenset({"id", "src", "dst", *Kind})


@dataclass(eq=False, repr=False, kw_only=True)
class Fault(DeviceObject):
    """A failure that a test has asked for, with the number of matching calls seen so far."""

    kind = Kind.FAULT
    any_process = True

    spec: Inject
    seen: int = 0

    @property
    def leaks(self) -> bool:
        return False

    def info(self) -> FaultInfo:
        return FaultInfo(
            **self.identity(),
            **self.spec.model_dump(exclude={"name"}),
            fired=self.seen >= self.spec.nth,
        )


class Faults:
    """Keeps the faults that have not fired yet. The dispatcher tells it of every call."""

    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions
        self._armed: dict[Fault, None] = {}

    @handles(Inject)
    def inject(self, call: Inject) -> FaultInfo:
        if call.target is not None:
            self._core.objects.inspect_any(call.target)
        fault = self._core.objects.add(Fault(name=call.name, spec=call))
        self._armed[fault] = None
        fault.on_release(lambda: self._armed.pop(fault, None))
        return fault.info()

    def before_call(self, call: Call[Any]) -> None:
        """Count a call of the SDK or of REST, and fire the faults whose turn it is."""
        if self._armed and (watching := self._watching(call.call_name)):
            self._count(watching, self._involved_in(call))

    def before_driver_call(self, name: str, objects: Sequence[DeviceObject]) -> None:
        """Count a C function as the call `name` on `objects`, and fire the faults that are due."""
        self._count(self._watching(name), [owner for obj in objects for owner in obj.ancestors()])

    def _watching(self, name: str) -> list[Fault]:
        return [fault for fault in self._armed if fault.spec.call == name]

    def _count(self, watching: list[Fault], involved: list[DeviceObject]) -> None:
        """Count the call for each fault whose target is `involved`, and fire those that are due."""
        failure = None
        for fault in watching:
            if fault.spec.target not in (None, *(obj.id for obj in involved)):
                continue
            fault.seen += 1
            if fault.seen == fault.spec.nth:
                del self._armed[fault]
                failure = self._fire(fault, involved) or failure
        if failure is not None:
            raise failure

    def _involved_in(self, call: Call[Any]) -> list[DeviceObject]:
        """List the objects that a call involves, for a fault's target to be matched against.

        These are the objects that it names, their buffers and owners, and its default session.
        """
        named = [obj for obj in map(self._core.objects.find, _ids_in(call)) if obj]
        named += [obj.tensor.buffer for obj in named if isinstance(obj, Registration)]
        involved = [owner for obj in named for owner in obj.ancestors()]
        if vars(call).get("session", "") is None and not vars(call).get("reservation"):
            process = involved[0].process if involved else self._core.call_context.process
            involved += self._sessions.defaults_of(process)[:1]
        return involved

    def _fire(self, fault: Fault, involved: list[DeviceObject]) -> Violation | None:
        """Carry out a fault's effect, and return the violation if that is to fail the call.

        After a restart or a kill the call goes on, and fails only if it uses something stale.
        """
        spec = fault.spec
        if spec.effect == "restart":
            self._sessions.restart(f"{fault} restarted the DSP")
        elif spec.effect == "kill-session":
            process = involved[0].process if involved else self._core.call_context.process
            sessions = [obj for obj in involved if isinstance(obj, Session)]
            for session in (sessions or self._sessions.defaults_of(process))[:1]:
                self._sessions.kill(session, f"{fault} killed {session}")
        else:
            return Violation(
                catalogue.INJECTED_FAULT,
                f"{spec.call} number {spec.nth} fails, as {fault.with_origin} asked.",
                fault,
                injected=True,
                call=spec.call,
                nth=spec.nth,
            )
        return None


def _ids_in(part: object) -> Iterator[str]:
    """Yield the object ids that a request names, at any depth."""
    if isinstance(part, Request):
        for field, value in part:
            if field in _ID_FIELDS and isinstance(value, str):
                yield value
            elif field in ("inputs", "outputs", "constants") and value:
                for inner in value.values() if isinstance(value, dict) else value:
                    yield from _ids_in(inner)
