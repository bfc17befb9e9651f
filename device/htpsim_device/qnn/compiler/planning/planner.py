"""Where a partition's tensors lie while it runs. Qualcomm's own method is not public.

A tensor stays in VTCM from its making to its last use, or else is spilled to DDR for all that
time. Whatever is in DDR (weights, the partition's inputs and outputs, spills) passes through
tile buffers. Bytes are counted, not placed, so nothing fragments.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from htpsim_device.qnn.compiler.network import RESHAPES, Network, Operand, Operation

NEVER_TILED = frozenset({"InstanceNormalization"})  # pytorch/executorch#1430
_TILE_SHARE = 8  # Assumed: the tile buffers take at most an eighth of VTCM.


@dataclass(eq=False, slots=True)
class _Block:
    """Memory that a tensor shares with its views."""

    tensor: Operand
    first_step: int
    last_step: int
    external: bool  # It belongs to the partition's caller.
    spilled: bool = False
    part_of: "_Block | None" = None  # The Concat that it is written into.

    def whole(self) -> "_Block":
        block = self
        while block.part_of is not None:
            block.part_of = block.part_of.part_of or block.part_of  # Keeps the chains short.
            block = block.part_of
        return block


class _Step(NamedTuple):
    spare_bytes: int  # Beside the room that its operation works in.
    in_that_room: dict[Operand, _Block]

    @property
    def room_bytes(self) -> int:
        """For all the blocks that stay in VTCM."""
        held = self.in_that_room.items()
        staying = (operand for operand, block in held if not (block.external or block.spilled))
        return max(0, self.spare_bytes + sum(operand.htp_bytes for operand in staying))


@dataclass
class VtcmLayout:
    vtcm_peak_bytes: int = 0
    spill_fill_bytes: int = 0
    spills: list[Operand] = field(default_factory=list)
    views: set[Operation] = field(default_factory=set)  # They are never executed.
    in_ddr: set[Operand] = field(default_factory=set)


def untiled_bytes(op: Operation) -> int:
    """What must be in VTCM at once for it to run; 0 for one that is cut into tiles."""
    whole = {*op.inputs, *op.outputs} if op.type in NEVER_TILED else ()
    return sum(operand.htp_bytes for operand in whole)


def laid_out(part: Network, vtcm_bytes: int) -> VtcmLayout:
    layout = VtcmLayout()
    block_of = _blocks(part, layout.views)
    own = [block for block in dict.fromkeys(block_of.values()) if not block.external]
    tile_bytes = vtcm_bytes // _TILE_SHARE
    steps = [
        _Step(
            vtcm_bytes - untiled_bytes(op), {x: block_of[x] for x in (*op.activations, *op.outputs)}
        )
        if op.type in NEVER_TILED
        else _Step(vtcm_bytes - tile_bytes, {})
        for op in part.operations
    ]
    _spill(own, steps)

    spilled = [block for block in own if block.spilled]
    layout.spills = [block.tensor for block in spilled]
    layout.in_ddr = {each for each, block in block_of.items() if block.external or block.spilled}
    layout.spill_fill_bytes = max(_bytes_by_step(spilled, len(steps)))
    resident = _bytes_by_step((block for block in own if not block.spilled), len(steps))
    for op, resident_bytes in zip(part.operations, resident, strict=True):
        streamed = () if op in layout.views else {*op.inputs, *op.outputs}
        streamed_bytes = sum(x.htp_bytes for x in streamed if x.constant or x in layout.in_ddr)
        working_bytes = (
            streamed_bytes if op.type in NEVER_TILED else min(streamed_bytes, tile_bytes)
        )
        layout.vtcm_peak_bytes = max(layout.vtcm_peak_bytes, resident_bytes + working_bytes)
    return layout


def _blocks(part: Network, views: set[Operation]) -> dict[Operand, _Block]:
    """Each activation's memory. The operations that need none of their own join `views`."""
    block_of = {operand: _Block(operand, 0, 0, external=True) for operand in part.inputs}
    for step, op in enumerate(part.operations):
        sources = [block_of[operand].whole() for operand in op.activations]
        for block in sources:
            block.last_step = step
        if sources and (op.type in RESHAPES or (op.type == "Split" and _is_contiguous(op))):
            views.add(op)
            block_of.update(dict.fromkeys(op.outputs, sources[0]))
            continue
        block_of.update((out, _Block(out, step, step, external=False)) for out in op.outputs)
        if op.type == "Concat" and _joins_in_place(op, sources):
            views.add(op)
            joined = block_of[op.outputs[0]]
            joined.first_step = min(block.first_step for block in sources)
            for block in sources:
                block.part_of = joined
    for operand in part.outputs:
        block_of[operand].whole().external = True
    return {operand: block.whole() for operand, block in block_of.items()}


def _is_contiguous(op: Operation) -> bool:
    """Whether a Concat's or a Split's pieces are unbroken runs, as OpenVINO's CPU plugin asks."""
    shape = op.outputs[0].shape
    is_static = not any(operand.dynamic for operand in (*op.inputs, *op.outputs))
    return shape is not None and is_static and math.prod(shape[: op.attribute("axis", 0)]) == 1


def _joins_in_place(op: Operation, sources: list[_Block]) -> bool:
    return (
        _is_contiguous(op)
        and len(set(sources)) == len(op.inputs) > 0
        and all(
            not block.external and block.tensor.elements == operand.elements > 0
            for operand, block in zip(op.inputs, sources, strict=True)
        )
    )


def _spill(blocks: Iterable[_Block], steps: list[_Step]) -> None:
    """Linear scan: where room is short, the block that is needed furthest ahead gives way."""
    starting, ending = defaultdict(list), defaultdict(list)
    for order, block in enumerate(blocks):
        starting[block.first_step].append((order, block))
        ending[block.last_step].append(block)
    candidates: list[tuple[int, int, _Block]] = []
    resident_bytes = 0
    for index, step in enumerate(steps):
        for order, block in starting[index]:
            if block.tensor.htp_bytes > step.room_bytes:
                block.spilled = True
            elif block.tensor.htp_bytes:
                resident_bytes += block.tensor.htp_bytes
                heapq.heappush(candidates, (-block.last_step, order, block))
        while resident_bytes > step.room_bytes:
            *_, block = heapq.heappop(candidates)
            block.spilled = True
            resident_bytes -= block.tensor.htp_bytes
        resident_bytes -= sum(each.tensor.htp_bytes for each in ending[index] if not each.spilled)


def _bytes_by_step(blocks: Iterable[_Block], steps: int) -> list[int]:
    changes = [0] * (steps + 1)
    for block in blocks:
        changes[block.first_step] += block.tensor.htp_bytes
        changes[block.last_step + 1] -= block.tensor.htp_bytes
    return list(accumulate(changes[:steps]))
