"""Detecting reads of VTCM that has not been written, which holds random junk."""

import numpy as np

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.memory.hazards import Access, Use
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.ranges import RangeSet, Span
from htpsim_device.vtcm.reservation import VtcmBuffer


class UninitializedTracker:
    """The hazard on all of VTCM. It reports reads of unwritten bytes, and use after a yield."""

    def __init__(self, memory: Memory, seed: int) -> None:
        self._memory = memory
        self._seed = seed
        self._fills = 0
        self._unwritten = RangeSet()
        self._unfilled = RangeSet()  # Junk is written lazily, since it is rarely read.

    def refresh(self, span: Span) -> None:
        """Mark a range as unwritten, because it has just been allocated or acquired again."""
        self._unwritten.add(span)
        self._unfilled.add(span)

    def inspect(self, access: Access) -> list[Violation]:
        """Report any access to a yielded reservation's buffer, or a read of unwritten bytes."""
        buffer = access.buffer
        assert isinstance(buffer, VtcmBuffer)
        if violation := buffer.reservation.used_while_yielded(buffer):
            return [violation]
        if access.use is not Use.READ:
            return []
        unwritten = [
            Span(piece.offset_of(part), part.size)
            for piece in access.pieces
            for part in self._unwritten.within(piece.span)
        ]
        return [uninitialized_read(buffer, unwritten)] if unwritten else []

    def note(self, access: Access) -> None:
        """Put junk in unwritten bytes before a read or a view, and mark written bytes as such.

        A raw view counts as a write too, since htpsim cannot see what is done through it.
        """
        for _, span in access.pieces:
            if access.use is not Use.WRITE:
                for part in self._unfilled.within(span):
                    self._fill(part)
            self._unfilled.discard(span)
            if access.use is not Use.READ:
                self._unwritten.discard(span)

    def _fill(self, span: Span) -> None:
        """Write junk into a range. The same seed and calls give the same junk."""
        self._fills += 1
        junk = np.random.default_rng([self._seed, self._fills]).bytes(span.size)
        self._memory.pages.bytes[span.start : span.end] = np.frombuffer(junk, np.uint8)


def uninitialized_read(buffer: DeviceObject, unwritten: list[Span]) -> Violation:
    """Build the violation for a read of these ranges of a buffer, or of a reservation."""
    first = unwritten[0]
    for part in unwritten[1:]:  # Join parts that are adjacent in the buffer, across blocks.
        if part.start != first.end:
            break
        first = Span(first.start, first.size + part.size)
    unwritten_bytes = sum(part.size for part in unwritten)
    others = ""
    if unwritten_bytes > first.size:
        others = f" In all, {format_bytes(unwritten_bytes)} of the read are unwritten."
    return Violation(
        catalogue.UNINITIALIZED_READ,
        f"bytes {first.start} to {first.end} of {buffer.with_origin} are read, but nobody has "
        f"written them since its VTCM was acquired.{others}",
        buffer,
        offset=first.start,
        size=first.size,
        unwritten_bytes=unwritten_bytes,
    )
