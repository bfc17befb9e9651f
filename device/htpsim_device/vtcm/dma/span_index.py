"""An index of ranges that may overlap each other, searched by overlap."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from operator import itemgetter

from htpsim_device.memory.ranges import Span

# Where a window starts, then its range's key, start and end. The garbage collector skips a plain
# tuple of numbers, and there may be very many.
_Entry = tuple[int, int, int, int]
_MOST_IN_BLOCK = 1024
_first = itemgetter(0)


class SpanIndex:
    """Ranges, each with an integer key. Each step takes about logarithmic time.

    Ranges of one length are easy to search: sorted by start, those that overlap a query are
    neighbours. So each range is stored as two windows whose length is a power of two, one at each
    of its ends, which together cover it exactly. Each window length has its own sorted list.
    """

    def __init__(self) -> None:
        self._by_length: dict[int, _SortedEntries] = {}

    def add(self, span: Span, key: int) -> None:
        """Add a range, which must not be empty."""
        for length, start in _windows(span):
            if length not in self._by_length:
                self._by_length[length] = _SortedEntries()
            self._by_length[length].add((start, key, span.start, span.end))

    def remove(self, span: Span, key: int) -> None:
        for length, start in _windows(span):
            entries = self._by_length[length]
            entries.remove((start, key, span.start, span.end))
            if not entries:
                del self._by_length[length]

    def overlaps(self, span: Span) -> Iterator[tuple[Span, int]]:
        """Yield each overlap with `span`, with its range's key. One may come twice."""
        for length, entries in self._by_length.items():
            for _, key, start, end in entries.between(span.start - length + 1, span.end):
                shared_start = max(start, span.start)
                yield Span(shared_start, min(end, span.end) - shared_start), key


def _windows(span: Span) -> set[tuple[int, int]]:
    """Return the length and start of the one or two windows that cover a range."""
    length = 1 << (span.size.bit_length() - 1)
    return {(length, span.start), (length, span.end - length)}


class _SortedEntries:
    """A sorted list, kept in blocks so that a change does not shift every later entry."""

    def __init__(self) -> None:
        self._blocks: list[list[_Entry]] = []

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def add(self, entry: _Entry) -> None:
        if not self._blocks:
            self._blocks.append([entry])
            return
        index = self._block_for(entry)
        block = self._blocks[index]
        insort(block, entry)
        if len(block) > _MOST_IN_BLOCK:
            half = len(block) // 2
            self._blocks[index : index + 1] = block[:half], block[half:]

    def remove(self, entry: _Entry) -> None:
        index = self._block_for(entry)
        block = self._blocks[index]
        del block[bisect_left(block, entry)]
        if not block:
            del self._blocks[index]

    def between(self, start: int, end: int) -> Iterator[_Entry]:
        """Yield, in order, the entries whose windows start from `start` up to but not at `end`."""
        first = bisect_left(self._blocks, start, key=lambda block: block[-1][0])
        for index in range(first, len(self._blocks)):
            block = self._blocks[index]
            for position in range(bisect_left(block, start, key=_first), len(block)):
                if block[position][0] >= end:
                    return
                yield block[position]

    def _block_for(self, entry: _Entry) -> int:
        return max(0, bisect_right(self._blocks, entry, key=_first) - 1)
