"""The two ways of placing buffers in a reservation. A pool hands out offsets and nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import plural
from htpsim_device.memory.ranges import RangeAllocator, Span, round_up

GRANULE_BYTES = 128  # One HVX vector.
CROUTON_BYTES = 2048


class AllocationRequest(NamedTuple):
    """A buffer that is asked for. A flat one has no `blocks`."""

    block_bytes: int
    blocks: int | None = None
    align_bytes: int | None = None
    scattered: bool = False

    @property
    def size_bytes(self) -> int:
        return self.block_bytes * (self.blocks or 1)


class BlockRequirement(NamedTuple):
    """What a pool makes of a wish: so many `ranges` of `size_bytes`."""

    ranges: int
    size_bytes: int
    stride_bytes: int

    @property
    def total_bytes(self) -> int:
        return self.ranges * self.size_bytes


class Placement(NamedTuple):
    taken: list[Span]
    starts: Sequence[int]  # Of each block.


class Pool(ABC):
    def __init__(self, whole: Span) -> None:
        self.ranges = RangeAllocator(whole)

    @abstractmethod
    def requirement(self, request: AllocationRequest) -> BlockRequirement: ...

    @abstractmethod
    def _choose(self, size_bytes: int, request: AllocationRequest) -> int | None: ...

    def why_unplaced(self, requirement: BlockRequirement) -> str:
        """Of a need for which enough bytes are free."""
        return "no gap holds it at its alignment"

    def place(self, request: AllocationRequest) -> Placement | None:
        """All of it, or nothing."""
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
    """The smallest gap that fits, in granules of one vector."""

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
    """As apache/tvm's hexagon_vtcm_pool.cc and hexagon_buffer.cc behave, quirks included."""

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
        top = self.ranges.highest_gap
        assert top is not None
        return (
            f"TVM puts a size that is no multiple of {CROUTON_BYTES} only in its highest gap, "
            f"which has {plural(top.size, 'byte')}"
        )
