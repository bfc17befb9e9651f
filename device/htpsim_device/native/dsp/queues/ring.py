"""One direction of a queue: the packets in it, and the room that they take."""

from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Event
from htpsim_device.memory.ranges import round_up
from htpsim_device.native.dsp.queues.calls import PacketBuffer

_HEADER_BYTES, _BUFFER_BYTES, _ALIGN_BYTES = 8, 24, 8


class PacketFlag(IntEnum):
    MESSAGE = 0x01
    BUFFERS = 0x02
    WAKEUP = 0x04
    USER_READY = 0x10


@dataclass(eq=False, slots=True)
class QueuePacket:
    """A message, and references to buffers."""

    flags: int
    buffers: tuple[PacketBuffer, ...]
    message: bytes
    written: Event
    pin: DeviceObject | None = None  # It keeps the buffers mapped until the packet is read.

    @property
    def size_bytes(self) -> int:
        contents_bytes = _BUFFER_BYTES * len(self.buffers) + len(self.message)
        return round_up(_HEADER_BYTES + contents_bytes, _ALIGN_BYTES)


@dataclass(eq=False)
class Ring:
    """A ring buffer, which fills up exactly when the real library's does.

    No packet wraps around the ring's end, so the bytes that are skipped there count as used.
    """

    size_bytes: int
    packets: deque[QueuePacket] = field(default_factory=deque)
    used_bytes: int = 0
    written: int = 0  # How many packets it has ever taken.
    _taken_bytes: deque[int] = field(default_factory=deque)  # For each packet.
    _write_offset: int = 0

    @property
    def capacity_bytes(self) -> int:
        """Its size, less the one word that tells a full ring from an empty one."""
        return max(0, self._end - _ALIGN_BYTES)

    @property
    def free_bytes(self) -> int:
        return self.capacity_bytes - self.used_bytes

    def has_room(self, packet: QueuePacket) -> bool:
        return self._bytes_for(packet) <= self.free_bytes

    def put(self, packet: QueuePacket) -> None:
        taken_bytes = self._bytes_for(packet)
        self.packets.append(packet)
        self._taken_bytes.append(taken_bytes)
        self.used_bytes += taken_bytes
        self._write_offset = (self._write_offset + taken_bytes) % self._end
        self.written += 1

    def take(self) -> QueuePacket:
        """Remove the oldest packet, and release its pin on its buffers."""
        packet = self.packets.popleft()
        self.used_bytes -= self._taken_bytes.popleft()
        if packet.pin:
            packet.pin.release()
        return packet

    @property
    def _end(self) -> int:
        return self.size_bytes - self.size_bytes % _ALIGN_BYTES

    def _bytes_for(self, packet: QueuePacket) -> int:
        size_bytes, bytes_to_end = packet.size_bytes, self._end - self._write_offset
        return size_bytes if size_bytes <= bytes_to_end else bytes_to_end + size_bytes
