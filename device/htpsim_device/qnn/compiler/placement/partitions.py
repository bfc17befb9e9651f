"""Cut a network into the parts that HTP and the CPU run in turn."""

from collections.abc import Container
from dataclasses import dataclass

from htpsim_device.qnn.compiler.network import Network, Operand, Operation


@dataclass(frozen=True)
class Partitioning:
    """HTP's parts in running order, and the tensors that enter or leave the CPU's parts."""

    parts: list[Network]
    crossing: list[Operand]


def turns_of(network: Network, on_cpu: Container[Operation]) -> dict[int, list[Operation]]:
    """Group the operations into turns, by number: even turns run on HTP, and odd on the CPU.

    Each operation goes in the earliest turn that its inputs allow.
    """
    made_in: dict[Operand, int] = {}
    turns: dict[int, list[Operation]] = {}
    for op in network.operations:
        earliest = max((made_in.get(operand, -1) for operand in op.inputs), default=-1)
        turn = earliest + (earliest % 2 != (op in on_cpu))
        turns.setdefault(turn, []).append(op)
        made_in.update(dict.fromkeys(op.outputs, turn))
    return turns


def partitioned(network: Network, on_cpu: Container[Operation]) -> Partitioning:
    """Cut the network into as few partitions as its dependencies allow."""
    turns = turns_of(network, on_cpu)
    made_in = {out: turn for turn, ops in turns.items() for op in ops for out in op.outputs}
    exported = dict.fromkeys(out for out in network.outputs if out in made_in)
    crossing = dict.fromkeys(out for out in exported if made_in[out] % 2)
    imports: dict[int, dict[Operand, None]] = {turn: {} for turn in turns}
    for turn, operations in turns.items():
        for operand in (each for op in operations for each in op.activations):
            if made_in.get(operand) != turn:
                imports[turn][operand] = exported[operand] = None
                if made_in.get(operand, 0) % 2 != turn % 2:
                    crossing[operand] = None
    parts = [
        Network(list(imports[turn]), [o for op in ops for o in op.outputs if o in exported], ops)
        for turn, ops in sorted(turns.items())
        if turn % 2 == 0
    ]
    return Partitioning(parts, list(crossing))
