"""The two allocators that place buffers in a reservation. They deal only in offsets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import plural
from htpsim_device.memory.ranges import RangeAllocator, Span, round_up

GRANULE_BYTES = 128  # One HVX vector.
CROUTON_BYTES = 2048


class AllocationRequest(NamedTuple):
    """The size and layout of a buffer to allocate. For a 1-D buffer, `blocks` is None."""

    block_bytes: int
    blocks: int | None = None
    align_bytes: int | None = None
    scattered: bool = False

    @property
    def size_bytes(self) -> int:
        return self.block_bytes * (self.blocks or 1)


class BlockRequirement(NamedTuple):
    """The room that a request takes after rounding: `ranges` separate ranges of `size_bytes`."""

    ranges: int
    size_bytes: int
    stride_bytes: int

    @property
    def total_bytes(self) -> int:
        return self.ranges * self.size_bytes


class Placement(NamedTuple):
    """Where a buffer was put: the ranges that it took, and where each of its blocks starts."""

    taken: list[Span]
    starts: Sequence[int]


class Pool(ABC):
    """Places buffers in one range of VTCM. A subclass chooses the rounding and the gap."""

    def __init__(self, whole: Span) -> None:
        self.ranges = RangeAllocator(whole)

    @abstractmethod
    def requirement(self, request: AllocationRequest) -> BlockRequirement:
        """Round a request up to what this pool would take for it."""

    @abstractmethod
    def _choose(self, size_bytes: int, request: AllocationRequest) -> int | None:
        """Return where one range should start, or None if there is no place for it."""

    def padding_in(self, gap: Span, request: AllocationRequest) -> int:
        """Count the bytes at the start of a gap that are skipped so that a buffer is aligned."""
        return 0

    def lost_to_alignment(self, request: AllocationRequest) -> int:
        """Count the free bytes that alignment skips, in gaps and between a request's blocks."""
        requirement = self.requirement(request)
        after_each_block = -requirement.size_bytes % (request.align_bytes or 1)
        in_gaps = sum(self.padding_in(gap, request) for gap in self.ranges.gaps())
        return in_gaps + (requirement.ranges - 1) * after_each_block

    def why_unplaced(self, requirement: BlockRequirement) -> str:
        """Say why a request fails although enough bytes are free."""
        return f"enough is free, but in {plural(len(self.ranges.gaps()), 'gap')}"

    def place(self, request: AllocationRequest) -> Placement | None:
        """Take the room for a whole buffer. If it does not fit, take nothing and return None."""
        requirement = self.requirement(request)
        taken: list[Span] = []
        while len(taken) < requirement.ranges:
            start = self._choose(requirement.size_bytes, request)
            if start is None:
                self.free(taken)
                return None
            taken.append(self.ranges.take(Span(start, requirement.size_bytes)))
        if request.scattered:
            return Placement(taken, [span.start for span in taken])
        first, stride_bytes = taken[0].start, requirement.stride_bytes
        end = first + stride_bytes * (request.blocks or 1)
        return Placement(taken, range(first, end, stride_bytes))

    def free(self, taken: Sequence[Span]) -> None:
        for span in taken:
            self.ranges.give_back(span)


class BestFitPool(Pool):
    """Puts each buffer in the smallest gap that holds it. Sizes round up to whole HVX vectors."""

    def __init__(self, whole: Span) -> None:
        super().__init__(whole)
        self._alignments: dict[int, int] = {}  # Of each range in use, by its start.

    def place(self, request: AllocationRequest) -> Placement | None:
        placement = super().place(request)
        for span in placement.taken if placement else ():
            self._alignments[span.start] = request.align_bytes or 1
        return placement

    def free(self, taken: Sequence[Span]) -> None:
        super().free(taken)
        for span in taken:
            self._alignments.pop(span.start, None)

    def padding_in(self, gap: Span, request: AllocationRequest) -> int:
        # Either this request or the buffer after the gap may be the one that needs the padding.
        align_bytes = max(request.align_bytes or 1, self._alignments.get(gap.end, 1))
        return min(gap.size, -gap.start % align_bytes)

    def requirement(self, request: AllocationRequest) -> BlockRequirement:
        if request.scattered or request.blocks is None:
            size_bytes = round_up(request.block_bytes, GRANULE_BYTES)
            return BlockRequirement(request.blocks or 1, size_bytes, size_bytes)
        stride_bytes = round_up(request.block_bytes, request.align_bytes or GRANULE_BYTES)
        return BlockRequirement(
            1, round_up(stride_bytes * request.blocks, GRANULE_BYTES), stride_bytes
        )

    def _choose(self, size_bytes: int, request: AllocationRequest) -> int | None:
        return self.ranges.best_fit(size_bytes, request.align_bytes or 1)


class TvmPool(Pool):
    """Behaves as apache/tvm's hexagon_vtcm_pool.cc and hexagon_buffer.cc do, quirks included."""

    def requirement(self, request: AllocationRequest) -> BlockRequirement:
        align_bytes = request.align_bytes or (CROUTON_BYTES if request.blocks else None)
        if request.scattered:
            raise InvalidRequest("TVM's pool cannot scatter a buffer; use the pool 'best-fit'")
        if align_bytes and align_bytes > GRANULE_BYTES and align_bytes != CROUTON_BYTES:
            raise InvalidRequest(f"TVM aligns to at most 128, or to 2048 (got {align_bytes})")
        stride_bytes = round_up(request.block_bytes, align_bytes or 1)
        size_bytes = stride_bytes * (request.blocks or 1)
        if align_bytes:
            size_bytes = round_up(size_bytes, GRANULE_BYTES)
        if size_bytes < GRANULE_BYTES and self.ranges.free_size:
            raise InvalidRequest(
                f"TVM's pool refuses {plural(size_bytes, 'byte')}: the least is {GRANULE_BYTES}"
            )
        return BlockRequirement(1, size_bytes, stride_bytes)

    def _choose(self, size_bytes: int, request: AllocationRequest) -> int | None:
        if size_bytes % CROUTON_BYTES == 0:
            return self.ranges.best_fit(size_bytes)
        top = self.ranges.highest_gap
        return top.end - size_bytes if top and top.size >= size_bytes else None

    def why_unplaced(self, requirement: BlockRequirement) -> str:
        if requirement.size_bytes > self.ranges.largest_gap:
            return super().why_unplaced(requirement)
        top = self.ranges.highest_gap
        assert top is not None
        return (
            f"TVM puts a size that is not a multiple of {CROUTON_BYTES} only in its highest gap, "
            f"which has {plural(top.size, 'byte')}"
        )
