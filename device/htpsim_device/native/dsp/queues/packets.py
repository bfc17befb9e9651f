"""Handles the calls that write, read and count packets, for both ends of a queue."""

import struct
from collections.abc import Sequence
from enum import IntEnum

from htpsim_device.core.api import codes
from htpsim_device.core.api.calls import handles
from htpsim_device.core.call_context import ArgumentTransfer, Role
from htpsim_device.core.continuations import Answer, DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import plural
from htpsim_device.native.cdsprpc.violations import rejected
from htpsim_device.native.dsp.queues import violations
from htpsim_device.native.dsp.queues.buffers import MappedRange, PacketBuffers
from htpsim_device.native.dsp.queues.calls import (
    MOST_BUFFERS,
    MOST_MESSAGE_BYTES,
    Attempt,
    BufferFlag,
    PeekAttempt,
    ReadAttempt,
    Side,
    StatQuery,
    WriteAttempt,
)
from htpsim_device.native.dsp.queues.ends import QueueEnds, QueueReply, reply_to
from htpsim_device.native.dsp.queues.queue import Queue, UnreadRequest
from htpsim_device.native.dsp.queues.ring import PacketFlag, QueuePacket

_SUMMARY = struct.Struct("<3I")  # A `struct packet_summary`.
_BUFFER = struct.Struct("<4IQ")  # A `struct dspqueue_buffer`.
_OPTIMIZED_SIGNALING = 1000
_ROLES: dict[Side, Role] = {Side.HOST: "input", Side.DSP: "output"}


class Stat(IntEnum):
    READ_QUEUE_PACKETS = 1
    READ_QUEUE_BYTES = 2
    WRITE_QUEUE_PACKETS = 3
    WRITE_QUEUE_BYTES = 4
    EARLY_WAKEUP_WAIT_TIME = 5
    EARLY_WAKEUP_MISSES = 6
    SIGNALING_PERF = 7


class Packets:
    """Moves packets through queues. It checks in the real library's order, for the same errors."""

    def __init__(self, core: Core, ends: QueueEnds, buffers: PacketBuffers) -> None:
        self._core = core
        self._ends = ends
        self._buffers = buffers

    @handles(WriteAttempt)
    def write(self, call: WriteAttempt) -> Answer[QueueReply]:
        queue = self._queue(call)
        packet, ring = self._packet(call), queue.written_by(call.side)
        if packet.size_bytes > ring.capacity_bytes:
            raise violations.too_large_for_ring(queue, packet, ring)
        if not ring.has_room(packet):
            self._core.call_context.changed_nothing = True
            if call.blocking and not ring.packets:
                self._core.record(violations.no_room_in_empty_ring(queue, packet, ring))
            return self._blocked(call, queue)
        if call.side is Side.DSP:
            return self._put(call, queue, packet)
        return DriverCall(lambda: self._put(call, queue, packet), [queue])

    @handles(PeekAttempt)
    def peek(self, call: PeekAttempt) -> QueueReply:
        queue = self._queue(call)
        packets = queue.read_by(call.side).packets
        return (
            reply_to(call, payload=_summary(packets[0])) if packets else self._blocked(call, queue)
        )

    @handles(ReadAttempt)
    def read(self, call: ReadAttempt) -> QueueReply:
        queue = self._queue(call)
        ring = queue.read_by(call.side)
        if call.blocking and call.has_callback and not call.waited:
            self._core.raise_or_record(violations.blocking_read_with_callback(queue))
        self._core.call_context.changed_nothing = not ring.packets
        while ring.packets and ring.packets[0].flags & PacketFlag.WAKEUP:
            ring.take()
            queue.publish(ring)
            queue.missed_wakeups[call.side] += not ring.packets
        if not ring.packets:
            return self._blocked(call, queue)
        _require_room(call, queue, ring.packets[0])
        # As in the real library, a packet is gone from the ring even if its buffers are wrong.
        packet = ring.take()
        queue.publish(ring)
        ranges = [] if call.skips_buffers else self._buffers.resolve(queue, packet)
        if call.side is Side.HOST:
            self._buffers.count_references(queue, packet, ranges)
            self._buffers.maintain_cpu_cache(
                ranges, BufferFlag.FLUSH_RECIPIENT, BufferFlag.INVALIDATE_RECIPIENT
            )
        elif queue.dsp_end:
            queue.dsp_end.importer.cause = packet.written
            queue.dsp_end.importer.regions.follow_cpu_caches()
        return reply_to(
            call, payload=_summary(packet) + self._located(call, queue, ranges) + packet.message
        )

    @handles(StatQuery)
    def stat(self, call: StatQuery) -> QueueReply:
        queue = self._ends.find(call)
        read, written = queue.read_by(call.side), queue.written_by(call.side)
        values: dict[int, int] = {
            Stat.READ_QUEUE_PACKETS: len(read.packets),
            Stat.READ_QUEUE_BYTES: read.used_bytes,
            Stat.WRITE_QUEUE_PACKETS: len(written.packets),
            Stat.WRITE_QUEUE_BYTES: written.used_bytes,
            Stat.EARLY_WAKEUP_WAIT_TIME: 0,  # htpsim's read never spins after an early wakeup.
            Stat.EARLY_WAKEUP_MISSES: queue.missed_wakeups[call.side],
            Stat.SIGNALING_PERF: _OPTIMIZED_SIGNALING,
        }
        if call.stat not in values:
            raise rejected(f"a queue has no statistic {call.stat}.", queue)
        if call.stat == Stat.EARLY_WAKEUP_MISSES:
            queue.missed_wakeups[call.side] = 0
        return reply_to(call, value=values[call.stat])

    def _queue(self, call: Attempt) -> Queue:
        try:
            return self._ends.find(call)
        except Violation as violation:
            if call.waited and violation.rule is catalogue.USE_AFTER_FREE:
                violation.case = "waiting"
            raise

    def _packet(self, call: WriteAttempt) -> QueuePacket:
        """Build the packet that a write describes, or refuse one that is beyond the limits."""
        for what, count, sent, most in (
            ("buffer", call.buffer_count, len(call.buffers), MOST_BUFFERS),
            ("message byte", call.message_bytes, len(call.payload), MOST_MESSAGE_BYTES),
        ):
            if count > most:
                raise rejected(f"a packet has {plural(count, what)}, and the limit is {most}.")
            if count != sent:
                raise rejected(f"a packet has {plural(count, what)}, but the pointer is NULL.")
        flags = call.flags & 0xFFFF & ~(PacketFlag.BUFFERS | PacketFlag.MESSAGE)
        flags |= PacketFlag.USER_READY
        flags |= PacketFlag.BUFFERS if call.buffers else 0
        flags |= PacketFlag.MESSAGE if call.payload else 0
        return QueuePacket(flags, call.buffers, bytes(call.payload), self._core.current_event())

    def _put(self, call: WriteAttempt, queue: Queue, packet: QueuePacket) -> QueueReply:
        """Put a packet in a ring that has room for it."""
        ranges = self._buffers.resolve(queue, packet)
        if queue.stale_cause:
            self._report_loss(call, queue, interrupted=False)
        elif call.side is Side.HOST:
            self._buffers.count_references(queue, packet, ranges)
            self._buffers.maintain_cpu_cache(
                ranges, BufferFlag.FLUSH_SENDER, BufferFlag.INVALIDATE_SENDER
            )
            if queue.dsp_end and ranges:
                packet.pin = UnreadRequest(queue, packet.written, [r.mapping for r in ranges])
        elif queue.dsp_end:  # So that the host's invalidation finds the DSP's latest stores.
            queue.dsp_end.importer.regions.follow_cpu_caches()
        ring = queue.written_by(call.side)
        ring.put(packet)
        queue.publish(ring)
        self._count(queue, _ROLES[call.side], packet, ranges)
        return reply_to(call, payload=self._located(call, queue, ranges))

    def _count(
        self, queue: Queue, role: Role, packet: QueuePacket, ranges: Sequence[MappedRange]
    ) -> None:
        """Add a packet to the device's traffic, flows and timeline."""
        core, message_bytes = self._core, len(packet.message)
        core.call_context.transfers = transfers = [
            ArgumentTransfer(
                queue.id, None, role, "buffers", each.buffer.id, each.buffer.name, False, span.size
            )
            for each, span, _ in ranges
        ]
        core.traffic.zero_copy_bytes += sum(each.size_bytes for each in transfers)
        if message_bytes:
            core.traffic.copied_bytes += message_bytes
            transfers.append(
                ArgumentTransfer(queue.id, None, role, "message", None, None, True, message_bytes)
            )
        # Assumed: no figure is published, so a packet costs one way of a call.
        time_us = core.clock.round_trip_us() / 2 + core.clock.copy_us(message_bytes)
        core.clock.advance(time_us)
        core.note_stages(("fastrpc", f"packet in {queue.id}", time_us))

    def _located(self, call: Attempt, queue: Queue, ranges: Sequence[MappedRange]) -> bytes:
        """Pack a packet's buffers, each with where the caller's side finds it."""
        return b"".join(
            _BUFFER.pack(
                mapping.fd,
                span.size,
                span.start,
                flags,
                self._ends.locate(call.side, queue, mapping, span.start),
            )
            for mapping, span, flags in ranges
        )

    def _blocked(self, call: Attempt, queue: Queue) -> QueueReply:
        """Answer an attempt on a full or an empty ring. On a lost queue, nothing can wait."""
        if queue.stale_cause:
            self._report_loss(call, queue, interrupted=call.blocking)
        return reply_to(call, status=codes.EWOULDBLOCK.value)

    def _report_loss(self, call: Attempt, queue: Queue, *, interrupted: bool) -> None:
        """Report a use of a queue that was lost, with what ended its session.

        The real library lets a write succeed and a poll find nothing. So neither tells the program
        of the loss, and the first use of each function counts as unforeseeable.
        """
        unforeseeable = call.waited or call.call_name not in queue.told_of_loss
        queue.told_of_loss.add(call.call_name)
        try:
            self._core.objects.require_not_stale(queue, unforeseeable=unforeseeable)
        except Violation as violation:
            violation.case = "waiting" if interrupted else "packet"
            if unforeseeable and not interrupted:
                self._core.record(violation)
            else:
                self._core.raise_or_record(violation)


def _require_room(call: ReadAttempt, queue: Queue, packet: QueuePacket) -> None:
    if len(packet.buffers) > call.most_buffers and not call.skips_buffers:
        what = plural(len(packet.buffers), "buffer")
        raise violations.no_room_in_reader(queue, packet, what, call.most_buffers)
    if len(packet.message) > call.most_message_bytes:
        what = plural(len(packet.message), "message byte")
        raise violations.no_room_in_reader(queue, packet, what, call.most_message_bytes)


def _summary(packet: QueuePacket) -> bytes:
    return _SUMMARY.pack(packet.flags, len(packet.buffers), len(packet.message))
