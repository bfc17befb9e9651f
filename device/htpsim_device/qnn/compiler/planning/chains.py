"""Group operations into chains that run tile by tile, so that what passes between them stays small.

A chain sweeps along one axis. Each tile goes through all of the chain's operations before the next
one starts, so a tensor that only the chain reads never exists whole. VTCM holds the chain's
weights, and the rows that a later tile will read again. This is the usual fusion of layers
(Alwani et al., "Fused-Layer CNN Accelerators", 2016). Qualcomm's own method is not public.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from htpsim_device.qnn.compiler.network import Network, Operand, Operation, Wiring
from htpsim_device.qnn.compiler.planning.sweeps import Sweep


class Chain(NamedTuple):
    """Operations that run together. Only the last one's outputs exist whole."""

    operations: Sequence[Operation]
    kept_bytes: int = 0  # What stays in VTCM from one tile to the next.


class ChainLimits(NamedTuple):
    min_tensor_bytes: int  # A smaller tensor is left whole, which ends a chain.
    max_kept_bytes: int


class _Demand(NamedTuple):
    """The part of a tensor that a chain still needs, at any moment of its sweep.

    `start` and `end` are shares of the tensor's length, measured from the position of the tile
    that the chain's last operation is making.
    """

    axis: int | None  # None if the chain needs all of the tensor at once.
    start: float = 0.0
    end: float = 0.0


@dataclass(slots=True)
class _Direction:
    """One axis along which a chain could sweep, and what the chain would then need."""

    demands: dict[Operand, _Demand] = field(default_factory=dict)
    kept_bytes: int = 0

    def add(self, op: Operation, sweep: Sweep, lead: float, kept_bytes: int) -> None:
        """Add an operation whose output must be `lead` ahead of the chain's last one."""
        self.kept_bytes = kept_bytes
        for operand in op.activations:
            sliced = sweep.inputs.get(operand)
            new = _Demand(sliced.axis, lead, lead + sliced.overlap) if sliced else _Demand(None)
            old = self.demands.get(operand, new)
            axis = old.axis if old.axis == new.axis else None
            self.demands[operand] = _Demand(axis, min(old.start, new.start), max(old.end, new.end))


class _GrowingChain:
    """A chain that grows from its last operation towards the inputs."""

    def __init__(self, last: Operation, sweeps: Sequence[Sweep]) -> None:
        self._operations = [last]
        self._directions = [_Direction() for _ in sweeps]
        for direction, sweep in zip(self._directions, sweeps, strict=True):
            direction.add(last, sweep, 0.0, _reused_weights_bytes(last, sweep))

    def try_adding(self, op: Operation, sweeps: Sequence[Sweep], max_kept_bytes: int) -> bool:
        """Add `op` if the chain can still sweep along some axis, and tell whether it was added.

        The chain must keep no more than `max_kept_bytes`. Axes that do not suit `op` are then
        dropped.
        """
        by_axis = {sweep.output_axis: sweep for sweep in sweeps if sweep.output_axis is not None}
        suitable = []
        for direction in self._directions:
            demands = {out: direction.demands[out] for out in op.outputs}
            axis, *other_axes = {demand.axis for demand in demands.values()}
            if other_axes or axis not in by_axis:
                continue
            kept_bytes = direction.kept_bytes + _reused_weights_bytes(op, by_axis[axis])
            for out, demand in demands.items():
                kept_bytes += round(out.htp_bytes * min(1.0, demand.end - demand.start))
            if kept_bytes <= max_kept_bytes:
                lead = max(demand.end for demand in demands.values())
                direction.add(op, by_axis[axis], lead, kept_bytes)
                suitable.append(direction)
        if suitable:
            self._operations.append(op)
            self._directions = suitable
        return bool(suitable)

    def finish(self) -> Chain:
        if len(self._operations) == 1:
            return Chain(self._operations)
        return Chain(self._operations[::-1], min(each.kept_bytes for each in self._directions))


def _reused_weights_bytes(op: Operation, sweep: Sweep) -> int:
    """Return the size of the weights that every tile reads."""
    return sum(weight.htp_bytes for weight in op.weights if weight not in sweep.inputs)


def chains_of(
    part: Network, sweeps: Mapping[Operation, Sequence[Sweep]], limits: ChainLimits
) -> list[Chain]:
    """Put every operation into one chain, and return the chains in running order.

    One pass goes from the outputs back. An operation joins a chain if that chain alone reads its
    outputs; otherwise it becomes the end of a new chain.
    """
    wiring = Wiring(part)
    chain_of: dict[Operation, _GrowingChain] = {}
    chains = []
    for op in reversed(part.operations):
        readers = {chain_of[reader] for out in op.outputs for reader in wiring.readers[out]}
        may_join = (
            len(readers) == 1
            and all(wiring.readers[out] and out not in wiring.results for out in op.outputs)
            and sum(out.htp_bytes for out in op.outputs) >= limits.min_tensor_bytes
        )
        chain = readers.pop() if may_join else None
        if chain is None or not chain.try_adding(op, sweeps[op], limits.max_kept_bytes):
            chains.append(chain := _GrowingChain(op, sweeps[op]))
        chain_of[op] = chain
    return [chain.finish() for chain in reversed(chains)]
