"""The one table of objects, where cascades, leaks and restarts are written once."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from htpsim_device.core.api.calls import Delete
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.call_context import MAIN_PROCESS, Frame
from htpsim_device.core.limits import Limits
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject, Loss, Remains
from htpsim_device.core.reporting.findings import Violation

ObjectT = TypeVar("ObjectT", bound=DeviceObject)

_ID = re.compile(r"([a-z]+)-([1-9][0-9]*)")


class ObjectTable:
    """Ids count up per kind, so an issued id with no object is known to be a freed one."""

    def __init__(
        self, frame: Callable[[], Frame], report: Callable[[Violation], None], limits: Limits
    ) -> None:
        self._frame = frame
        self._report = report
        self._limits = limits
        self._live: dict[Kind, dict[str, DeviceObject]] = {kind: {} for kind in Kind}
        self.issued: Counter[str] = Counter()
        self._remains: OrderedDict[str, Remains] = OrderedDict()
        self._unaware_of_loss: set[str] = set()
        self.processes = {MAIN_PROCESS}

    def add(self, obj: ObjectT, *, process: str | None = None) -> ObjectT:
        """Give `obj` its identity. It ends again if the call is refused."""
        frame = self._frame()
        self.issued[obj.kind] += 1
        obj.id = f"{obj.kind}-{self.issued[obj.kind]}"
        obj.process = obj.owner.process if obj.owner else process or frame.process
        obj.created = frame.event(obj.id)
        obj.move_under(obj.owner)
        self._live[obj.kind][obj.id] = obj
        frame.added.append(obj.kind)
        frame.undo.append(lambda: self.end(obj))
        # Last, so that the undoing above releases whatever the object holds already.
        self._limits.require("objects", sum(map(len, self._live.values())), "the device's objects")
        self.processes.add(obj.process)
        return obj

    def use(self, of: type[ObjectT], object_id: str) -> ObjectT:
        """The object, if the caller may use it now."""
        obj = self.inspect(of.kind, object_id)
        self._require_own(obj)
        if obj.lost is not None:
            raise self._used_after_loss(obj, obj.lost)
        return cast("ObjectT", obj)

    def inspect(self, kind: Kind, object_id: str) -> DeviceObject:
        """The object, whoever has it and even if it is stale."""
        obj = self._live[kind].get(object_id)
        if obj is None:
            raise lifetime_violations.used_after_end(self._gone(kind, object_id))
        return obj

    def inspect_any(self, object_id: str) -> DeviceObject:
        kind = next((kind for kind in Kind if object_id.startswith(kind)), None)
        if kind is None:
            raise NotFound(f"no object has the id {object_id!r}")
        return self.inspect(kind, object_id)

    def find(self, object_id: str) -> DeviceObject | None:
        """The live object of any kind that has this id."""
        return next((live[object_id] for live in self._live.values() if object_id in live), None)

    def all(self, of: type[ObjectT]) -> list[ObjectT]:
        return cast("list[ObjectT]", self.of_kind(of.kind))

    def of_kind(self, kind: Kind) -> list[DeviceObject]:
        return list(self._live[kind].values())

    def of_process(self, process: str | None) -> list[DeviceObject]:
        """A process's objects, or everyone's, in the order of their kinds."""
        everything = (obj for live in self._live.values() for obj in live.values())
        return [obj for obj in everything if process in (None, obj.process)]

    def count(self, kind: Kind) -> int:
        return len(self._live[kind])

    def deletable(self, call: Delete) -> DeviceObject | None:
        """The object that the caller wants deleted, or None if it is gone and that is tolerated."""
        obj = self._live[call.of].get(call.id)
        if obj is not None:
            self._require_own(obj)
        elif (gone := self._gone(call.of, call.id)) and not call.missing_ok:
            self._report(lifetime_violations.deleted_after_end(gone))
        return obj

    def delete(self, obj: DeviceObject) -> None:
        """End `obj` for the client, unless something outside it depends on it."""
        if obj.implicit and obj.owner is not None:
            raise lifetime_violations.not_the_clients(obj, obj.owner)
        family = dict.fromkeys(obj.family())
        # Closing a session is how a program gets out of any state, so nothing holds it up.
        for member in family if obj.kind is not Kind.SESSION else ():
            if users := member.users_outside(family):
                self._report(lifetime_violations.freed_in_use(obj, member, users))
        self.end(obj)

    def end(
        self,
        obj: DeviceObject,
        *,
        taken_by: str | None = None,
        misuse: Callable[[Remains], Violation] | None = None,
    ) -> None:
        """End `obj` and all that it owns, whatever depends on them."""
        if obj.remains is not None:
            return
        owner, frame = obj.owner, self._frame()
        ended = frame.event(obj.id)
        family = list(obj.family())
        companions = tuple(member.id for member in family[:-1] if member.leaks)
        for member in family:
            if member.remains is not None:  # A release hook has just ended it.
                continue
            cause = taken_by if member is obj else taken_by or str(obj)
            member.remains = self._remains[member.id] = Remains(
                member.id,
                str(member),
                member.process,
                member.created,
                ended,
                cause,
                companions,
                misuse or member.misuse,
            )
            del self._live[member.kind][member.id]
            frame.ended.append(member)
            member.release()
            member.move_under(None)
        while len(self._remains) > self._limits.freed_histories:
            self._remains.popitem(last=False)
        if owner and owner.ends_when_empty and all(child.implicit for child in owner.children):
            self.end(owner, taken_by=f"its last object, {obj},")

    def end_process(self, process: str | None, cause: str) -> None:
        """End all that one process has, or that all have, and report what they leaked."""
        objects = self.of_process(process)
        for obj in objects:
            if obj.leaks:
                self._report(lifetime_violations.leaked(obj))
        for obj in reversed(objects):
            self.end(obj, taken_by=cause)
        ended = {process} if process else set(self.processes)
        self._unaware_of_loss -= ended
        self.processes -= ended - {MAIN_PROCESS}

    def lose(
        self, objects: Iterable[DeviceObject], cause: str, *, whole_dsp: bool, noticed: bool = False
    ) -> None:
        """Make stale what is on the DSP. It holds nothing from now on, but keeps its id.

        With `noticed`, the present call tells its process, which so has no excuse later.
        """
        loss = Loss(self._frame().event(), cause, whole_dsp)
        lost = [obj for obj in objects if obj.on_dsp and obj.lost is None]
        for obj in lost:
            obj.lost = loss
            if not noticed:
                self._unaware_of_loss.add(obj.process)
        for obj in lost:
            obj.release()

    def _require_own(self, obj: DeviceObject) -> None:
        frame = self._frame()
        if obj.any_process:
            return
        if frame.known_process is None:
            frame.known_process = obj.process
        elif frame.known_process != obj.process:
            raise lifetime_violations.foreign(obj, frame.known_process)

    def _used_after_loss(self, obj: DeviceObject, loss: Loss) -> Violation:
        unforeseeable = obj.process in self._unaware_of_loss
        self._unaware_of_loss.discard(obj.process)
        stale = [
            each
            for each in self.of_process(obj.process)
            if each.lost and (each is obj or not each.implicit)
        ]
        return lifetime_violations.used_after_loss(obj, loss, stale, unforeseeable=unforeseeable)

    def _gone(self, kind: Kind, object_id: str) -> Remains | lifetime_violations.Forgotten:
        match = _ID.fullmatch(object_id)
        if match is None or int(match[2]) > self.issued[match[1]]:
            raise NotFound(f"no {kind} has the id {object_id!r}")
        if match[1] != kind:
            raise NotFound(f"no {kind} has the id {object_id!r}, which names a {match[1]}")
        return self._remains.get(object_id) or lifetime_violations.Forgotten(object_id)
