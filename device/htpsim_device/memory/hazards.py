"""Accesses to memory, and hazards: states, such as a stale cache, that make an access wrong."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.ranges import Span


class Agent(Enum):
    """Who accesses memory."""

    CPU = auto()
    DSP = auto()  # A kernel's own loads and stores.
    DMA = auto()
    DMA_BYPASS = auto()  # DMA that bypasses the DSP's cache.


class Use(Enum):
    """What an access does to the bytes."""

    READ = auto()
    WRITE = auto()
    VIEW = auto()  # Takes a raw view. htpsim cannot see what is then read or written through it.


class Piece(NamedTuple):
    """Bytes that are adjacent both in a buffer and in the memory behind it."""

    offset: int  # In the buffer.
    span: Span  # In the memory.

    def offset_of(self, part: Span) -> int:
        """Return the offset in the buffer of a part of this piece's span."""
        return self.offset + part.start - self.span.start


class Access(NamedTuple):
    """One read, write or view of some bytes of a buffer."""

    buffer: DeviceObject
    pieces: list[Piece]
    agent: Agent
    use: Use


class Hazard(Protocol):
    """Checks every access to one memory. A subsystem adds it to `Memory.hazards`."""

    def inspect(self, access: Access) -> Iterable[Violation]:
        """Return what is wrong with an access that is about to happen, and change nothing."""

    def note(self, access: Access) -> None:
        """Update the hazard's state for an access that has been allowed."""
