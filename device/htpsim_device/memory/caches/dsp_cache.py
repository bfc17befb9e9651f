"""The DSP's own cache, which matters only when DMA bypasses it."""

from collections.abc import Callable

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.memory.hazards import Access, Agent, Use
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import RangeSet, Span


class DspCache:
    """Tracks which bytes of a memory are stale for a kernel, and which for DMA that bypasses.

    The pages themselves always hold the newest bytes. This cache never evicts a line, because that
    is the case in which a missing flush or invalidate shows.
    """

    def __init__(
        self, newest: Callable[[], Bytes], old: Pages | None, now: Callable[[], Event]
    ) -> None:
        """Track a memory whose bytes `newest` returns.

        `old` keeps the bytes that a stale read gets. It is None if such reads are refused.
        """
        self._newest = newest
        self._old = old
        self._now = now
        self._cached = RangeSet()
        # For each reader, the ranges in which it would get old bytes.
        self._stale = {Agent.DMA_BYPASS: RangeSet(), Agent.DSP: RangeSet()}
        self._last_write: dict[Agent, Event] = {}

    @property
    def is_empty(self) -> bool:
        return not self._cached

    def flush(self, span: Span) -> None:
        """Write a kernel's stores back, so that DMA which bypasses the cache sees them."""
        self._stale[Agent.DMA_BYPASS].discard(span)

    def invalidate(self, span: Span) -> None:
        """Drop a range from the cache. Dirty lines are first written back (assumed)."""
        for ranges in (self._cached, *self._stale.values()):
            ranges.discard(span)

    def as_read_by(self, agent: Agent, span: Span, newest: Bytes) -> Bytes:
        """Return the `newest` bytes of a range, with the old ones where it is stale for `agent`."""
        stale = list(self._stale[agent].within(span)) if agent in self._stale else []
        if not stale or self._old is None:
            return newest
        seen = newest.copy()
        for part in stale:
            seen[part.start - span.start :][: part.size] = self._old.bytes[part.start : part.end]
        return seen

    def inspect(self, access: Access) -> list[Violation]:
        if access.use is Use.READ and access.agent in self._stale:
            for piece in access.pieces:
                for part in self._stale[access.agent].within(piece.span):
                    read, buffer = Span(piece.offset_of(part), part.size), access.buffer
                    write = self._last_write[access.agent]
                    return [stale_read(read, str(buffer), access.agent, write, buffer)]
        return []

    def note(self, access: Access) -> None:
        agent = access.agent
        for _, span in access.pieces:
            if agent is Agent.DSP:
                self._cached.add(span)
            if access.use is not Use.WRITE:
                continue
            if agent is Agent.DSP:
                self._make_stale(span, Agent.DMA_BYPASS)
            elif agent is Agent.DMA_BYPASS:
                for part in list(self._cached.within(span)):
                    self._make_stale(part, Agent.DSP)
            for reader, ranges in self._stale.items():
                if agent is reader or agent not in self._stale:
                    ranges.discard(span)

    def _make_stale(self, span: Span, reader: Agent) -> None:
        """Keep `reader` from seeing a write that is about to happen, by saving the old bytes."""
        if self._old is not None:
            for part in self._stale[reader].outside(span):
                self._old.bytes[part.start : part.end] = self._newest()[part.start : part.end]
        self._stale[reader].add(span)
        self._last_write[reader] = self._now()


def stale_read(
    read: Span, label: str, agent: Agent, write: Event, *subjects: DeviceObject
) -> Violation:
    """Build the violation for a read by `agent` that misses `write`. `label` names the memory."""
    place = f"bytes {read.start} to {read.end} of {label}"
    if agent is Agent.DMA_BYPASS:
        reader, writer, missing = "dma", "dsp", "flush"
        detail = (
            f"a copy that bypasses the DSP's cache reads {place}, which a kernel wrote at "
            f"{write.place} and did not flush."
        )
    else:
        reader, writer, missing = "dsp", "dma", "invalidate"
        detail = (
            f"a kernel reads {place} from the DSP's cache, but a copy that bypassed the "
            f"cache changed them at {write.place}."
        )
    return Violation(
        catalogue.STALE_CACHE,
        detail,
        *subjects,
        hint=f"Call dsp.{missing}() on the range in between, or copy without `bypass`.",
        events=[write],
        offset=read.start,
        size=read.size,
        reader=reader,
        writer=writer,
        missing=missing,
    )
