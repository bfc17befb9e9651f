"""Make Dequantize → operator → Quantize one fixed-point operation, where the provider does.

It calls such a group a node unit (`qnn_ep_utils.cc`). An operator that forms no group still runs,
but in floating point, between a Dequantize and a Quantize of their own.
"""

from collections.abc import Iterator
from dataclasses import replace

from onnx import TensorProto

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    NARROW_INTEGERS,
    QUANTIZE,
    Network,
    Operand,
    Operation,
    Wiring,
)
from htpsim_device.qnn.compiler.placement.operators import OPERATORS, parameters_of
from htpsim_device.qnn.compiler.placement.operators.rules import is_per_tensor

# These only move values, so they form a group only if both sides have one scale and zero point.
_KEEP_ENCODING = frozenset(
    """Expand Flatten Gather GatherElements MaxPool Reshape Resize Squeeze Tile TopK Transpose
    Unsqueeze""".split()  # noqa: SIM905
)
# Their weights need not have the type of their data.
_HAVE_WEIGHTS = frozenset(
    """BatchNormalization Conv ConvTranspose Einsum GRU Gemm InstanceNormalization
    LayerNormalization MatMul MatMulNBits RMSNormalization
    SimplifiedLayerNormalization""".split()  # noqa: SIM905
)
_PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
# ONNX Runtime copies a Quantize or Dequantize on one side of these to the other side.
_PASS_ENCODING = frozenset({"MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})


def in_fixed_point(network: Network) -> Network:
    """Return the network with each group replaced by one operation on the quantized tensors."""
    if not any(op.type in (QUANTIZE, DEQUANTIZE) for op in network.operations):
        return network
    network = _with_encodings_passed_on(network)
    wiring = Wiring(network)
    groups: dict[Operation, Operation] = {}
    absorbed: set[Operation] = set()
    for op in network.operations:
        if op not in absorbed and (group := _group_around(op, wiring)):
            groups[op] = group
            absorbed.update(group.encodings[out] for out in group.outputs if out in group.encodings)
            absorbed.add(_clamp_after(op, wiring) or op)
    absorbed -= groups.keys()
    grouped = (groups.get(op, op) for op in network.operations if op not in absorbed)
    network = network.with_operations(grouped)
    return network.with_operations(_with_lone_conversions_settled(network))


def mark_narrow_integers_quantized(network: Network) -> None:
    """Mark every 8- and 16-bit integer tensor as quantized, as HTP's own API would treat it.

    This is for graphs that are built from nodes, which never pass through ONNX Runtime's provider.
    """
    for op in network.operations:
        if _has_quantized_form(op):
            tensors = (*op.inputs, *op.outputs)
            op.encodings.update(
                (each, op) for each in tensors if each.element_type in NARROW_INTEGERS
            )


def _has_quantized_form(op: Operation) -> bool:
    if op.type == "Erf":  # HTP has none, but the provider groups it all the same.
        return True
    return op.type != DEQUANTIZE and op.type in OPERATORS and OPERATORS[op.type].takes_quantized


def _has_constant_encoding(conversion: Operation) -> bool:
    return 0 in conversion.input_at and all(each.constant for each in conversion.inputs[1:])


def _group_around(op: Operation, wiring: Wiring) -> Operation | None:
    """Return `op` on quantized tensors, or None unless all its float tensors are converted."""
    if not _has_quantized_form(op):
        return None
    settings = {op.input_at.get(position) for position in parameters_of(op.type)}
    sources: dict[Operand, Operation] = {}
    for operand in op.inputs:
        if dequantize := wiring.made_by(operand, DEQUANTIZE):
            sources[operand] = dequantize
        elif (
            operand.is_float and operand not in settings and not _is_quantized_at_load(operand, op)
        ):
            return None
    last = _clamp_after(op, wiring) or op
    sinks: dict[Operand, Operation] = {}
    for result in last.outputs:
        if result.is_float:
            if not (quantize := wiring.only_reader(result, QUANTIZE)):
                return None
            sinks[result] = quantize
    if not sources or not all(map(_has_constant_encoding, (sources | sinks).values())):
        return None
    if not _encodings_agree(op, list(sources.values()), list(sinks.values())):
        return None
    stored = {real: each.inputs[0] for real, each in sources.items()}
    stored |= {real: each.outputs[0] for real, each in sinks.items()}
    return replace(
        op,
        nodes=op.nodes if last is op else [*op.nodes, *last.nodes],
        inputs=[stored.get(operand, operand) for operand in op.inputs],
        outputs=[stored.get(operand, operand) for operand in last.outputs],
        input_at={position: stored.get(each, each) for position, each in op.input_at.items()},
        encodings={stored[real]: each for real, each in (sources | sinks).items()},
    )


def _is_quantized_at_load(operand: Operand, op: Operation) -> bool:
    """Tell whether ONNX Runtime would quantize this float constant to complete a group.

    It does so for a product's bias, and for any product's weights but a MatMul's.
    """
    must_come_quantized = op.inputs[:2] if op.type == "MatMul" else op.inputs[:1]
    return operand.constant and op.type in _PRODUCTS and operand not in must_come_quantized


def _clamp_after(op: Operation, wiring: Wiring) -> Operation | None:
    """Return the Relu or Clip after `op`, which a Quantize's range would make needless."""
    if len(op.outputs) != 1 or op.type in _KEEP_ENCODING:
        return None
    clamp = wiring.only_reader(op.outputs[0], "Clip", "Relu")
    return clamp if clamp and clamp.activations == op.outputs else None


def _encodings_agree(op: Operation, sources: list[Operation], sinks: list[Operation]) -> bool:
    """Tell whether the Dequantize and Quantize nodes around `op` have types that can group."""
    data, *others = (each.inputs[0].element_type for each in sources)
    if any(each.outputs[0].element_type != data for each in sinks):
        return False
    if op.type in _KEEP_ENCODING:
        return all(_encoding(each) == _encoding(sources[0]) for each in sinks)
    if op.type not in _HAVE_WEIGHTS:
        return all(other == data for other in others)
    if op.type in _PRODUCTS and others[1:] not in ([], [TensorProto.INT32]):
        return False  # The bias must have 32 bits.
    if op.type == "Gemm" and others[1:] and op.attribute("beta", 1.0) != 1:
        return False
    return not (
        op.type in _PRODUCTS and data == TensorProto.INT8 and others[:1] == [TensorProto.UINT8]
    )


def _encoding(conversion: Operation) -> tuple[list[float], list[int]]:
    return conversion.values_at(1), conversion.values_at(2) or [0]


def _with_encodings_passed_on(network: Network) -> Network:
    """Give each operation that only moves values the same encoding on both sides.

    Where just one side is quantized, this adds Quantize → Dequantize on the other.
    """
    wiring = Wiring(network)
    conversions: dict[Operand, Operation] = {}  # For each real tensor, one that has its encoding.
    moves = [
        op for op in network.operations if op.type in _PASS_ENCODING and len(op.activations) == 1
    ]
    for op in moves:
        source, result = op.activations[0], op.outputs[0]
        model = conversions.get(source) or wiring.made_by(source, DEQUANTIZE)
        is_bare = all(reader.type != QUANTIZE for reader in wiring.readers[result])
        if model and is_bare and is_per_tensor(model):
            conversions[result] = model
    for op in reversed(moves):
        source, result = op.activations[0], op.outputs[0]
        model = conversions.get(result) or wiring.only_reader(result, QUANTIZE)
        is_bare = source in wiring.producer and not wiring.made_by(source, DEQUANTIZE)
        if model and is_bare and is_per_tensor(model) and wiring.only_reader(source, op.type):
            conversions.setdefault(source, model)
    return replace(
        network,
        operations=[each for op in network.operations for each in _requantized(op, conversions)],
    )


def _requantized(op: Operation, conversions: dict[Operand, Operation]) -> list[Operation]:
    """Return `op`, followed by a Quantize and a Dequantize if its result is in `conversions`."""
    result = op.outputs[0]
    model = conversions.get(result)
    if model is None or not _has_constant_encoding(model):
        return [op]
    quantized = model.outputs[0] if model.type == QUANTIZE else model.inputs[0]
    real = replace(result, is_port=False)
    stored = replace(real, element_type=quantized.element_type)

    def conversion(op_type: str, source: Operand, target: Operand) -> Operation:
        inputs, input_at = [source, *model.inputs[1:]], model.input_at | {0: source}
        return replace(model, type=op_type, inputs=inputs, outputs=[target], input_at=input_at)

    return [
        replace(op, outputs=[real, *op.outputs[1:]]),
        conversion(QUANTIZE, real, stored),
        conversion(DEQUANTIZE, stored, result),
    ]


def _with_lone_conversions_settled(network: Network) -> Iterator[Operation]:
    """Yield the operations, marking the quantized side of each conversion that is in no group.

    The Dequantize of a weight that the compiler can fold is left out.
    """
    for op in network.operations:
        if op.type == QUANTIZE:
            op.encodings[op.outputs[0]] = op
        elif op.type == DEQUANTIZE and op.inputs:
            is_narrow = op.inputs[0].element_type in NARROW_INTEGERS
            if op.outputs[0].constant and is_narrow and is_per_tensor(op):
                continue  # The compiler works it out, and stores the weight as floating point.
            op.outputs[0].constant = False
            op.encodings[op.inputs[0]] = op
        yield op
