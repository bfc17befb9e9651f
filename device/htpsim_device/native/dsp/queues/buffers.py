"""A packet's buffers: their mappings, the references on those, and the CPU's cache."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from htpsim_device.core.core import Core
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.sessions import Mapping
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.queues import violations
from htpsim_device.native.dsp.queues.calls import BufferFlag
from htpsim_device.native.dsp.queues.queue import Queue, Reference
from htpsim_device.native.dsp.queues.ring import QueuePacket


class MappedRange(NamedTuple):
    """What one of a packet's buffers refers to."""

    mapping: Mapping
    span: Span
    flags: int


class PacketBuffers:
    """Finds the mappings of packets' buffers, and does what their flags ask of the host."""

    def __init__(self, core: Core, mappings: Mappings) -> None:
        self._core = core
        self._mappings = mappings
        self._held: dict[Mapping, deque[Reference]] = {}

    def resolve(self, queue: Queue, packet: QueuePacket) -> list[MappedRange]:
        """Return the range of each buffer, or refuse one that is not within a mapping."""
        session, ranges = queue.session, []
        for buffer in packet.buffers:
            # After a restart, the host's library still knows the mappings that were lost.
            mapping = self._mappings.latest(session, buffer.fd)
            if mapping is None or mapping.freed:
                fds = self._mappings.fds_in(session)
                is_new = packet.written.seq == self._core.call_context.seq
                raise violations.not_mapped(
                    session, packet, buffer.fd, mapping, fds, is_being_written=is_new
                )
            if buffer.flags & BufferFlag.REF and buffer.flags & BufferFlag.DEREF:
                raise violations.both_reference_flags(mapping)
            mapped_bytes = mapping.host_range.size
            span = Span(buffer.offset, buffer.size or mapped_bytes)
            if span.end > mapped_bytes:
                raise violations.beyond_mapping(buffer, mapping)
            ranges.append(MappedRange(mapping, span, buffer.flags))
        return ranges

    def count_references(
        self, queue: Queue, packet: QueuePacket, ranges: Sequence[MappedRange]
    ) -> None:
        """Take and give back references, as the host does for each packet that it writes or reads.

        If the packet gives back one that is not held, none of them changes.
        """
        if queue.stale_cause:  # The references were lost with the mappings.
            return
        changing = [each for each in ranges if each.flags & (BufferFlag.REF | BufferFlag.DEREF)]
        changes: dict[Mapping, int] = {}
        for mapping, _, flags in changing:
            changes[mapping] = changes.get(mapping, 0) + (1 if flags & BufferFlag.REF else -1)
            if len(self._references(mapping)) + changes[mapping] < 0:
                raise violations.no_reference(mapping, packet)
        for mapping, _, flags in changing:
            references = self._references(mapping)
            if flags & BufferFlag.REF:
                references.append(Reference(queue, packet.written, [mapping]))
            else:
                references.popleft().release()

    def maintain_cpu_cache(
        self, ranges: Sequence[MappedRange], flush: int, invalidate: int
    ) -> None:
        """Clean the ranges that have the flag `flush`, and invalidate those with `invalidate`."""
        for mapping, span, flags in ranges:
            memory = mapping.buffer.memory
            if memory.cpu_cache and flags & (flush | invalidate):
                # A mapping's length may reach into the padding of the buffer's last page.
                span = Span(span.start, max(0, min(span.end, memory.size_bytes) - span.start))
                if flags & flush:
                    memory.cpu_cache.clean(span)
                if flags & invalidate:
                    memory.cpu_cache.invalidate(span)
                self._core.clock.advance(self._core.clock.cache_us(span.size))

    def _references(self, mapping: Mapping) -> deque[Reference]:
        """Return the references on a mapping, oldest first. They end with the mapping."""
        if mapping not in self._held:
            self._held[mapping] = deque()
            mapping.on_release(lambda: self._held.pop(mapping))
        return self._held[mapping]
