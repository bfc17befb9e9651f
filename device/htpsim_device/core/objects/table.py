"""The one table of objects, where cascades, leaks and restarts are written once."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from htpsim_device.core.api.calls import Delete
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.call_context import MAIN_PROCESS, CallContext
from htpsim_device.core.limits import Limits
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject, FreedRecord, StaleCause
from htpsim_device.core.reporting.findings import Violation

ObjectT = TypeVar("ObjectT", bound=DeviceObject)

_ID = re.compile(r"([a-z]+)-([1-9][0-9]*)")


class ObjectTable:
    """Ids count up per kind, so an issued id with no object is known to be a freed one."""

    def __init__(
        self,
        call_context: Callable[[], CallContext],
        raise_or_record: Callable[[Violation], None],
        limits: Limits,
    ) -> None:
        self._call_context = call_context
        self._raise_or_record = raise_or_record
        self._limits = limits
        self._live: dict[Kind, dict[str, DeviceObject]] = {kind: {} for kind in Kind}
        self.issued: Counter[str] = Counter()
        self._freed: OrderedDict[str, FreedRecord] = OrderedDict()
        self._not_yet_notified: set[str] = set()
        self.processes = {MAIN_PROCESS}

    def add(self, obj: ObjectT, *, process: str | None = None) -> ObjectT:
        """Give `obj` its identity. It ends again if the call is refused."""
        call_context = self._call_context()
        self.issued[obj.kind] += 1
        obj.id = f"{obj.kind}-{self.issued[obj.kind]}"
        obj.process = obj.owner.process if obj.owner else process or call_context.process
        obj.created = call_context.event(obj.id)
        obj.move_under(obj.owner)
        self._live[obj.kind][obj.id] = obj
        call_context.added.append(obj.kind)
        call_context.undo.append(lambda: self.end(obj))
        # Last, so that the undoing above releases whatever the object holds already.
        self._limits.require("objects", sum(map(len, self._live.values())), "the device's objects")
        self.processes.add(obj.process)
        return obj

    def use(self, of: type[ObjectT], object_id: str) -> ObjectT:
        """The object, if the caller may use it now."""
        obj = self.inspect(of.kind, object_id)
        self._require_own(obj)
        if obj.stale_cause is not None:
            raise self._used_while_stale(obj, obj.stale_cause)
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
            self._raise_or_record(lifetime_violations.deleted_after_end(gone))
        return obj

    def delete(self, obj: DeviceObject) -> None:
        """End `obj` for the client, unless something outside it depends on it."""
        if obj.implicit and obj.owner is not None:
            raise lifetime_violations.not_the_clients(obj, obj.owner)
        subtree = dict.fromkeys(obj.subtree())
        # Closing a session is how a program gets out of any state, so nothing holds it up.
        for member in subtree if obj.kind is not Kind.SESSION else ():
            if users := member.users_outside(subtree):
                self._raise_or_record(lifetime_violations.freed_in_use(obj, member, users))
        self.end(obj)

    def end(
        self,
        obj: DeviceObject,
        *,
        freed_with: str | None = None,
        on_use_after_free: Callable[[FreedRecord], Violation] | None = None,
    ) -> None:
        """End `obj` and all that it owns, whatever depends on them."""
        if obj.freed is not None:
            return
        owner, call_context = obj.owner, self._call_context()
        ended = call_context.event(obj.id)
        subtree = list(obj.subtree())
        live_children = tuple(member.id for member in subtree[:-1] if member.leaks)
        for member in subtree:
            if member.freed is not None:  # A release hook has just ended it.
                continue
            cause = freed_with if member is obj else freed_with or str(obj)
            member.freed = self._freed[member.id] = FreedRecord(
                member.id,
                str(member),
                member.process,
                member.created,
                ended,
                cause,
                live_children,
                on_use_after_free or member.on_use_after_free,
            )
            del self._live[member.kind][member.id]
            call_context.ended.append(member)
            member.release()
            member.move_under(None)
        while len(self._freed) > self._limits.freed_histories:
            self._freed.popitem(last=False)
        if owner and owner.ends_when_empty and all(child.implicit for child in owner.children):
            self.end(owner, freed_with=f"its last object, {obj},")

    def end_process(self, process: str | None, cause: str) -> None:
        """End all that one process has, or that all have, and report what they leaked."""
        objects = self.of_process(process)
        for obj in objects:
            if obj.leaks:
                self._raise_or_record(lifetime_violations.leaked(obj))
        for obj in reversed(objects):
            self.end(obj, freed_with=cause)
        ended = {process} if process else set(self.processes)
        self._not_yet_notified -= ended
        self.processes -= ended - {MAIN_PROCESS}

    def mark_stale(
        self, objects: Iterable[DeviceObject], cause: str, *, whole_dsp: bool, noticed: bool = False
    ) -> None:
        """Make stale what is on the DSP. It holds nothing from now on, but keeps its id.

        With `noticed`, the present call tells its process, which so has no excuse later.
        """
        stale_cause = StaleCause(self._call_context().event(), cause, whole_dsp)
        affected = [obj for obj in objects if obj.on_dsp and obj.stale_cause is None]
        for obj in affected:
            obj.stale_cause = stale_cause
            if not noticed:
                self._not_yet_notified.add(obj.process)
        for obj in affected:
            obj.release()

    def _require_own(self, obj: DeviceObject) -> None:
        call_context = self._call_context()
        if obj.any_process:
            return
        if call_context.known_process is None:
            call_context.known_process = obj.process
        elif call_context.known_process != obj.process:
            raise lifetime_violations.foreign(obj, call_context.known_process)

    def _used_while_stale(self, obj: DeviceObject, stale_cause: StaleCause) -> Violation:
        unforeseeable = obj.process in self._not_yet_notified
        self._not_yet_notified.discard(obj.process)
        stale = [
            each
            for each in self.of_process(obj.process)
            if each.stale_cause and (each is obj or not each.implicit)
        ]
        return lifetime_violations.used_while_stale(
            obj, stale_cause, stale, unforeseeable=unforeseeable
        )

    def _gone(self, kind: Kind, object_id: str) -> FreedRecord | lifetime_violations.Forgotten:
        match = _ID.fullmatch(object_id)
        if match is None or int(match[2]) > self.issued[match[1]]:
            raise NotFound(f"no {kind} has the id {object_id!r}")
        if match[1] != kind:
            raise NotFound(f"no {kind} has the id {object_id!r}, which names a {match[1]}")
        return self._freed.get(object_id) or lifetime_violations.Forgotten(object_id)
