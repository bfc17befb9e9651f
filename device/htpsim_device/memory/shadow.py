"""What the DSP sees of a buffer on a chip that is not IO-coherent."""

from collections.abc import Callable, Iterable

import numpy as np

from htpsim_device.core import catalogue
from htpsim_device.core.findings import Event, Violation
from htpsim_device.memory.hazards import Access, Agent, Use
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import RangeSet, Span

_COMPARED_AT_ONCE = 2**22  # Bounds the temporary that a comparison takes.


class Shadow:
    """The CPU's pages stand for its cache, and this copy for the DRAM behind it.

    A byte on which the two differ is stale: for the CPU if the DSP wrote it, else for the DSP.
    """

    def __init__(self, cpu: Callable[[], Bytes], dsp: Pages, now: Callable[[], Event]) -> None:
        self.pages = dsp
        self.bytes = dsp.bytes
        self.holders = 0
        self._cpu = cpu
        self._now = now
        self._dsp_wrote = RangeSet()
        self._last_write: dict[bool, Event] = {}  # By whether it was the CPU's.

    def clean(self, span: Span) -> None:
        """Let the DSP see what the CPU wrote."""
        for part in self._dsp_wrote.outside(span):
            self.bytes[part.start : part.end] = self._cpu()[part.start : part.end]

    def invalidate(self, span: Span) -> None:
        """Let the CPU see what the DSP wrote."""
        for part in self._dsp_wrote.within(span):
            self._cpu()[part.start : part.end] = self.bytes[part.start : part.end]
        self._dsp_wrote.discard(span)

    def inspect(self, access: Access) -> Violation | None:
        on_cpu = access.agent is Agent.CPU
        # A view on the CPU is how the SDK reads results, so it counts as a read.
        if access.use is Use.WRITE or (access.use is Use.VIEW and not on_cpu):
            return None
        others = self._dsp_wrote.within if on_cpu else self._dsp_wrote.outside
        for piece in access.pieces:
            if stale := self._difference(others(piece.span)):
                return self._violation(access, piece.offset_of(stale), stale.size, on_cpu=on_cpu)
        return None

    def note(self, access: Access) -> None:
        on_cpu = access.agent is Agent.CPU
        if access.use is Use.READ:
            return
        self._last_write[on_cpu] = self._now()
        if access.use is Use.WRITE:
            for piece in access.pieces:
                (self._dsp_wrote.discard if on_cpu else self._dsp_wrote.add)(piece.span)

    def _difference(self, spans: Iterable[Span]) -> Span | None:
        """From the first byte on which the two sides differ to the last."""
        first = last = -1
        for span in spans:
            for start in range(span.start, span.end, _COMPARED_AT_ONCE):
                end = min(start + _COMPARED_AT_ONCE, span.end)
                differs = self.bytes[start:end] != self._cpu()[start:end]
                if differs.any():
                    first = first if first >= 0 else start + int(np.argmax(differs))
                    last = end - int(np.argmax(differs[::-1]))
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
