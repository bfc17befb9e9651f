"""Dequantize → operator → Quantize is how ONNX spells one fixed-point operator."""

from collections.abc import Iterator
from dataclasses import replace

from onnx import numpy_helper

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    QUANTIZE,
    RESHAPES,
    Network,
    Operand,
    Operation,
    Wiring,
    element_bits,
)
from htpsim_device.qnn.compiler.reading.shapes import Inference
from htpsim_device.qnn.graphs.calls import Quantization

# Quantizers leave no Quantize between an operator and its bias or activation.
_TAILS = frozenset({"Add", "BatchNormalization", "Clip", "Relu"})
_MOVES = RESHAPES | {"Identity", "Transpose"}
# Where a scale stands among a node's inputs, with the zero point after it: for each quantized
# input, by its position, and for the output.
_INPUT_SCALES = {
    DEQUANTIZE: {0: 1},
    **{op: {0: 1, 3: 4} for op in ("QLinearAdd", "QLinearConv", "QLinearMatMul", "QLinearMul")},
}
_OUTPUT_SCALES = {op: 6 for op in _INPUT_SCALES if op != DEQUANTIZE} | {QUANTIZE: 1}


def in_fixed_point(network: Network) -> Network:
    """Each such group becomes one operation on the quantized tensors."""
    becomes = _quantized_forms(network)
    stands_for: dict[Operand, Operand] = {}
    operations = []
    for op in network.operations:
        if op.type == DEQUANTIZE and op.inputs:
            stands_for[op.outputs[0]] = op.inputs[0]
        elif op.type == QUANTIZE:
            if op.inputs and stands_for.get(op.inputs[0]) is op.outputs[0]:
                continue
        elif _is_between(op, stands_for, becomes):
            stands_for.update((out, becomes[out]) for out in op.outputs if out.is_float)
            op = replace(
                op,
                inputs=[stands_for.get(operand, operand) for operand in op.inputs],
                outputs=[stands_for.get(operand, operand) for operand in op.outputs],
                input_at={i: stands_for.get(each, each) for i, each in op.input_at.items()},
            )
        operations.append(op)
    return network.with_operations(operations)


def _quantized_forms(network: Network) -> dict[Operand, Operand]:
    """For each float tensor that is only ever quantized, what it becomes."""
    wiring = Wiring(network)
    forms: dict[Operand, Operand] = {}
    for op in reversed(network.operations):
        if len(op.activations) != 1 or not wiring.only_reader(source := op.activations[0]):
            continue
        if op.type == QUANTIZE:
            forms[source] = op.outputs[0]
        elif op.type in _TAILS and op.outputs[0] in forms:
            forms[source] = replace(source, element_type=forms[op.outputs[0]].element_type)
    return forms


def _is_between(
    op: Operation, stands_for: dict[Operand, Operand], becomes: dict[Operand, Operand]
) -> bool:
    floats = [operand for operand in op.activations if operand.is_float]
    looks_up_table = op.type == "Gather" and any(
        not weight.is_float and element_bits(weight.element_type) <= 16 for weight in op.weights
    )
    return (
        (bool(floats) or looks_up_table)
        and all(operand in stands_for for operand in floats)
        and all(out in becomes for out in op.outputs if out.is_float)
    )


def encodings(inference: Inference) -> dict[str, Quantization]:
    """The scale and offset of each tensor that has one constant pair of them."""
    found = dict(_stated_encodings(inference))
    moves = [
        (node.input[0], node.output[0])
        for _, node in inference.nodes
        if node.op_type in _MOVES and node.input and node.output
    ]
    for known, unknown in (*moves, *((result, source) for source, result in reversed(moves))):
        if known in found:
            found.setdefault(unknown, found[known])
    return found


def _stated_encodings(inference: Inference) -> Iterator[tuple[str, Quantization]]:
    for _, node in inference.nodes:
        places = [
            (node.input[i : i + 1], at) for i, at in _INPUT_SCALES.get(node.op_type, {}).items()
        ]
        if node.op_type in _OUTPUT_SCALES:
            places.append((node.output[:1], _OUTPUT_SCALES[node.op_type]))
        for names, at in places:
            contents = [inference.values[name].content for name in node.input[at : at + 2] if name]
            arrays = [numpy_helper.to_array(each) for each in contents if each is not None]
            if names and arrays and [array.size for array in arrays] == [1] * len(contents):
                scale, zero_point, *_ = (*(array.item() for array in arrays), 0)
                if 0 < scale < float("inf") and isinstance(zero_point, int):
                    yield names[0], Quantization(scale=scale, offset=-zero_point)
