"""A network cut into the parts that HTP and the CPU run in turn."""

from collections.abc import Container
from dataclasses import dataclass

from htpsim_device.qnn.compiler.network import Network, Operand, Operation


@dataclass(frozen=True)
class Partitioning:
    parts: list[Network]  # HTP's, in running order.
    crossing: list[Operand]  # All that enters or leaves the CPU's share.


def partitioned(network: Network, on_cpu: Container[Operation]) -> Partitioning:
    """As few turns as the dependencies allow: even ones are HTP's, and odd ones the CPU's."""
    made_in: dict[Operand, int] = {}
    turns: dict[int, list[Operation]] = {}
    for op in network.operations:
        earliest = max((made_in.get(operand, -1) for operand in op.inputs), default=-1)
        turn = earliest + (earliest % 2 != (op in on_cpu))
        turns.setdefault(turn, []).append(op)
        made_in.update(dict.fromkeys(op.outputs, turn))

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
