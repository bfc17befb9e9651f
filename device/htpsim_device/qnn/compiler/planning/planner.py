"""Estimate where a partition's tensors are while it runs. Qualcomm's own method is not public.

A tensor stays in VTCM from the step that makes it to the last step that reads it, or else it is
spilled to DDR for all that time. Whatever is in DDR (weights, the partition's inputs and outputs,
and spills) passes through tile buffers in VTCM. Bytes are counted, not placed, so nothing
fragments. docs/estimates.md has the method, and docs/figures.md its measured error.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from htpsim_device.qnn.compiler.network import RESHAPES, Network, Operand, Operation
from htpsim_device.qnn.compiler.planning.chains import Chain, ChainLimits, chains_of
from htpsim_device.qnn.compiler.planning.sweeps import sweeps_of

_TILE_BUFFER_DIVISOR = 8  # Assumed: the tile buffers take at most an eighth of VTCM.


@dataclass
class VtcmLayout:
    """Where one partition's tensors are, and how much memory that takes."""

    vtcm_peak_bytes: int = 0
    spill_fill_bytes: int = 0
    spills: list[Operand] = field(default_factory=list)
    views: set[Operation] = field(default_factory=set)  # These move no data, so take no time.
    in_ddr: set[Operand] = field(default_factory=set)


@dataclass(eq=False, slots=True)
class _TensorBlock:
    """The memory of one whole tensor, which the tensor's views share."""

    tensor: Operand
    first_step: int
    last_step: int
    external: bool = False  # The partition's caller owns it.
    spilled: bool = False
    part_of: "_TensorBlock | None" = None  # The Concat output that it is written straight into.

    def outermost(self) -> "_TensorBlock":
        """Return the block that holds this one after every Concat, which may be itself."""
        block = self
        while block.part_of is not None:
            block.part_of = block.part_of.part_of or block.part_of  # Shortens later searches.
            block = block.part_of
        return block


def laid_out(part: Network, vtcm_bytes: int) -> VtcmLayout:
    """Return the layout that spills least, out of three that tile more and more.

    A chain's weights and kept rows take room from whole tensors, so more tiling is not always
    better.
    """
    best = _layout(part, [Chain([op]) for op in part.operations], vtcm_bytes)
    if not best.spills:
        return best
    sweeps = {op: sweeps_of(op) for op in part.operations}
    tile_bytes = vtcm_bytes // _TILE_BUFFER_DIVISOR
    for limits in (
        ChainLimits(min_tensor_bytes=tile_bytes, max_kept_bytes=vtcm_bytes // 2),
        ChainLimits(min_tensor_bytes=0, max_kept_bytes=vtcm_bytes - tile_bytes),
    ):
        layout = _layout(part, chains_of(part, sweeps, limits), vtcm_bytes)
        best = min(best, layout, key=lambda each: each.spill_fill_bytes)
        if not best.spills:
            break
    return best


def _layout(part: Network, steps: Sequence[Chain], vtcm_bytes: int) -> VtcmLayout:
    """Lay out a partition that runs as these chains, one chain to a step."""
    tile_bytes = vtcm_bytes // _TILE_BUFFER_DIVISOR
    block_of, views = _assign_blocks(part, steps)
    own = [block for block in dict.fromkeys(block_of.values()) if not block.external]
    _choose_spills(own, [vtcm_bytes - tile_bytes - step.kept_bytes for step in steps])

    spilled = [block for block in own if block.spilled]
    resident = {x for x, block in block_of.items() if not (block.external or block.spilled)}
    resident_bytes = _bytes_by_step((block for block in own if not block.spilled), len(steps))

    def working_bytes(step: Chain) -> int:
        used = {x for op in step.operations if op not in views for x in (*op.inputs, *op.outputs)}
        streamed_bytes = sum(operand.htp_bytes for operand in used - resident)
        return min(streamed_bytes, step.kept_bytes + tile_bytes)

    return VtcmLayout(
        vtcm_peak_bytes=max(map(sum, zip(resident_bytes, map(working_bytes, steps), strict=True))),
        spill_fill_bytes=max(_bytes_by_step(spilled, len(steps))),
        spills=[block.tensor for block in spilled],
        views=views,
        in_ddr=block_of.keys() - resident,
    )


def _assign_blocks(
    part: Network, steps: Sequence[Chain]
) -> tuple[dict[Operand, _TensorBlock], set[Operation]]:
    """Return the memory of each whole activation, and the operations that are only views.

    A tensor inside a chain exists only as tiles, and so has no block.
    """
    block_of = {operand: _TensorBlock(operand, 0, 0, external=True) for operand in part.inputs}
    views = set()
    for step, chain in enumerate(steps):
        for op in chain.operations:
            sources = [block_of[x].outermost() for x in op.activations if x in block_of]
            for block in sources:
                block.last_step = step
            if op.activations and _is_view_of_its_input(op):
                views.add(op)
                if op.activations[0] in block_of:
                    block_of.update(dict.fromkeys(op.outputs, sources[0]))
                    continue
            if op is not chain.operations[-1]:
                continue
            block_of.update((out, _TensorBlock(out, step, step)) for out in op.outputs)
            if op.type == "Concat" and _joins_in_place(op, sources):
                views.add(op)
                joined = block_of[op.outputs[0]]
                joined.first_step = min(block.first_step for block in sources)
                for block in sources:
                    block.part_of = joined
    for operand in part.outputs:
        block_of[operand].outermost().external = True
    return {operand: block.outermost() for operand, block in block_of.items()}, views


def _is_view_of_its_input(op: Operation) -> bool:
    return op.type in RESHAPES or (op.type == "Split" and _has_contiguous_pieces(op))


def _has_contiguous_pieces(op: Operation) -> bool:
    """Return whether each piece of a Concat or a Split is one unbroken run of the whole tensor."""
    shape = op.outputs[0].shape
    is_static = not any(operand.dynamic for operand in (*op.inputs, *op.outputs))
    return shape is not None and is_static and math.prod(shape[: op.attribute("axis", 0)]) == 1


def _joins_in_place(op: Operation, sources: list[_TensorBlock]) -> bool:
    """Return whether a Concat's inputs can be written straight into its output.

    The conditions are those of OpenVINO's CPU plugin, as HTP's are not public.
    """
    return (
        _has_contiguous_pieces(op)
        and len(set(sources)) == len(op.inputs) > 0
        and all(
            not block.external and block.tensor.elements == operand.elements > 0
            for operand, block in zip(op.inputs, sources, strict=True)
        )
    )


def _choose_spills(blocks: Iterable[_TensorBlock], room_bytes_by_step: Sequence[int]) -> None:
    """Mark blocks as spilled until the rest fit at every step.

    This is linear-scan register allocation: the block whose last use is furthest away goes first.
    """
    starting, ending = defaultdict(list), defaultdict(list)
    for order, block in enumerate(blocks):
        starting[block.first_step].append((order, block))
        ending[block.last_step].append(block)
    candidates: list[tuple[int, int, _TensorBlock]] = []
    resident_bytes = 0
    for step, room_bytes in enumerate(room_bytes_by_step):
        for order, block in starting[step]:
            if block.tensor.htp_bytes > room_bytes:
                block.spilled = True
            elif block.tensor.htp_bytes:
                resident_bytes += block.tensor.htp_bytes
                heapq.heappush(candidates, (-block.last_step, order, block))
        while resident_bytes > room_bytes:
            *_, block = heapq.heappop(candidates)
            block.spilled = True
            resident_bytes -= block.tensor.htp_bytes
        resident_bytes -= sum(each.tensor.htp_bytes for each in ending[step] if not each.spilled)


def _bytes_by_step(blocks: Iterable[_TensorBlock], steps: int) -> list[int]:
    """Return the total size of the blocks that are alive at each step."""
    changes = [0] * (steps + 1)
    for block in blocks:
        changes[block.first_step] += block.tensor.htp_bytes
        changes[block.last_step + 1] -= block.tensor.htp_bytes
    return list(accumulate(changes[:steps]))
