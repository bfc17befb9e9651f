"""Regions and tensors: checked ranges of a buffer, through which every read and write goes."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.fields import ELEMENT_BYTES, DTypeName
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, plural, tensor_type
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import TensorInfo, TensorRef
from htpsim_device.memory.hazards import Access, Agent, Use
from htpsim_device.memory.pages import Bytes
from htpsim_device.memory.ranges import RangeSet, Span


def tensor_bytes(dtype: str, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * ELEMENT_BYTES[dtype]


def require_within(
    buffer: Buffer,
    offset: int,
    size_bytes: int,
    what: str = "a range",
    case: Case | None = None,
    room: "Region | None" = None,
) -> None:
    """Refuse a range that is not inside the buffer, or inside the region `room` if one is given."""
    room_bytes = (room or buffer).size_bytes
    excess = offset + size_bytes - room_bytes
    if offset < 0 or excess > 0:
        miss = "starts before" if offset < 0 else f"ends {plural(excess, 'byte')} past the end of"
        raise Violation(
            catalogue.OUT_OF_BOUNDS,
            f"{what} of {format_bytes(size_bytes)} at offset {offset} {miss} "
            f"{room or buffer.with_origin}, which holds {format_bytes(room_bytes)}.",
            buffer,
            case=case,
            offset=offset,
            size=size_bytes,
            buffer_size=room_bytes,
            excess_bytes=max(excess, 0),
        )


class Region:
    """A range of a buffer's bytes. Making one checks its bounds, and using one checks hazards."""

    def __init__(
        self,
        buffer: Buffer,
        offset: int,
        size_bytes: int,
        what: str = "a range",
        case: Case | None = None,
    ) -> None:
        require_within(buffer, offset, size_bytes, what, case)
        self.buffer = buffer
        self.memory = buffer.memory
        self.offset = offset
        self.size_bytes = size_bytes
        self.pieces = buffer.layout.cut(offset, size_bytes)

    def __str__(self) -> str:
        whole = self.size_bytes == self.buffer.size_bytes
        return self.buffer.with_origin if whole else f"the range at {self.offset} of {self.buffer}"

    def contiguous_span(self) -> Span | None:
        """Return where the region lies in the memory, or None if it has gaps there."""
        start = self.pieces[0].span.start if self.pieces else 0
        if all(piece.span.start - start == piece.offset - self.offset for piece in self.pieces):
            return Span(start, self.size_bytes)
        return None

    def ranges(self) -> RangeSet:
        """Return the ranges of the memory that the region covers."""
        ranges = RangeSet()
        for _, span in self.pieces:
            ranges.add(span)
        return ranges

    def require_covers(self, offset: int, size_bytes: int, what: str) -> None:
        """Refuse a range that is not inside the region. `offset` counts from the region's start."""
        require_within(self.buffer, offset, size_bytes, what, room=self)

    def shared_bytes(self, other: "Region") -> int:
        """Count the bytes that two regions have in common. Both must be of 1-D buffers."""
        if self.memory is not other.memory or not (self.pieces and other.pieces):
            return 0
        ours, theirs = self.pieces[0].span, other.pieces[0].span
        return max(0, min(ours.end, theirs.end) - max(ours.start, theirs.start))

    def check(self, core: Core, agent: Agent, use: Use) -> None:
        """Ask the memory's hazards about an access, and raise or record what they find."""
        if not self.memory.hazards:
            return
        access = Access(self.buffer, self.pieces, agent, use)
        for hazard in self.memory.hazards:
            for violation in hazard.inspect(access):
                core.raise_or_record(violation)

    def note(self, agent: Agent, use: Use) -> None:
        """Tell the memory's hazards that an access is happening."""
        if not self.memory.hazards:
            return
        access = Access(self.buffer, self.pieces, agent, use)
        for hazard in self.memory.hazards:
            hazard.note(access)

    def views(self, agent: Agent) -> list[Bytes]:
        """Return a view of each of the region's pieces, with no check of hazards."""
        whole = self.memory.seen_by(agent)
        return [whole[span.start : span.end] for _, span in self.pieces]

    def read(self, core: Core, agent: Agent) -> Bytes:
        """Check a read, and return the bytes: a view if they are contiguous, or else a copy."""
        self.check(core, agent, Use.READ)
        self.note(agent, Use.READ)
        if not (self.memory.touched and self.pieces):
            return np.zeros(self.size_bytes, np.uint8)
        views = [self.memory.load(agent, span) for _, span in self.pieces]
        return views[0] if len(views) == 1 else np.concatenate(views)

    def write(self, core: Core, agent: Agent, data: Bytes) -> None:
        """Check a write, and store `data`, which may overlap the region."""
        self.check(core, agent, Use.WRITE)
        views = self.views(agent)
        self.note(agent, Use.WRITE)
        if len(views) > 1 and np.may_share_memory(data, self.memory.seen_by(agent)):
            data = data.copy()
        for (offset, span), view in zip(self.pieces, views, strict=True):
            view[:] = data[offset - self.offset :][: span.size]

    def clean_cache(self) -> None:
        """Let the DSP see what the CPU wrote here. On a coherent chip this does nothing."""
        if (cpu_cache := self.memory.cpu_cache) and self.memory.has_pages:
            for _, span in self.pieces:
                cpu_cache.clean(span)

    def invalidate_cache(self) -> None:
        """Let the CPU see what the DSP wrote here. On a coherent chip this does nothing."""
        if cpu_cache := self.memory.cpu_cache:
            for _, span in self.pieces:
                cpu_cache.invalidate(span)

    def do_cache_work(self) -> None:
        """Let both sides see the newest bytes."""
        self.clean_cache()
        self.invalidate_cache()


class Tensor(Region):
    """A region with a type and a shape, densely packed."""

    def __init__(
        self,
        buffer: Buffer,
        offset: int,
        dtype: DTypeName,
        shape: tuple[int, ...],
        case: Case | None = None,
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        size_bytes = tensor_bytes(dtype, shape)
        # Formatting the type is the slowest step here, so do it only for an error's message.
        fits = 0 <= offset <= buffer.size_bytes - size_bytes
        super().__init__(buffer, offset, size_bytes, "" if fits else self.type, case)

    @property
    def type(self) -> str:
        return tensor_type(self.dtype, self.shape)

    @classmethod
    def named_by(cls, core: Core, ref: TensorRef) -> Self:
        """Return the tensor that a request refers to, if the caller may use its buffer."""
        return cls(core.objects.use(Buffer, ref.buffer), ref.offset, ref.dtype, ref.shape)

    def __str__(self) -> str:
        return f"{self.type} at offset {self.offset} of {self.buffer}"

    def reshaped(self, shape: tuple[int, ...]) -> "Tensor":
        """Return a tensor of another shape that starts at the same offset."""
        return self if shape == self.shape else Tensor(self.buffer, self.offset, self.dtype, shape)

    def require_aligned(self) -> None:
        """Refuse a tensor whose offset is not a multiple of its element size."""
        element_bytes = ELEMENT_BYTES[self.dtype]
        if excess := self.offset % element_bytes:
            aligned = self.offset - excess + element_bytes
            raise Violation(
                catalogue.MISALIGNED,
                f"{self} is misaligned: {self.offset} is not a multiple of the element size, "
                f"{element_bytes} bytes.",
                self.buffer,
                hint=f"Pad what comes before it, so that it starts at offset {aligned}.",
                offset=self.offset,
                element_bytes=element_bytes,
                aligned_offset=aligned,
            )

    def array(self, agent: Agent) -> NDArray[Any]:
        """Return a view of the pages, with no check of hazards. The tensor must be contiguous."""
        span = self.contiguous_span()
        assert span is not None
        return np.ndarray(self.shape, self.dtype, self.memory.seen_by(agent), span.start)

    def info(self) -> TensorInfo:
        return TensorInfo(
            buffer=self.buffer.id, offset=self.offset, dtype=self.dtype, shape=self.shape
        )
