"""What the DSP sees of a buffer on a chip that is not IO-coherent."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.memory.hazards import Access, Agent, Use
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import RangeSet, Span

_COMPARED_AT_ONCE = 2**22  # Bounds the temporary that a comparison takes.
_LINE_BYTES = 64


class CpuCache:
    """The CPU's pages stand for its cache, and this copy for the DRAM behind it.

    Either side can write through a raw view, with no call. So a third copy keeps what both last
    agreed on, and a side has written wherever it differs from that.
    """

    def __init__(self, cpu: Callable[[], Bytes], dsp: Pages, now: Callable[[], Event]) -> None:
        self.pages = dsp
        self.bytes = dsp.bytes
        self.holders = 0
        self._cpu = cpu
        self._now = now
        self._agreed = np.zeros(dsp.bytes.size, np.uint8)  # Unbacked until it is written.
        self._open_to_dsp = RangeSet()  # Elsewhere, its side is known to equal the agreed bytes.
        self._last_write: dict[bool, Event] = {}  # By whether it was the CPU's.

    def clean(self, span: Span) -> None:
        """Let the DSP see what the CPU wrote. Over the DSP's own stores, whole lines win."""
        for part in self._open_to_dsp.outside(span):
            self._carry(self._cpu(), self.bytes, part, 1)
        for part in self._open_to_dsp.within(span):
            self._carry(self._cpu(), self.bytes, part, _LINE_BYTES)

    def invalidate(self, span: Span) -> None:
        """Let the CPU see what the DSP wrote."""
        for part in self._open_to_dsp.within(span):
            self._carry(self.bytes, self._cpu(), part, 1)
        self._open_to_dsp.discard(span)

    def inspect(self, access: Access) -> list[Violation]:
        on_cpu = access.agent is Agent.CPU
        # A view on the CPU is how the SDK reads results, so it counts as a read.
        if access.use is Use.WRITE or (access.use is Use.VIEW and not on_cpu):
            return []
        for piece in access.pieces:
            parts = self._open_to_dsp.within(piece.span) if on_cpu else [piece.span]
            if stale := self._changes_in(self.bytes if on_cpu else self._cpu(), parts):
                return [self._violation(access, piece.offset_of(stale), stale.size, on_cpu=on_cpu)]
        return []

    def note(self, access: Access) -> None:
        on_cpu = access.agent is Agent.CPU
        if access.use is Use.READ:
            return
        self._last_write[on_cpu] = self._now()
        for _, span in access.pieces:
            if not on_cpu:
                self._open_to_dsp.add(span)
            if access.use is Use.WRITE:  # It supersedes whatever the other side had written.
                for part in self._open_to_dsp.within(span):
                    other = self.bytes if on_cpu else self._cpu()
                    self._agreed[part.start : part.end] = other[part.start : part.end]
                if on_cpu:
                    self._open_to_dsp.discard(span)

    def _differences(self, side: Bytes, span: Span) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
        for start in range(span.start, span.end, _COMPARED_AT_ONCE):
            chunk = slice(start, min(start + _COMPARED_AT_ONCE, span.end))
            if (differs := side[chunk] != self._agreed[chunk]).any():
                yield chunk, differs

    def _carry(self, writer: Bytes, reader: Bytes, span: Span, line_bytes: int) -> None:
        for chunk, differs in self._differences(writer, span):
            if line_bytes > 1:
                lines = np.logical_or.reduceat(differs, range(0, differs.size, line_bytes))
                differs = lines.repeat(line_bytes)[: differs.size]
            for copy in (reader, self._agreed):
                np.copyto(copy[chunk], writer[chunk], where=differs)

    def _changes_in(self, side: Bytes, spans: Iterable[Span]) -> Span | None:
        """From the first byte that a side has changed to the last."""
        first = last = -1
        for chunk, differs in (each for span in spans for each in self._differences(side, span)):
            first = first if first >= 0 else chunk.start + int(np.argmax(differs))
            last = chunk.stop - int(np.argmax(differs[::-1]))
        return Span(first, last - first) if first >= 0 else None

    def _violation(self, access: Access, offset: int, size: int, *, on_cpu: bool) -> Violation:
        reader, writer = ("CPU", "DSP") if on_cpu else ("DSP", "CPU")
        direction = "to_cpu" if on_cpu else "to_device"
        write = self._last_write.get(not on_cpu)
        return Violation(
            catalogue.STALE_CACHE,
            f"the {reader} reads bytes {offset} to {offset + size} of {access.buffer}, which the "
            f"{writer} changed{f' at {write.place}' if write else ''} with no sync since. "
            "This chip is not IO-coherent, and here the driver does not do the cache work.",
            access.buffer,
            hint=f"Call sync({direction!r}) on the buffer between the write and the read.",
            events=[write] if write else [],
            offset=offset,
            size=size,
            reader=reader.lower(),
            writer=writer.lower(),
            direction=direction,
        )
