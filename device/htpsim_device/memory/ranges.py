"""Ranges of integers: a set of them, and an allocator that hands them out."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from typing import NamedTuple

PAGE_BYTES = 4096
_FEW_GAPS = 32  # Comparing this many large gaps is faster than walking past many small ones.


def round_up(size: int, granule: int) -> int:
    return -(-size // granule) * granule


class Span(NamedTuple):
    """A range of integers, from `start` up to but not including `end`."""

    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def overlaps(self, other: "Span") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


class RangeSet:
    """A set of integers, kept as sorted ranges that are merged where they touch."""

    def __init__(self) -> None:
        self._edges: list[int] = []  # start, end, start, end, ...

    def __bool__(self) -> bool:
        return bool(self._edges)

    def __iter__(self) -> Iterator[Span]:
        edges = self._edges
        return (
            Span(start, end - start) for start, end in zip(edges[::2], edges[1::2], strict=True)
        )

    def add(self, span: Span) -> None:
        self._set_membership(span, inside=True)

    def discard(self, span: Span) -> None:
        self._set_membership(span, inside=False)

    def within(self, span: Span) -> Iterator[Span]:
        """Yield the parts of `span` that are in the set, lowest first."""
        edges = self._edges
        for index in range(bisect_right(edges, span.start) & ~1, len(edges), 2):
            start, end = max(edges[index], span.start), min(edges[index + 1], span.end)
            if start >= end:
                return
            yield Span(start, end - start)

    def outside(self, span: Span) -> Iterator[Span]:
        """Yield the parts of `span` that are not in the set, lowest first."""
        start = span.start
        for taken in (*self.within(span), Span(span.end, 0)):
            if taken.start > start:
                yield Span(start, taken.start - start)
            start = taken.end

    def _set_membership(self, span: Span, *, inside: bool) -> None:
        if span.size == 0 or not (inside or self._edges):
            return
        # An odd index lies inside a range, so an edge is needed only where the state changes.
        start, end = span.start, span.end
        low, high = bisect_left(self._edges, start), bisect_right(self._edges, end)
        self._edges[low:high] = [start] * (low % 2 != inside) + [end] * (high % 2 != inside)


class RangeAllocator:
    """Tracks the free gaps of an address range. The caller chooses where each request goes."""

    def __init__(self, whole: Span) -> None:
        self.capacity = whole.size
        self.free_size = whole.size
        self._starts: list[int] = []
        self._sizes: dict[int, int] = {}
        self._by_size: list[tuple[int, int]] = []
        if whole.size:
            self._insert_gap(0, whole.start, whole.end)

    @property
    def used_size(self) -> int:
        return self.capacity - self.free_size

    @property
    def largest_gap(self) -> int:
        """The size of the largest free gap, or 0 if nothing is free."""
        return self._by_size[-1][0] if self._by_size else 0

    @property
    def highest_gap(self) -> Span | None:
        """The free gap at the highest address, or None if nothing is free."""
        return self._gap(self._starts[-1]) if self._starts else None

    def gaps(self) -> list[Span]:
        return [self._gap(start) for start in self._starts]

    def first_fit(self, size: int) -> int | None:
        """Return the lowest address at which `size` fits, without taking it."""
        fitting = len(self._by_size) - bisect_left(self._by_size, (size,))
        if fitting == 0:
            return None
        if fitting <= _FEW_GAPS:
            return min(start for _, start in self._by_size[-fitting:])
        return next(start for start in self._starts if self._sizes[start] >= size)

    def best_fit(self, size: int, align: int = 1, phase: int = 0) -> int | None:
        """Return an address in the smallest gap that fits, with `address + phase` aligned."""
        for index in range(bisect_left(self._by_size, (size,)), len(self._by_size)):
            gap_size, gap_start = self._by_size[index]
            start = round_up(gap_start + phase, align) - phase
            if start + size <= gap_start + gap_size:
                return start
        return None

    def take(self, span: Span) -> Span:
        """Mark a free range as used, and return it."""
        start, size = span
        index = bisect_right(self._starts, start) - 1
        gap_start = self._starts[index]
        gap_end = gap_start + self._remove_gap(index)
        assert gap_start <= start <= gap_end - size, "only free ranges can be taken"
        if start + size < gap_end:
            self._insert_gap(index, start + size, gap_end)
        if gap_start < start:
            self._insert_gap(index, gap_start, start)
        self.free_size -= size
        return span

    def take_lowest(self, size: int) -> Span | None:
        """Take the lowest range of `size` that is free. Return None if there is none."""
        starts = self._starts
        start = starts[0] if starts and self._sizes[starts[0]] >= size else self.first_fit(size)
        return None if start is None else self.take(Span(start, size))

    def give_back(self, span: Span) -> None:
        """Mark a range as free, and merge it with the gaps next to it."""
        start, size = span
        end, starts = start + size, self._starts
        index = bisect_left(starts, start)
        if end in self._sizes:
            end += self._remove_gap(index)
        if index and starts[index - 1] + self._sizes[starts[index - 1]] == start:
            index -= 1
            start -= self._remove_gap(index)
        self._insert_gap(index, start, end)
        self.free_size += size

    def _gap(self, start: int) -> Span:
        return Span(start, self._sizes[start])

    def _insert_gap(self, index: int, start: int, end: int) -> None:
        self._starts.insert(index, start)
        self._sizes[start] = end - start
        insort(self._by_size, (end - start, start))

    def _remove_gap(self, index: int) -> int:
        """Remove the gap at `index`, and return its size."""
        start = self._starts.pop(index)
        size = self._sizes.pop(start)
        del self._by_size[bisect_left(self._by_size, (size, start))]
        return size
