"""A queue, and the pins that it puts on mappings."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from htpsim_device.core.api import codes
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Event
from htpsim_device.fastrpc.calls import QueueInfo, RingUse
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.native.dsp.process import DspProcess
from htpsim_device.native.dsp.queues.calls import Side
from htpsim_device.native.dsp.queues.counters import Counters
from htpsim_device.native.dsp.queues.ring import Ring

FIRST_EXPORTED_ID = 0x5155_0000_0000  # An id that is cut to 32 bits is no longer one.


@dataclass(eq=False, repr=False, kw_only=True)
class Queue(DeviceObject):
    """A ring of requests to the DSP, and a ring of its responses."""

    kind = Kind.QUEUE
    on_dsp = True

    session: Session
    domain: int
    rings: tuple[Ring, Ring]  # By the side that writes each.
    counters: Counters = field(default_factory=Counters)
    dsp_end: "DspEnd | None" = None
    dsp_closed: Event | None = None  # When the DSP last closed its end.
    missed_wakeups: list[int] = field(default_factory=lambda: [0, 0])  # By the side that reads.
    told_of_loss: set[str] = field(default_factory=set)  # The calls that have found it stale.

    @property
    def exported_id(self) -> int:
        return FIRST_EXPORTED_ID + self.id_number

    def written_by(self, side: Side) -> Ring:
        return self.rings[side]

    def read_by(self, side: Side) -> Ring:
        return self.rings[1 - side]

    def publish(self, ring: Ring) -> None:
        """Let both ends see that a ring has changed."""
        self.counters.publish(self.rings.index(ring), ring)

    def close_dsp_end(self) -> None:
        """Close the DSP's end, if it is open. Its unread requests then pin nothing."""
        if self.dsp_end:
            self.dsp_end.release()
            self.dsp_end = None
        for packet in self.written_by(Side.HOST).packets:
            if packet.pin:
                packet.pin.release()
        self.counters.wake_all()  # The DSP's waiters must notice.

    def release(self) -> None:
        """Also wake every waiter, and give the error callbacks the real library's code."""
        super().release()
        self.close_dsp_end()
        restarted = self.stale_cause and self.stale_cause.whole_dsp
        self.counters.end((codes.ECONNRESET if restarted else codes.ENOSUCH).value)

    def info(self) -> QueueInfo:
        requests, responses = (
            RingUse(
                size_bytes=ring.size_bytes,
                used_bytes=ring.used_bytes,
                packets=len(ring.packets),
                written=ring.written,
            )
            for ring in self.rings
        )
        return QueueInfo(
            **self.identity(),
            session=self.session.id,
            imported=self.dsp_end is not None,
            requests=requests,
            responses=responses,
        )


class QueuePin(DeviceObject):
    """A use of a queue that keeps other objects from being freed. It has no id of its own."""

    def __init__(self, queue: Queue, made: Event, targets: Iterable[DeviceObject]) -> None:
        super().__init__()
        self.borrow_identity(queue, made)
        for target in targets:
            self.pin(target)


class DspEnd(QueuePin):
    """The DSP's end of a queue, which must be closed before the host's."""

    pin_case = "counted"
    pin_hint = "Have the DSP code call dspqueue_close first."

    def __init__(self, queue: Queue, made: Event, importer: DspProcess) -> None:
        super().__init__(queue, made, [queue])
        self.importer = importer

    @property
    def with_origin(self) -> str:
        return f"{self.importer.skel.facts.file}, which imported it at {self.created.place}"


class Reference(QueuePin):
    """A reference that a packet has taken on a mapping, until another packet gives it back."""

    pin_case = "counted"
    pin_hint = "First pass the buffer in a packet with DSPQUEUE_BUFFER_FLAG_DEREF."

    @property
    def with_origin(self) -> str:
        return f"the reference that a packet of {self.id} took at {self.created.place}"


class UnreadRequest(QueuePin):
    """A packet that refers to mappings, and that the DSP is yet to read."""

    pin_case = "queued"
    pin_hint = "Wait for the DSP's response to the packet, or close its end of the queue, first."

    @property
    def with_origin(self) -> str:
        return f"a packet that was written to {self.id} at {self.created.place} and is still unread"
