"""Builds the violations about queues and their packets."""

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.core.reporting.format import format_bytes, join_words
from htpsim_device.fastrpc.sessions import Mapping, Session
from htpsim_device.native.cdsprpc.violations import rejected
from htpsim_device.native.dsp.queues.calls import PacketBuffer
from htpsim_device.native.dsp.queues.ring import QueuePacket, Ring


def unknown_queue(exported_id: int) -> Violation:
    if not exported_id:
        return rejected("the queue is NULL.", hint="Check what dspqueue_create returned.")
    return rejected(
        f"no queue has the id {exported_id:#x}.",
        hint="Pass all 64 bits of the id that dspqueue_export gave.",
    )


def of_another_session(queue: DeviceObject, session: Session) -> Violation:
    return rejected(
        f"{queue.with_origin} belongs to {queue.owner}, and is used by DSP code in {session}.",
        queue,
        hint="Create the queue in the domain in which the module is opened.",
    )


def imported_twice(queue: DeviceObject, dsp_end: DeviceObject) -> Violation:
    violation = rejected(
        f"{queue} is imported while it is open in {dsp_end.with_origin}.",
        queue,
        code="AEE_EITEMBUSY",
        hint="Import a queue once, or close it on the DSP first.",
    )
    violation.events.append(dsp_end.created)
    return violation


def left_imported(queue: DeviceObject, dsp_end: DeviceObject) -> Violation:
    return Violation(
        catalogue.LEAK,
        f"{queue} is still open in {dsp_end.with_origin}, when that skel is closed.",
        hint="Call dspqueue_close on the DSP in the skel's `close`, if not before. On a device, "
        "the host cannot close the queue until then.",
        events=[dsp_end.created],
        kind="queue",
        process=queue.process,
    )


def closed_on_dsp(queue: DeviceObject, closed: Event | None, *, closing: bool) -> Violation:
    """Build the violation for a call on a DSP's end that is no longer open."""
    return Violation(
        catalogue.DOUBLE_FREE if closing else catalogue.USE_AFTER_FREE,
        f"the DSP's end of {queue} was closed{f' at {closed.place}' if closed else ''}, and is "
        f"{'closed again' if closing else 'used'} now.",
        queue,
        events=[closed] if closed else [],
    )


def too_large_for_ring(queue: DeviceObject, packet: QueuePacket, ring: Ring) -> Violation:
    return rejected(
        f"the packet takes {format_bytes(packet.size_bytes)}, and its ring of {queue} can hold "
        f"{format_bytes(ring.capacity_bytes)}.",
        queue,
        hint="A packet takes 8 bytes, 24 more for each buffer, and its message. Create the queue "
        "with a larger ring, or pass the data in a buffer.",
    )


def no_room_in_empty_ring(queue: DeviceObject, packet: QueuePacket, ring: Ring) -> Violation:
    """Build the warning for a write that no read can ever make room for."""
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"a write waits on an empty ring of {queue}: its packet of "
        f"{format_bytes(packet.size_bytes)} fits neither before nor after the place that the ring "
        f"of {format_bytes(ring.size_bytes)} has reached.",
        queue,
        hint="No packet wraps around a ring's end, so make the ring twice the largest packet.",
        severity="warning",
        case="never-fits",
    )


def blocking_read_with_callback(queue: DeviceObject) -> Violation:
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"dspqueue_read is called on an end of {queue} that has a packet callback.",
        queue,
        hint="Use dspqueue_read_noblock, or give that end no packet callback.",
        case="callback",
    )


def no_room_in_reader(queue: DeviceObject, packet: QueuePacket, what: str, room: int) -> Violation:
    violation = rejected(
        f"the next packet of {queue} has {what}, and the reader has room for {room}.",
        queue,
        hint="The packet is still in the queue. dspqueue_peek gives its sizes.",
    )
    violation.events.append(packet.written)
    return violation


def not_mapped(
    session: Session,
    packet: QueuePacket,
    fd: int,
    earlier: Mapping | None,
    mapped_fds: list[int],
    *,
    is_being_written: bool,
) -> Violation:
    """Build `not-mapped` for a packet's buffer. `earlier` is the fd's last mapping, if any."""
    gone = earlier and earlier.freed
    return Violation(
        catalogue.NOT_MAPPED,
        f"the packet written at {packet.written.place} refers to fd {fd}, "
        + (
            f"which was unmapped from {session} at {gone.ended.place}."
            if gone
            else f"but the fds mapped in {session} are {join_words(mapped_fds)}."
        ),
        gone or session,
        hint="Keep a buffer mapped with fastrpc_mmap from before the first packet that refers to "
        "it is written until the last one has been read.",
        events=[] if is_being_written else [packet.written],
        case="packet",
        fd=fd,
        mapped_fds=mapped_fds,
    )


def beyond_mapping(buffer: PacketBuffer, mapping: Mapping) -> Violation:
    if not buffer.size:
        return rejected(
            f"a packet's buffer has the offset {buffer.offset} and the size 0.",
            mapping,
            hint="A size of 0 means the whole mapping, so it needs an offset of 0.",
        )
    return Violation(
        catalogue.OUT_OF_BOUNDS,
        f"a packet refers to bytes {buffer.offset} to {buffer.offset + buffer.size} of "
        f"{mapping.buffer}, of which {format_bytes(mapping.host_range.size)} are mapped.",
        mapping.buffer,
        mapping,
        case="packet",
        offset=buffer.offset,
        size=buffer.size,
        capacity=mapping.host_range.size,
    )


def both_reference_flags(mapping: Mapping) -> Violation:
    return rejected(f"a packet has both REF and DEREF for {mapping.buffer}.", mapping)


def no_reference(mapping: Mapping, packet: QueuePacket) -> Violation:
    return rejected(
        f"the packet written at {packet.written.place} has DEREF for {mapping.buffer}, on which "
        "no packet holds a reference.",
        mapping,
        hint="Give each DEREF an earlier REF of its own.",
    )
