"""The CPU's cache on a chip that is not IO-coherent, where the CPU and the DSP can disagree."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.memory.hazards import Access, Agent, Use
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import RangeSet, Span

_COMPARED_AT_ONCE = 2**22  # In bytes. It bounds the temporary array of a comparison.
_LINE_BYTES = 64


class CpuCache:
    """Keeps the DSP's copy of a memory, and reports reads of bytes that have not been synced.

    The memory's own pages model the CPU's cache, and `bytes` models the DRAM that the DSP sees.
    Either side can write through a raw view, with no call to htpsim. So a third copy keeps what
    both last agreed on, and a side has written wherever it differs from that copy.
    """

    def __init__(self, cpu: Callable[[], Bytes], dsp: Pages, now: Callable[[], Event]) -> None:
        self.pages = dsp
        self.bytes = dsp.bytes
        self.holders = 0
        self._cpu = cpu
        self._now = now
        self._agreed = np.zeros(dsp.bytes.size, np.uint8)  # It takes no RAM until it is written.
        self._open_to_dsp = RangeSet()  # Where the DSP may have written since the last sync.
        self._last_write: dict[bool, Event] = {}  # The CPU's under True, the DSP's under False.

    def clean(self, span: Span) -> None:
        """Let the DSP see what the CPU wrote.

        Within a range that the DSP has written or viewed, the CPU writes back whole cache lines, so
        it can overwrite the DSP's stores to other bytes of a line.
        """
        for part in self._open_to_dsp.outside(span):
            self._copy_changes(self._cpu(), self.bytes, part, 1)
        for part in self._open_to_dsp.within(span):
            self._copy_changes(self._cpu(), self.bytes, part, _LINE_BYTES)

    def invalidate(self, span: Span) -> None:
        """Let the CPU see what the DSP wrote."""
        for part in self._open_to_dsp.within(span):
            self._copy_changes(self.bytes, self._cpu(), part, 1)
        self._open_to_dsp.discard(span)

    def unsynced_runs(self, span: Span, gap_bytes: int) -> Iterator[Span]:
        """Yield the ranges that the CPU has changed, joined across gaps of under `gap_bytes`."""
        for chunk, differs in self._differences(self._cpu(), span):
            edges = np.flatnonzero(np.diff(differs, prepend=False, append=False))
            starts, ends = edges[::2], edges[1::2]
            apart = starts[1:] - ends[:-1] >= gap_bytes
            for start, end in zip(
                starts[np.r_[True, apart]], ends[np.r_[apart, True]], strict=True
            ):
                yield Span(chunk.start + int(start), int(end - start))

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
            if access.use is Use.WRITE:  # This write replaces the other side's unsynced one.
                for part in self._open_to_dsp.within(span):
                    other = self.bytes if on_cpu else self._cpu()
                    self._agreed[part.start : part.end] = other[part.start : part.end]
                if on_cpu:
                    self._open_to_dsp.discard(span)

    def _differences(self, side: Bytes, span: Span) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
        """Yield each chunk in which one side has written, with a mask of the bytes that changed."""
        for start in range(span.start, span.end, _COMPARED_AT_ONCE):
            chunk = slice(start, min(start + _COMPARED_AT_ONCE, span.end))
            if (differs := side[chunk] != self._agreed[chunk]).any():
                yield chunk, differs

    def _copy_changes(self, writer: Bytes, reader: Bytes, span: Span, line_bytes: int) -> None:
        """Copy what one side has written to the other side, in whole lines of `line_bytes`."""
        for chunk, differs in self._differences(writer, span):
            if line_bytes > 1:
                lines = np.logical_or.reduceat(differs, range(0, differs.size, line_bytes))
                differs = lines.repeat(line_bytes)[: differs.size]
            for copy in (reader, self._agreed):
                np.copyto(copy[chunk], writer[chunk], where=differs)

    def _changes_in(self, side: Bytes, spans: Iterable[Span]) -> Span | None:
        """Return the range from the first byte that a side has changed to the last, if any."""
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
            "This chip is not IO-coherent, and the driver does not sync this buffer for you.",
            access.buffer,
            hint=f"Call sync({direction!r}) on the buffer between the write and the read. In C, "
            "use DMA_BUF_IOCTL_SYNC, or a packet's flags FLUSH_SENDER and INVALIDATE_RECIPIENT.",
            events=[write] if write else [],
            offset=offset,
            size=size,
            reader=reader.lower(),
            writer=writer.lower(),
            direction=direction,
        )
