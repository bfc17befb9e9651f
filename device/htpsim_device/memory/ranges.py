"""Ranges of integers: a set of them, and an allocator that hands them out."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from typing import NamedTuple

PAGE_BYTES = 4096
_FEW_GAPS = 32


def round_up(size: int, granule: int) -> int:
    return -(-size // granule) * granule


class Span(NamedTuple):
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def overlaps(self, other: "Span") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


class RangeSet:
    """Disjoint ranges, merged where they touch."""

    def __init__(self) -> None:
        self._edges: list[int] = []  # start, end, start, end, ...

    def __bool__(self) -> bool:
        return bool(self._edges)

    def add(self, span: Span) -> None:
        self._paint(span, inside=True)

    def discard(self, span: Span) -> None:
        self._paint(span, inside=False)

    def within(self, span: Span) -> Iterator[Span]:
        """The parts of `span` that are in the set, lowest first."""
        edges = self._edges
        for index in range(bisect_right(edges, span.start) & ~1, len(edges), 2):
            start, end = max(edges[index], span.start), min(edges[index + 1], span.end)
            if start >= end:
                return
            yield Span(start, end - start)

    def outside(self, span: Span) -> Iterator[Span]:
        """The parts of `span` that are not in the set, lowest first."""
        start = span.start
        for taken in (*self.within(span), Span(span.end, 0)):
            if taken.start > start:
                yield Span(start, taken.start - start)
            start = taken.end

    def _paint(self, span: Span, *, inside: bool) -> None:
        if span.size == 0:
            return
        # An odd index lies inside a range, so an edge is needed only where the state changes.
        low, high = bisect_left(self._edges, span.start), bisect_right(self._edges, span.end)
        ends = ((low, span.start), (high, span.end))
        self._edges[low:high] = [edge for index, edge in ends if index % 2 != inside]


class RangeAllocator:
    """The free gaps of an address range. The caller chooses where each request goes."""

    def __init__(self, whole: Span) -> None:
        self.capacity = whole.size
        self.free_size = whole.size
        self._starts: list[int] = []
        self._sizes: dict[int, int] = {}
        self._by_size: list[tuple[int, int]] = []
        self._add_gap(whole)

    @property
    def used_size(self) -> int:
        return self.capacity - self.free_size

    @property
    def largest_gap(self) -> int:
        return self._by_size[-1][0] if self._by_size else 0

    @property
    def highest_gap(self) -> Span | None:
        return self._gap(self._starts[-1]) if self._starts else None

    def gaps(self) -> list[Span]:
        return [self._gap(start) for start in self._starts]

    def first_fit(self, size: int) -> int | None:
        """The lowest address at which `size` fits."""
        fitting = len(self._by_size) - bisect_left(self._by_size, (size,))
        if fitting == 0:
            return None
        if fitting <= _FEW_GAPS:  # Spares a walk past many small holes.
            return min(start for _, start in self._by_size[-fitting:])
        return next(start for start in self._starts if self._sizes[start] >= size)

    def best_fit(self, size: int, align: int = 1, phase: int = 0) -> int | None:
        """An address in the smallest gap that fits, with `address + phase` aligned."""
        for index in range(bisect_left(self._by_size, (size,)), len(self._by_size)):
            gap_size, gap_start = self._by_size[index]
            start = round_up(gap_start + phase, align) - phase
            if start + size <= gap_start + gap_size:
                return start
        return None

    def take(self, span: Span) -> Span:
        gap = self._gap(self._starts[bisect_right(self._starts, span.start) - 1])
        assert gap.start <= span.start, "only free ranges can be taken"
        assert span.end <= gap.end, "only free ranges can be taken"
        self._remove_gap(gap)
        self._add_gap(Span(gap.start, span.start - gap.start))
        self._add_gap(Span(span.end, gap.end - span.end))
        self.free_size -= span.size
        return span

    def take_lowest(self, size: int) -> Span | None:
        lowest = self._starts[0] if self._starts else None
        start = (
            lowest if lowest is not None and self._sizes[lowest] >= size else self.first_fit(size)
        )
        return None if start is None else self.take(Span(start, size))

    def give_back(self, span: Span) -> None:
        start, end = span.start, span.end
        index = bisect_left(self._starts, start)
        if end in self._sizes:
            above = self._gap(end)
            self._remove_gap(above)
            end = above.end
        if index and (below := self._gap(self._starts[index - 1])).end == start:
            self._remove_gap(below)
            start = below.start
        self._add_gap(Span(start, end - start))
        self.free_size += span.size

    def _gap(self, start: int) -> Span:
        return Span(start, self._sizes[start])

    def _add_gap(self, gap: Span) -> None:
        if gap.size:
            insort(self._starts, gap.start)
            insort(self._by_size, (gap.size, gap.start))
            self._sizes[gap.start] = gap.size

    def _remove_gap(self, gap: Span) -> None:
        del self._starts[bisect_left(self._starts, gap.start)]
        del self._by_size[bisect_left(self._by_size, (gap.size, gap.start))]
        del self._sizes[gap.start]
