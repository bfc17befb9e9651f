"""The wording of lifetime mistakes, for every kind of object."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from htpsim_device.core.objects.base import DeviceObject, FreedRecord, StaleCause
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.core.reporting.format import join_words

_MOST_OBJECTS_NAMED = 100


class Forgotten(NamedTuple):
    """An object that ended so long ago that only its id is known."""

    id: str
    history: tuple[Event, ...] = ()


def _fate(gone: FreedRecord | Forgotten) -> str:
    if isinstance(gone, Forgotten):
        return f"{gone.id} was freed so long ago that its history is no longer kept"
    how = f"went with {gone.freed_with}" if gone.freed_with else "was freed"
    return f"{gone.label}, made at {gone.created.place}, {how} at {gone.ended.place}"


def used_after_end(gone: FreedRecord | Forgotten, *, case: str | None = None) -> Violation:
    if isinstance(gone, FreedRecord) and gone.on_use_after_free and case is None:
        return gone.on_use_after_free(gone)
    return used_after_free(gone, case=case)


def used_after_free(
    gone: FreedRecord | Forgotten,
    successors: Mapping[str, DeviceObject] | None = None,
    *,
    case: str | None = None,
) -> Violation:
    """`successors` are the objects that have its numbers now, as `{"fd 3": buffer}`."""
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
    if isinstance(gone, FreedRecord) and gone.freed_with:
        alive = gone.live_children[::-1]
        return Violation(
            catalogue.USE_AFTER_FREE,
            f"{_fate(gone)}, and is deleted now."
            + (f" Still alive then: {join_words(alive)}." if alive else ""),
            gone,
            hint=f"Delete it before {gone.freed_with}, or leave it to go with that.",
            alive_at_free=list(alive[:_MOST_OBJECTS_NAMED]),
        )
    return Violation(catalogue.DOUBLE_FREE, f"{_fate(gone)}, and is freed again now.", gone)


def not_the_clients(obj: DeviceObject, owner: DeviceObject) -> Violation:
    return Violation(
        catalogue.BAD_FREE,
        f"{obj} was made by {owner}, not by the caller.",
        obj,
        owner,
        hint=f"Leave it: it goes when {owner} does.",
    )


def freed_in_use(obj: DeviceObject, held: DeviceObject, users: Sequence[DeviceObject]) -> Violation:
    what = "it" if held is obj else f"its {held}"
    by = "the client" if held in users else join_words(user.with_origin for user in users)
    return Violation(
        catalogue.FREE_WHILE_IN_USE,
        f"{obj} is freed while {what} is held by {by}.",
        obj,
        *users[:_MOST_OBJECTS_NAMED],
        hint=f"First release {join_words(user.id for user in users)}.",
        held=held.id,
        holder_count=len(users),
    )


def foreign(obj: DeviceObject, process: str) -> Violation:
    return Violation(
        catalogue.WRONG_PROCESS,
        f"process {process!r} uses {obj.with_origin}, which belongs to process {obj.process!r}.",
        obj,
        caller=process,
        owner=obj.process,
    )


def leaked(obj: DeviceObject) -> Violation:
    return Violation(
        catalogue.LEAK,
        f"{obj.with_origin} of process {obj.process!r} was never deleted.",
        obj,
        kind=obj.kind.value,
        process=obj.process,
    )


def used_while_stale(
    obj: DeviceObject,
    stale_cause: StaleCause,
    stale: Sequence[DeviceObject],
    *,
    unforeseeable: bool,
) -> Violation:
    """`stale` is all that the process has lost, in the order in which to make it again."""
    order = list(dict.fromkeys(each.kind.plural for each in stale))
    violation = Violation(
        catalogue.STALE_AFTER_RESTART,
        f"{obj} was lost when {stale_cause.cause} at {stale_cause.event.place}. "
        f"Stale in process {obj.process!r}: {join_words(stale, most=16)}.",
        obj,
        hint=f"Delete the stale objects, then make again in this order: {', '.join(order)}. "
        "Host buffers keep their contents.",
        events=[stale_cause.event],
        case=None if stale_cause.whole_dsp else "session",
        injected=unforeseeable,
        stale=[each.id for each in stale],
        rebuild_order=order,
    )
    others = [each.id for each in stale[:_MOST_OBJECTS_NAMED] if each is not obj]
    violation.objects = (obj.id, *others)
    return violation
