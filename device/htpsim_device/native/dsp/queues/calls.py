"""The calls of `dspqueue.h`. Both ends of a queue make the same ones, under different names."""

from enum import IntEnum
from typing import Annotated, Any, ClassVar

from pydantic import Field

from htpsim_device.core.api import codes
from htpsim_device.core.api.aee_codes import AEE_CODES
from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.calls import Call
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.api.fields import Flag, Payload
from htpsim_device.native.calls import InDomain, Int, NativeCall, Unsigned, Word
from htpsim_device.native.dsp.calls import DspCall, DspResult

MOST_BUFFERS = 64
MOST_MESSAGE_BYTES = 65536


class Side(IntEnum):
    """An end of a queue. Its value is the number of the ring that it writes."""

    HOST = 0
    DSP = 1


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


class QueueCall(Call[Any]):
    """The base of the calls on one end of a queue, whichever end that is."""

    side: ClassVar[Side]

    queue: Word = Field(description="The id that `dspqueue_export` gives. 0 stands for NULL.")


class QueueClosing(QueueCall):
    """Close one end of a queue."""

    from_callback: Flag = False
    only_cancels: Flag = Field(
        False, description="Only wake the waiters. The library asks again once its callbacks end."
    )


class Attempt(QueueCall):
    """One attempt at a call that may have to wait. The library does the waiting.

    If the ring is full or empty, the status is AEE_EWOULDBLOCK.
    """

    blocking: Flag
    waited: Flag = Field(False, description="The call has been waiting since an earlier attempt.")


class WriteAttempt(Attempt):
    """Write a packet, whose message is the payload. The reply's payload has its buffers.

    The library leaves out the buffers or the message if they are NULL or beyond the limit.
    """

    flags: Unsigned
    buffer_count: Unsigned
    buffers: Annotated[tuple[PacketBuffer, ...], Field(max_length=MOST_BUFFERS)]
    message_bytes: Unsigned
    payload: Payload


class PeekAttempt(Attempt):
    """Describe the next packet. The reply's payload is a `struct packet_summary`."""


class ReadAttempt(Attempt):
    """Take the next packet. The reply's payload has its summary, its buffers and its message."""

    most_buffers: Unsigned
    most_message_bytes: Unsigned
    skips_buffers: Flag = Field(False, description="The pointer for the buffers is NULL.")
    has_callback: Flag = Field(False, description="This end has a packet callback.")


class StatQuery(QueueCall):
    """Read one of `enum dspqueue_stat`, which is the reply's `value`."""

    stat: Int


class OnHost(NativeCall):
    """The base of the calls on the host's end."""

    side: ClassVar[Side] = Side.HOST


class ExportQueue(OnHost, QueueCall):
    """Check that a queue is open, before the library gives the program its id."""

    call_name, inspects = "dspqueue_export", True


class HostClose(OnHost, QueueClosing):
    call_name = "dspqueue_close"


class HostWrite(OnHost, WriteAttempt):
    call_name, counts_as = "dspqueue_write", "write_packet"


class HostPeek(OnHost, PeekAttempt):
    call_name, inspects = "dspqueue_peek", True


class HostRead(OnHost, ReadAttempt):
    call_name = "dspqueue_read"


class HostStat(OnHost, StatQuery):
    call_name = "dspqueue_get_stat"


class OnDsp(DspCall):
    """The base of the calls on the DSP's end.

    Its library is closed, so it is assumed to check what the host's does.
    """

    side: ClassVar[Side] = Side.DSP

    def refusal(self, error: RuleBroken) -> DspResult:
        """Give the code as the DSP numbers it."""
        code = AEE_CODES[(error.code or codes.EFAILED).name].on_dsp
        assert code is not None
        return DspResult(status=code, refused=True)


class ImportQueue(OnDsp, QueueCall):
    """Open the DSP's end. The reply has the queue's id, and the page of its counters."""

    call_name, counts_as = "dsp_queue_import", "dspqueue_import"

    has_result: Flag = Field(description="The pointer for the queue is not NULL.")


class DspClose(OnDsp, QueueClosing):
    call_name, counts_as = "dsp_queue_close", "dspqueue_close"


class DspWrite(OnDsp, WriteAttempt):
    call_name, counts_as = "dsp_queue_write", "dspqueue_write"


class DspPeek(OnDsp, PeekAttempt):
    call_name, counts_as, inspects = "dsp_queue_peek", "dspqueue_peek", True


class DspRead(OnDsp, ReadAttempt):
    call_name, counts_as = "dsp_queue_read", "dspqueue_read"


class DspStat(OnDsp, StatQuery):
    call_name, counts_as = "dsp_queue_get_stat", "dspqueue_get_stat"


QUEUE_CALLS: dict[str, type[NativeCall]] = {
    call.call_name: call
    for call in (CreateQueue, ExportQueue, HostClose, HostWrite, HostPeek, HostRead, HostStat)
}
