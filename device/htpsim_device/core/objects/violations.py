"""Builds the violations about lifetimes, which apply to every kind of object."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject, FreedRecord, StaleCause
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.core.reporting.format import join_words

_MOST_OBJECTS_NAMED = 100


class Forgotten(NamedTuple):
    """An object that ended so long ago that only its id is known."""

    id: str
    history: tuple[Event, ...] = ()


def _fate(gone: FreedRecord | Forgotten) -> str:
    """Say where an ended object was made, and where and how it ended."""
    if isinstance(gone, Forgotten):
        return f"{gone.id} was freed so long ago that its history is no longer kept"
    how = f"was deleted with {gone.freed_with}" if gone.freed_with else "was freed"
    return f"{gone.label}, made at {gone.created.place}, {how} at {gone.ended.place}"


def used_after_end(gone: FreedRecord | Forgotten, *, case: Case | None = None) -> Violation:
    """Build the violation for a use of an ended object.

    This is `use-after-free`, unless the object has a more specific one and no `case` is given.
    """
    if isinstance(gone, FreedRecord) and gone.on_use_after_free and case is None:
        return gone.on_use_after_free(gone)
    return used_after_free(gone, case=case)


def used_after_free(
    gone: FreedRecord | Forgotten,
    successors: Mapping[str, DeviceObject] | None = None,
    *,
    case: Case | None = None,
) -> Violation:
    """Build a `use-after-free` violation.

    `successors` are the objects that now have the freed one's fd or address, as `{"fd 3": buffer}`.
    """
    reused = successors or {}
    heirs = [f" Its {number} now names {heir.with_origin}." for number, heir in reused.items()]
    return Violation(
        catalogue.USE_AFTER_FREE,
        f"{_fate(gone)}, and is used now.{''.join(heirs)}",
        gone,
        *reused.values(),
        case=case,
        reused_by=list(dict.fromkeys(heir.id for heir in reused.values())),
    )


def deleted_after_end(gone: FreedRecord | Forgotten) -> Violation:
    """Build `double-free`, or `use-after-free` if the object was deleted with its owner."""
    if isinstance(gone, FreedRecord) and gone.freed_with:
        alive = gone.live_children[::-1]
        return Violation(
            catalogue.USE_AFTER_FREE,
            f"{_fate(gone)}, and is deleted now."
            + (f" Still alive then: {join_words(alive)}." if alive else ""),
            gone,
            hint=f"Delete it before {gone.freed_with}, or not at all: it is deleted with that.",
            alive_at_free=list(alive[:_MOST_OBJECTS_NAMED]),
        )
    return Violation(catalogue.DOUBLE_FREE, f"{_fate(gone)}, and is freed again now.", gone)


def deleted_implicit(obj: DeviceObject, owner: DeviceObject) -> Violation:
    """Build the violation for deleting an object that the device made for `owner`."""
    return Violation(
        catalogue.BAD_FREE,
        f"{obj} was made by {owner}, not by the caller.",
        obj,
        owner,
        hint=f"Do not delete it: it is deleted with {owner}.",
    )


def freed_in_use(obj: DeviceObject, held: DeviceObject, users: Sequence[DeviceObject]) -> Violation:
    """Build the violation for deleting `obj` while `users` pin it, or pin its part `held`."""
    calls = [user for user in users if user.is_call]
    what = "it" if held is obj else f"its {held}"
    by = "the client" if held in users else join_words(user.with_origin for user in users)
    return Violation(
        catalogue.FREE_WHILE_IN_USE,
        f"{obj} is freed while {what} is held by {by}.",
        obj,
        *users[:_MOST_OBJECTS_NAMED],
        hint=f"First wait for {join_words(calls)} to return."
        if calls
        else users[0].pin_hint or f"First release {join_words(user.id for user in users)}.",
        case=users[0].pin_case,
        held=held.id,
        holder_count=len(users),
    )


def foreign(obj: DeviceObject, process: str) -> Violation:
    """Build the violation for `process` using an object of another process."""
    return Violation(
        catalogue.WRONG_PROCESS,
        f"process {process!r} uses {obj.with_origin}, which belongs to process {obj.process!r}.",
        obj,
        caller=process,
        owner=obj.process,
    )


def leaked(obj: DeviceObject) -> Violation:
    """Build the warning for an object that outlived its process."""
    calls = [user.with_origin for user in obj.pinned_by if user.is_call]
    return Violation(
        catalogue.LEAK,
        f"{obj.with_origin} of process {obj.process!r} was never deleted."
        + (f" It was in use by {join_words(calls)}, which had not returned." if calls else ""),
        obj,
        kind=obj.kind.value,
        process=obj.process,
    )


def used_while_stale(
    obj: DeviceObject,
    stale_cause: StaleCause,
    lost: Mapping[Kind, Collection[DeviceObject]],
    *,
    unforeseeable: bool,
) -> Violation:
    """Build the violation for a use of `obj` after a restart, or after its session died.

    `lost` has all that the client must make again. Only the first few objects are named, so that
    the cost does not grow with their number.
    """
    unlisted = [obj] * (obj not in lost.get(obj.kind, ()))
    groups = {k: [unlisted * (k is obj.kind), lost.get(k, ())] for k in Kind}
    parts = [part for group in groups.values() for part in group]
    count, named = sum(map(len, parts)), list(islice(chain(*parts), _MOST_OBJECTS_NAMED))
    order = [kind.plural for kind, group in groups.items() if any(group)]
    violation = Violation(
        catalogue.STALE_AFTER_RESTART,
        f"{obj} was lost when {stale_cause.cause} at {stale_cause.event.place}. "
        f"Stale in process {obj.process!r}: {join_words(named, most=16, count=count)}.",
        obj,
        hint=f"Delete the stale objects, then make them again in this order: {', '.join(order)}. "
        "Host buffers keep their contents.",
        events=[stale_cause.event],
        case=None if stale_cause.whole_dsp else "session",
        injected=unforeseeable,
        stale=[each.id for each in named],
        stale_count=count,
        rebuild_order=order,
    )
    violation.objects = (obj.id, *(each.id for each in named if each is not obj))
    return violation
