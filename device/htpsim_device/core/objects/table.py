"""The table of a device's objects, which handles deletion, leaks and restarts for all kinds."""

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
    """Holds every object that a client can name, and remembers the ones that were freed lately.

    Ids count up for each kind and are never reused, so an issued id with no live object is known
    to be a freed one.
    """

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
        self._stale: dict[tuple[str, Kind], dict[DeviceObject, None]] = {}  # By process and kind.
        # Processes that have lost objects, and that no failed call has told so yet.
        self._not_yet_notified: set[str] = set()
        self.processes = {MAIN_PROCESS}

    def add(self, obj: ObjectT, *, process: str | None = None) -> ObjectT:
        """Give `obj` an id and add it. It is removed again if the present call is refused."""
        call_context = self._call_context()
        self.issued[obj.kind] += 1
        obj.id = f"{obj.kind}-{self.issued[obj.kind]}"
        obj.process = obj.owner.process if obj.owner else process or call_context.process
        obj.created = call_context.event(obj.id)
        obj.move_under(obj.owner)
        self._live[obj.kind][obj.id] = obj
        call_context.added.append(obj.kind)
        call_context.undo.append(lambda: self.end(obj))
        # Checked last, so that a refusal's undo releases whatever the object already holds.
        self._limits.require("objects", self.total, "the device's objects")
        self.processes.add(obj.process)
        return obj

    def use(self, of: type[ObjectT], object_id: str) -> ObjectT:
        """Return the object with this id. Refuse one that is freed, stale or another process's."""
        obj = self.inspect(of.kind, object_id)
        self.require_own(obj)
        self.require_not_stale(obj)
        return cast("ObjectT", obj)

    def require_not_stale(self, obj: DeviceObject, *, unforeseeable: bool = False) -> None:
        """Refuse the use of an object that was lost in a restart, or when its session died.

        The first such use in a process is marked as injected, since the process could not have
        known of the loss. Pass `unforeseeable=True` to mark a later use as injected too.
        """
        if obj.stale_cause is None:
            return
        unforeseeable |= obj.process in self._not_yet_notified
        self._not_yet_notified.discard(obj.process)
        stale = {kind: lost for kind in Kind if (lost := self._stale.get((obj.process, kind)))}
        raise lifetime_violations.used_while_stale(
            obj, obj.stale_cause, stale, unforeseeable=unforeseeable
        )

    def inspect(self, kind: Kind, object_id: str) -> DeviceObject:
        """Return the live object with this id, even if it is stale or another process's."""
        obj = self._live[kind].get(object_id)
        if obj is None:
            raise lifetime_violations.used_after_end(self._gone(kind, object_id))
        return obj

    def inspect_any(self, object_id: str) -> DeviceObject:
        """Return the live object with this id, of any kind, even if stale or another process's.

        It raises for an id that is unknown or freed, where `find` returns None.
        """
        kind = next((kind for kind in Kind if object_id.startswith(kind)), None)
        if kind is None:
            raise NotFound(f"no object has the id {object_id!r}")
        return self.inspect(kind, object_id)

    def find(self, object_id: str) -> DeviceObject | None:
        """Return the live object of any kind that has this id, or None."""
        return next((live[object_id] for live in self._live.values() if object_id in live), None)

    def freed_record(self, object_id: str) -> FreedRecord | None:
        """Return what is remembered of an object that has ended, or None."""
        return self._freed.get(object_id)

    def all(self, of: type[ObjectT]) -> list[ObjectT]:
        return cast("list[ObjectT]", self.of_kind(of.kind))

    def of_kind(self, kind: Kind) -> list[DeviceObject]:
        return list(self._live[kind].values())

    def of_process(self, process: str | None) -> list[DeviceObject]:
        """List one process's objects, or with None all of them, in the order of `Kind`."""
        everything = (obj for live in self._live.values() for obj in live.values())
        return [obj for obj in everything if process in (None, obj.process)]

    def count(self, kind: Kind) -> int:
        return len(self._live[kind])

    @property
    def total(self) -> int:
        """The number of live objects of all kinds."""
        return sum(map(len, self._live.values()))

    def deletable(self, call: Delete) -> DeviceObject | None:
        """Return the object that `call` deletes, if the caller owns it.

        If it is gone already, this reports a double free unless `call.missing_ok`, and returns
        None.
        """
        obj = self._live[call.of].get(call.id)
        if obj is not None:
            self.require_own(obj)
        elif (gone := self._gone(call.of, call.id)) and not call.missing_ok:
            self._raise_or_record(lifetime_violations.deleted_after_end(gone))
        return obj

    def delete(self, obj: DeviceObject) -> None:
        """End `obj` at a client's request, after checking that nothing else depends on it."""
        if obj.implicit and obj.owner is not None:
            raise lifetime_violations.deleted_implicit(obj, obj.owner)
        # Closing a session is how a program recovers from any state, so it is always allowed.
        if obj.kind is not Kind.SESSION:
            self.require_unused(obj)
        self.end(obj)

    def require_unused(self, obj: DeviceObject) -> None:
        """Report `free-while-in-use` if another object pins `obj` or something that it owns."""
        subtree = dict.fromkeys(obj.subtree())
        for member in subtree:
            users = member.users_outside(subtree)
            for case in dict.fromkeys(user.pin_case for user in users):
                alike = [user for user in users if user.pin_case == case]
                self._raise_or_record(lifetime_violations.freed_in_use(obj, member, alike))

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
            if member.stale_cause is not None:
                self._forget_stale(member)
            call_context.ended.append(member)
            member.release()
            member.move_under(None)
        while len(self._freed) > self._limits.freed_histories:
            self._freed.popitem(last=False)
        if owner and owner.ends_when_empty and all(child.implicit for child in owner.children):
            self.end(owner, freed_with=f"its last object, {obj},")

    def end_process(self, process: str | None, cause: str) -> None:
        """End one process's objects, or with None all of them, and report each leak."""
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
        """Mark those of `objects` that are on the DSP as lost, and release what they hold.

        Pass `noticed=True` if this call already reports the failure. The process's next use of a
        stale object then counts as its own error, not an injected one.
        """
        stale_cause = StaleCause(self._call_context().event(), cause, whole_dsp)
        affected = [obj for obj in objects if obj.on_dsp and obj.stale_cause is None]
        for obj in affected:
            obj.stale_cause = stale_cause
            if not obj.implicit:
                self._stale.setdefault((obj.process, obj.kind), {})[obj] = None
            if not noticed:
                self._not_yet_notified.add(obj.process)
        for obj in affected:
            obj.release()

    def require_own(self, obj: DeviceObject) -> None:
        """Refuse another process's object. A caller that named no process becomes its owner's."""
        call_context = self._call_context()
        if obj.any_process:
            return
        if call_context.known_process is None:
            call_context.known_process = obj.process
        elif call_context.known_process != obj.process:
            raise lifetime_violations.foreign(obj, call_context.known_process)

    def _forget_stale(self, obj: DeviceObject) -> None:
        lost = self._stale.get((obj.process, obj.kind), {})
        lost.pop(obj, None)
        if not lost:
            self._stale.pop((obj.process, obj.kind), None)

    def _gone(self, kind: Kind, object_id: str) -> FreedRecord | lifetime_violations.Forgotten:
        """Return what is known of an ended object. Raises `NotFound` for an id never issued."""
        match = _ID.fullmatch(object_id)
        if match is None or int(match[2]) > self.issued[match[1]]:
            raise NotFound(f"no {kind} has the id {object_id!r}")
        if match[1] != kind:
            raise NotFound(f"no {kind} has the id {object_id!r}, which names a {match[1]}")
        return self._freed.get(object_id) or lifetime_violations.Forgotten(object_id)
