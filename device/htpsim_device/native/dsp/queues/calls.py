"""The calls of `dspqueue.h`. Both ends of a queue make the same ones, under different names."""

from enum import IntEnum
from typing import Annotated, ClassVar

from pydantic import Field

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.fields import Flag, Payload
from htpsim_device.native.calls import InDomain, Int, NativeCall, Unsigned, Word

MOST_BUFFERS = 64
MOST_MESSAGE_BYTES = 65536


class Side(IntEnum):
    """An end of a queue. Its value is the number of the ring that it writes."""

    HOST = 0
    DSP = 1

    def __str__(self) -> str:
        return "the DSP" if self else "the host"


class BufferFlag(IntEnum):
    REF = 0x04
    DEREF = 0x08
    FLUSH_SENDER = 0x10
    INVALIDATE_SENDER = 0x20
    FLUSH_RECIPIENT = 0x40
    INVALIDATE_RECIPIENT = 0x80


class PacketBuffer(Request):
    """A range of a mapped buffer. A size of 0 means the whole mapping."""

    fd: Unsigned
    size: Unsigned
    offset: Unsigned
    flags: Unsigned


class CreateQueue(InDomain):
    """Make a queue in a domain's session. The reply has its id, and the page of its counters."""

    call_name = "dspqueue_create"

    domain: Int
    flags: Unsigned
    request_bytes: Unsigned
    response_bytes: Unsigned
    has_result: Flag = Field(description="The pointer for the queue is not NULL.")


class QueueCall(NativeCall):
    """A call on one end of a queue."""

    side: ClassVar[Side] = Side.HOST

    queue: Word = Field(description="The id that `dspqueue_export` gives. 0 stands for NULL.")


class ExportQueue(QueueCall):
    """Check that a queue is open, before the library gives the program its id."""

    call_name, inspects = "dspqueue_export", True


class CloseQueue(QueueCall):
    """Close one end of a queue."""

    call_name = "dspqueue_close"

    from_callback: Flag = False


class Attempt(QueueCall):
    """One attempt at a call that may have to wait. The library does the waiting.

    If the ring is full or empty, the status is AEE_EWOULDBLOCK.
    """

    blocking: Flag
    waited: Flag = Field(False, description="The call has been waiting since an earlier attempt.")


class WritePacket(Attempt):
    """Write a packet, whose message is the payload.

    The library leaves out the buffers or the message if they are NULL or beyond the limit.
    """

    call_name, counts_as = "dspqueue_write", "write_packet"

    flags: Unsigned
    buffer_count: Unsigned
    buffers: Annotated[tuple[PacketBuffer, ...], Field(max_length=MOST_BUFFERS)]
    message_bytes: Unsigned
    payload: Payload


class PeekPacket(Attempt):
    """Describe the next packet. The reply's payload is a `struct packet_summary`."""

    call_name, inspects = "dspqueue_peek", True


class ReadPacket(Attempt):
    """Take the next packet. The reply's payload has its summary, its buffers and its message."""

    call_name = "dspqueue_read"

    most_buffers: Unsigned
    most_message_bytes: Unsigned
    skips_buffers: Flag = Field(False, description="The pointer for the buffers is NULL.")


class GetQueueStat(QueueCall):
    """Read one of `enum dspqueue_stat`, which is the reply's `value`."""

    call_name = "dspqueue_get_stat"

    stat: Int


QUEUE_CALLS: dict[str, type[NativeCall]] = {
    call.call_name: call
    for call in (
        CreateQueue,
        ExportQueue,
        CloseQueue,
        WritePacket,
        PeekPacket,
        ReadPacket,
        GetQueueStat,
    )
}
