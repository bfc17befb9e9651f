"""The findings for VTCM that has run out, either on the chip or in one reservation's pool."""

from collections.abc import Sequence

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, format_size, plural
from htpsim_device.memory import usage_table
from htpsim_device.memory.ranges import RangeAllocator
from htpsim_device.vtcm.pools import AllocationRequest, Pool
from htpsim_device.vtcm.reservation import Reservation


def on_chip(
    asker: str,
    asked_bytes: int,
    ranges: RangeAllocator,
    held: Sequence[Reservation],
    *,
    priority: int,
    timeout_us: int,
    fixed_place: bool = False,
) -> Violation:
    """Build the violation for a request that the chip's VTCM has no room for.

    `held` are the reservations in the way. Pass `fixed_place=True` if the asker needs one
    particular range, as a reservation does that is acquired again after it yielded.
    """
    fragmented = not fixed_place and asked_bytes <= ranges.free_size
    where = "at its original address" if fixed_place else "in one piece"
    waited = f"It waited {timeout_us} us, and fails" if timeout_us else "It fails without waiting"
    rows = [
        usage_table.holder_of(
            each, each.span.size, f"{each} of process {each.process!r}, {_stance(each, priority)}"
        )
        for each in held
    ]
    hint = "Release a holder, make it `yieldable` at a larger priority number, or ask for less."
    if any(each.can_be_asked(priority) for each in held):
        hint = "A device might wait for the release callback. In htpsim only DSP code can do that."
    if asked_bytes > ranges.capacity:
        hint = "The chip has less VTCM than that. Ask for less, or give a `min_size`."
    return Violation(
        catalogue.VTCM_FRAGMENTED if fragmented else catalogue.VTCM_EXHAUSTED,
        f"{asker} needs {format_bytes(asked_bytes)} of VTCM {where}, "
        f"at priority {priority}. {format_bytes(ranges.free_size)} of "
        f"{format_size(ranges.capacity)} are free, and the largest gap is "
        f"{format_bytes(ranges.largest_gap)}. {waited}.{' The holders:' if held else ''}"
        + usage_table.table(usage_table.rows(usage_table.largest(rows))),
        *held,
        hint=hint,
        asked_bytes=asked_bytes,
        free_bytes=ranges.free_size,
        largest_gap_bytes=ranges.largest_gap,
        capacity_bytes=ranges.capacity,
        priority=priority,
        waited_us=timeout_us,
        holders=[
            row.data() | {"process": each.process, "priority": each.terms.priority}
            for row, each in zip(rows, held, strict=True)
        ],
    )


def _stance(holder: Reservation, priority: int) -> str:
    """Describe whether a holder would yield to a request of this priority, and if not, why."""
    stance = f"priority {holder.terms.priority}, "
    if holder.implicit or holder.pinned_by:
        return stance + "in which a kernel is running"
    if holder.yields_to(priority):
        return stance + "which would yield"
    if holder.can_be_asked(priority):
        return stance + "which has a release callback, and has not released"
    could_give_way = holder.terms.yieldable or holder.ask_to_release
    return stance + ("which is as urgent or more" if could_give_way else "not yieldable")


def in_pool(reservation: Reservation, request: AllocationRequest) -> Violation:
    """Build the violation for a buffer that a reservation's pool has no room for."""
    pool, ranges = reservation.pool, reservation.pool.ranges
    requirement = pool.requirement(request)
    live = list(reservation.buffers)
    lost_bytes = sum(buffer.taken_bytes - buffer.size_bytes for buffer in live)
    rounding_bytes = lost_bytes + requirement.total_bytes - request.size_bytes
    fragmented = requirement.total_bytes <= ranges.free_size
    alignment_bytes = pool.lost_to_alignment(request)
    hint = None
    if not fragmented:
        short_bytes = requirement.total_bytes - ranges.free_size
        cause = f"it is {format_bytes(short_bytes)} short"
        if short_bytes <= rounding_bytes:
            hint = "It would fit but for rounding. Allocate fewer and larger blocks, or align less."
    elif alignment_bytes and _fits_if_packed(pool, request):
        cause = f"enough is free, but {format_bytes(alignment_bytes)} are lost to alignment"
        hint = "Round each size up to its alignment when you budget VTCM, or align less."
    else:
        cause = pool.why_unplaced(requirement)
    top = usage_table.largest(usage_table.holder_of(buffer, buffer.taken_bytes) for buffer in live)
    table = [
        (request.size_bytes, f"asked, which rounds to {format_size(requirement.total_bytes)}"),
        (ranges.free_size, f"free, of {format_size(ranges.capacity)}"),
        (ranges.largest_gap, "the largest gap"),
        (ranges.used_size, f"held by {plural(len(live), 'buffer')}"),
        (rounding_bytes, "lost to rounding, in those and in this one"),
        *([(alignment_bytes, "lost to alignment, between buffers")] if alignment_bytes else []),
        *usage_table.rows(top),
    ]
    return Violation(
        catalogue.VTCM_FRAGMENTED if fragmented else catalogue.VTCM_EXHAUSTED,
        f"{reservation} has no room for {format_bytes(request.size_bytes)}: "
        f"{cause}.{usage_table.table(table)}",
        reservation,
        hint=hint,
        case="pool",
        asked_bytes=request.size_bytes,
        needed_bytes=requirement.total_bytes,
        rounding_bytes=rounding_bytes,
        alignment_bytes=alignment_bytes,
        used_bytes=ranges.used_size,
        free_bytes=ranges.free_size,
        largest_gap_bytes=ranges.largest_gap,
        capacity_bytes=ranges.capacity,
        holders=[holder.data() for holder in top],
    )


def _fits_if_packed(pool: Pool, request: AllocationRequest) -> bool:
    """Tell whether a request would fit if no bytes were skipped for alignment."""
    requirement = pool.requirement(request)
    *others, largest = sorted(
        gap.size - pool.padding_in(gap, request) for gap in pool.ranges.gaps()
    )
    regained_bytes = pool.ranges.free_size - sum(others) - largest
    sizes = (*others, largest + regained_bytes)
    return sum(size // requirement.size_bytes for size in sizes) >= requirement.ranges
