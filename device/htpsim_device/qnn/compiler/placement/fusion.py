"""The chains of nodes that runtimes turn into one operation."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    QUANTIZE,
    Network,
    Operand,
    Operation,
    Wiring,
)

_Chain = Sequence[Operation]


def _has_gelus_constants(chain: _Chain) -> bool:
    """They are √2 or its inverse, 1 and 0.5. The value of a quantized one is not looked at."""
    weights = [weight for op in chain for weight in op.weights]
    wanted = (0.5, 1, math.sqrt(2), math.sqrt(0.5))
    return [weight.elements for weight in weights] == [1, 1, 1] and all(
        weight.scalar is None or any(math.isclose(weight.scalar, x, rel_tol=0.01) for x in wanted)
        for weight in weights
    )


def _has_spare_axis(chain: _Chain) -> bool:
    """Rank 6 is too much for HTP, but an axis of 1 can be left out."""
    shape = chain[0].outputs[0].shape or ()
    return len(shape) == 6 and 1 in shape


@dataclass(frozen=True)
class _Idiom:
    """How exporters spell a function of one tensor. In `steps`, `|` separates alternatives."""

    means: str
    steps: str
    holds: Callable[[_Chain], bool] = lambda _: True


_IDIOMS = (
    _Idiom("Gelu", "Div|Mul Erf Add Mul Mul", _has_gelus_constants),
    _Idiom("Gelu", "Div|Mul Erf Add Mul", _has_gelus_constants),
    _Idiom("Gelu", "Pow Mul Add Mul Tanh Add Mul"),
    _Idiom("HardSwish", "HardSigmoid Mul"),
    _Idiom("LayerNormalization", "ReduceMean Sub Pow|Mul ReduceMean Add Sqrt Div"),
    _Idiom("LayerNormalization", "Pow ReduceMean Add Sqrt Div|Reciprocal Mul"),
    _Idiom("LayerNormalization", "Pow ReduceMean Add Sqrt Div"),
    _Idiom("Transpose", "Reshape Transpose Reshape", _has_spare_axis),
)
_STEPS = {idiom: [step.split("|") for step in idiom.steps.split()] for idiom in _IDIOMS}
_SCALINGS = frozenset({"Add", "BatchNormalization", "Div", "Mul", "Sub"})
_SCALED = frozenset(
    {"BatchNormalization", "Conv", "ConvTranspose", "Gemm", "LayerNormalization", "MatMul"}
)
_CLAMPS = frozenset({"Clip", "Relu"})
_CLAMPED = _SCALED | {"Add", "Sum"}


def with_idioms_fused(network: Network) -> Network:
    originals = _bypassing_quantization(network)
    plain = network.with_operations(originals)
    wiring = Wiring(plain)
    taken: set[Operation] = set()
    fused: dict[Operation, Operation] = {}
    for first in plain.operations:
        for idiom, steps in _STEPS.items():
            if first.type not in steps[0] or first in taken:
                continue
            chain = _chain_from(first, steps[1:], wiring)
            if chain and taken.isdisjoint(chain) and idiom.holds(chain):
                taken.update(chain)
                inputs = [originals[first].activations[0], *(w for op in chain for w in op.weights)]
                nodes = [node for op in chain for node in op.nodes]
                fused[originals[chain[-1]]] = Operation(
                    idiom.means, nodes, inputs, chain[-1].outputs
                )
    network = network.with_operations(fused.get(op, op) for op in network.operations)
    return _absorbing(
        network, lambda op, tail: (op.type, tail.type) == ("Conv", "BatchNormalization")
    )


def with_tails_fused(network: Network, on_cpu: Container[Operation]) -> Network:
    """HTP scales, biases and clamps a result on its way out of the unit that makes it."""

    def absorbs(op: Operation, tail: Operation) -> bool:
        hosts = _SCALED if tail.type in _SCALINGS else _CLAMPED if tail.type in _CLAMPS else ()
        return op.type in hosts and op not in on_cpu and tail not in on_cpu

    return _absorbing(network, absorbs)


def _bypassing_quantization(network: Network) -> dict[Operation, Operation]:
    """Copies of the operations that read past Quantize → Dequantize, each with its original."""
    real: dict[Operand, Operand] = {}
    originals = {}
    for op in network.operations:
        inputs = [real.get(each, each) if each.is_float else each for each in op.inputs]
        if op.type == QUANTIZE and inputs:
            real[op.outputs[0]] = inputs[0]
        elif op.type == DEQUANTIZE and inputs:
            real[op.outputs[0]] = real.setdefault(inputs[0], op.outputs[0])
        originals[op if inputs == op.inputs else replace(op, inputs=inputs)] = op
    return originals


def _chain_from(first: Operation, steps: list[list[str]], wiring: Wiring) -> _Chain | None:
    """The operations that follow `first`, if one tensor enters them and one leaves."""
    chain = [first]
    for types in steps:
        following = [op for op in wiring.readers[chain[-1].outputs[0]] if op.type in types]
        if not following:
            return None
        chain.append(following[0])
    if len(set(first.activations)) != 1:
        return None
    source, inner = first.activations[0], [out for op in chain[:-1] for out in op.outputs]
    for operand in {each for op in chain for each in op.activations} - {source, *inner}:
        side = wiring.producer.get(operand)  # As in Gelu, where 0.5 * x may come first.
        if side is None or side.type != "Mul" or side.activations != [source]:
            return None
        chain.insert(1, side)
        inner.append(operand)
    leaves = (each in wiring.results or not set(wiring.readers[each]) <= {*chain} for each in inner)
    return None if any(leaves) else chain


def _absorbing(network: Network, absorbs: Callable[[Operation, Operation], bool]) -> Network:
    wiring = Wiring(network)
    absorbed: set[Operation] = set()
    operations = []
    for op in network.operations:
        if op in absorbed:
            continue
        tails: list[Operation] = []
        while (tail := _tail_of((tails or [op])[-1].outputs, wiring)) and absorbs(op, tail):
            tails.append(tail)
        if tails:
            op = replace(
                op,
                nodes=[node for each in (op, *tails) for node in each.nodes],
                inputs=[*op.inputs, *(weight for each in tails for weight in each.weights)],
                outputs=tails[-1].outputs,
            )
            absorbed.update(tails)
        operations.append(op)
    return network.with_operations(operations)


def _tail_of(outputs: Sequence[Operand], wiring: Wiring) -> Operation | None:
    """The one reader of a result, if it reads nothing else that varies and keeps the shape."""
    reader = wiring.only_reader(outputs[0])
    if reader is None or reader.type not in _SCALINGS | _CLAMPS:
        return None
    if reader.activations != list(outputs) or len(reader.outputs) != 1:
        return None
    return reader if reader.outputs[0].shape == outputs[0].shape else None
