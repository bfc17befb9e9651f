"""Fold a *tail* (a scaling, a bias or a clamp) into the operation whose result it reads."""

from collections.abc import Callable, Container
from dataclasses import replace

from htpsim_device.qnn.compiler.network import DEQUANTIZE, Network, Operation, Wiring

_SCALINGS = ("Add", "BatchNormalization", "Div", "Mul", "Sub")
_SCALED = frozenset(
    {"BatchNormalization", "Conv", "ConvTranspose", "Gemm", "LayerNormalization", "MatMul"}
)
_CLAMPS = ("Clip", "Relu")
_CLAMPED = _SCALED | {"Add", "Sum"}


def with_weights_folded(network: Network) -> Network:
    """Merge constant scales and biases into the Conv or MatMul before, as ONNX Runtime does."""
    dequantized = {op.outputs[0] for op in network.operations if op.type == DEQUANTIZE}

    def absorbs(op: Operation, tail: Operation) -> bool:
        weight, result = op.input_at.get(1), op.outputs[0]
        if not (weight and weight.constant and result.is_float and result.rank > 1):
            return False
        if not dequantized.isdisjoint(tail.weights) or not tail.weights:
            return False
        if op.type == "MatMul":
            is_bias = tail.type == "Add" and tail.weights[0].shape == (result.shape or ())[-1:]
            return is_bias and weight.rank == 2 and not result.dynamic
        if op.type != "Conv" or weight in dequantized:
            return False
        per_channel = (*(weight.shape or ())[:1], *[1] * (weight.rank - 2))
        return tail.type == "BatchNormalization" or (
            tail.type in ("Add", "Mul")
            and tail.weights[0].shape in (per_channel, (1, *per_channel))
        )

    return _absorbing(network, ("Conv", "MatMul"), absorbs)


def with_tails_folded(network: Network, on_cpu: Container[Operation]) -> Network:
    """Merge each scaling, bias and clamp on HTP into the operation before it.

    HTP is assumed to apply them as a result leaves the unit that makes it. This guess affects the
    estimates of memory and time, and never placement or rounding.
    """

    def absorbs(op: Operation, tail: Operation) -> bool:
        hosts = _SCALED if tail.type in _SCALINGS else _CLAMPED
        return op.type in hosts and op not in on_cpu and tail not in on_cpu

    return _absorbing(network, _CLAMPED, absorbs)


def _absorbing(
    network: Network, hosts: Container[str], absorbs: Callable[[Operation, Operation], bool]
) -> Network:
    """Merge each operation whose type is in `hosts` with the run of tails that it `absorbs`."""
    if not any(op.type in hosts for op in network.operations):
        return network
    wiring = Wiring(network)
    absorbed: set[Operation] = set()
    merged: dict[Operation, Operation] = {}
    for op in network.operations:
        if op.type not in hosts or op in absorbed:
            continue
        run = [op]
        while (tail := _tail_of(run[-1], wiring)) and absorbs(op, tail):
            run.append(tail)
        if tails := run[1:]:
            absorbed.update(tails)
            # It takes the last tail's place, which leaves the rest of the run unread.
            merged[tails[-1]] = replace(
                op,
                nodes=[node for each in run for node in each.nodes],
                inputs=[*op.inputs, *(weight for each in tails for weight in each.weights)],
                outputs=tails[-1].outputs,
            )
    if not merged:
        return network
    return network.with_operations(merged.get(op, op) for op in network.operations)


def _tail_of(op: Operation, wiring: Wiring) -> Operation | None:
    """Return the one reader of `op`'s result, if it is a tail that keeps the result's shape."""
    reader = wiring.only_reader(op.outputs[0], *_SCALINGS, *_CLAMPS)
    if reader is None or reader.activations != op.outputs or len(reader.outputs) != 1:
        return None
    return reader if reader.outputs[0].shape == op.outputs[0].shape else None
