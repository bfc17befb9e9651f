"""A buffer, and the layout that says where each of its bytes lies in its memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.calls import BufferInfo, BufferKind, Extent
from htpsim_device.memory.hazards import Piece
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.ranges import Span


class Layout(NamedTuple):
    """Where a buffer's equal-sized blocks start in its memory. A 1-D buffer has one block."""

    starts: Sequence[int]
    block_bytes: int

    @property
    def size_bytes(self) -> int:
        return len(self.starts) * self.block_bytes

    def cut(self, offset: int, size: int) -> list[Piece]:
        """Return a range of the buffer as pieces, split at every block boundary."""
        if len(self.starts) == 1 and size:
            return [Piece(offset, Span(self.starts[0] + offset, size))]
        pieces = []
        end = offset + size
        while offset < end:
            block, within = divmod(offset, self.block_bytes)
            length = min(self.block_bytes - within, end - offset)
            pieces.append(Piece(offset, Span(self.starts[block] + within, length)))
            offset += length
        return pieces


@dataclass(eq=False, repr=False, kw_only=True)
class Buffer(DeviceObject):
    """One process's handle on memory of any kind."""

    kind = Kind.BUFFER

    buffer_kind: BufferKind
    memory: Memory
    layout: Layout
    fd: int | None = None
    address: int | None = None
    origin: int = 0  # The place in the memory that replies call offset 0.

    def __post_init__(self) -> None:
        self.size_bytes = self.layout.size_bytes
        self.on_release(self.memory.hold())

    def require_fd(self, action: str) -> int:
        """Return the buffer's fd, or raise `no-fd`, which says that it cannot be `action`."""
        if self.fd is None:
            raise Violation(
                catalogue.NO_FD,
                f"{self.with_origin} is {self.buffer_kind} memory, which has no fd, "
                f"so it cannot be {action}.",
                self,
                kind=self.buffer_kind,
            )
        return self.fd

    def require_host(self, action: str) -> None:
        """Refuse a buffer in VTCM, with a message that it cannot be `action`."""
        if self.address is None:
            raise InvalidRequest(
                f"{self} is in VTCM, which the host cannot reach, so it cannot be {action}; "
                "copy it to a host buffer first"
            )

    def info(self) -> BufferInfo:
        return BufferInfo(
            **self.identity(),
            kind=self.buffer_kind,
            size=self.size_bytes,
            fd=self.fd,
            address=self.address,
            extents=[
                Extent(offset=start - self.origin, size=self.layout.block_bytes)
                for start in self.layout.starts
            ],
        )
