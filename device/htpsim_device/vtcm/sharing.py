"""Chooses places and rivals for the holders of VTCM that give it back only of their own accord."""

from collections.abc import Iterable, Sequence

from htpsim_device.memory.ranges import RangeAllocator, RangeSet, Span
from htpsim_device.vtcm.reservation import Reservation


def place_among(
    others: Sequence[Reservation], chip: Span, wanted_bytes: int, least_bytes: int
) -> Span:
    """Choose the range of a reservation that will hold it only now and then.

    If it can, the range lies clear of all the others, so that they need not take turns. Failing
    that, it lies clear of those that never give way.
    """
    keepers = [each for each in others if each.never_gives_way]
    choices = [
        *(gap for gap in _gaps_between(others, chip) if gap.size >= wanted_bytes),
        *sorted(_gaps_between(keepers, chip), key=lambda gap: -gap.size),
    ]
    gap = next((gap for gap in choices if gap.size >= least_bytes), chip)
    return Span(gap.start, min(wanted_bytes, gap.size))


def in_the_way(
    held: Iterable[Reservation], chip: Span, wanted: Span | int, priority: int
) -> list[Reservation]:
    """List the holders that must release before a range, or a number of bytes, can be granted.

    Holders that can be asked to release are chosen first, and of those the least urgent.
    """
    unyielding = [holder for holder in held if not holder.yields_to(priority)]
    if isinstance(wanted, Span):
        return [holder for holder in unyielding if holder.footprint.overlaps(wanted)]
    ranges, chosen = RangeAllocator(chip), []
    for holder in unyielding:
        ranges.take(holder.footprint)
    unyielding.sort(key=lambda holder: (holder.can_be_asked(priority), holder.terms.priority))
    while ranges.largest_gap < wanted <= chip.size:
        chosen.append(unyielding.pop())
        ranges.give_back(chosen[-1].footprint)
    return chosen


def _gaps_between(reservations: Iterable[Reservation], chip: Span) -> list[Span]:
    taken = RangeSet()
    for reservation in reservations:
        taken.add(reservation.footprint)
    return list(taken.outside(chip))
