"""An access to memory, and the states of memory that can make one wrong."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.ranges import Span


class Agent(Enum):
    CPU = auto()
    DSP = auto()  # A kernel's own loads and stores.
    DMA = auto()
    DMA_BYPASS = auto()  # DMA that goes round the DSP's cache.


class Use(Enum):
    READ = auto()
    WRITE = auto()
    VIEW = auto()  # A raw view is taken, and nobody can tell what is done through it.


class Piece(NamedTuple):
    """Bytes that are adjacent both in a buffer and in the memory behind it."""

    offset: int  # In the buffer.
    span: Span  # In the memory.

    def offset_of(self, part: Span) -> int:
        return self.offset + part.start - self.span.start


class Access(NamedTuple):
    buffer: DeviceObject
    pieces: list[Piece]
    agent: Agent
    use: Use


class Hazard(Protocol):
    """Attached to a memory by whichever subsystem knows of the danger."""

    def inspect(self, access: Access) -> Iterable[Violation]:
        """Return what is wrong with an access that is about to happen, and change nothing."""

    def note(self, access: Access) -> None:
        """The access goes ahead."""
