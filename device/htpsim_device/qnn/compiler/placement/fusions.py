"""The chains of nodes that the provider replaces by one of HTP's operators (`qnn_node_group/`).

A fusion decides whether nodes such as Erf and MatMulInteger reach HTP at all, and which values are
never rounded to float16. So only those that the provider makes are here. It does not fuse an RMS
normalization, a HardSwish, a Gelu whose parts are quantized, or the form of Gelu that uses Pow.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx import TensorProto

from htpsim_device.qnn.compiler.network import DEQUANTIZE, Network, Operand, Operation, Wiring

_DYNAMIC_QUANTIZE = "DynamicQuantizeLinear"


def with_chains_fused(network: Network) -> Network:
    """Return the network with each chain replaced by one operation, whose `parts` it becomes."""
    anchors = [op for op in network.operations if op.type in _FUSIONS]
    if not anchors:
        return network
    wiring = Wiring(network)
    taken: set[Operation] = set()
    fused: dict[Operation, Operation] = {}
    for anchor in anchors:
        whole = _FUSIONS[anchor.type](anchor, wiring) if 0 in anchor.input_at else None
        if whole and taken.isdisjoint(whole.parts):
            # Several products may share the quantization of their input.
            taken.update(part for part in whole.parts if part.type != _DYNAMIC_QUANTIZE)
            fused[whole.parts[-1]] = whole  # That leaves the other parts' results unread.
    return network.with_operations(fused.get(op, op) for op in network.operations)


def _fused(op_type: str, parts: Sequence[Operation], inputs: list[Operand]) -> Operation:
    """Return one operation to replace `parts`, which are in running order.

    It has the name and the attributes of the part that does its kind of work, or else of the first.
    """
    outputs = parts[-1].outputs
    main_first = sorted(parts, key=lambda part: not part.type.startswith(op_type))
    encodings = {each: by for part in parts for each, by in part.encodings.items()}
    return Operation(
        op_type,
        [node for part in main_first for node in part.nodes],
        inputs,
        outputs,
        dict(enumerate(inputs)),
        parts[0].opset,
        {each: encodings[each] for each in (*inputs, *outputs) if each in encodings},
        parts,
    )


def _chain(first: Operation | None, wiring: Wiring, *types: str) -> list[Operation]:
    """Return `first` and the operations of `types` that follow it, or an empty list.

    Each must be the only reader of the one before.
    """
    chain = [first] if first else []
    for op_type in types:
        reader = wiring.only_reader(chain[-1].outputs[0], op_type) if chain else None
        chain = [*chain, reader] if reader else []
    return chain


def _other_input(op: Operation, known: Operand) -> Operand | None:
    """Return the input of a binary operation that is not `known`."""
    if len(op.inputs) != 2 or known not in op.inputs:
        return None
    return op.inputs[op.inputs[0] is known]


def _gelu(erf: Operation, wiring: Wiring) -> Operation | None:
    """Fuse x · ½ · (1 + erf(x / √2)), in any order. The provider does not check the constants."""
    scaling = wiring.made_by(erf.inputs[0], "Div", "Mul")
    chain = _chain(scaling, wiring, "Erf", "Add", "Mul")
    if not chain or len(chain[0].activations) != 1 or erf.encodings:
        return None
    x, product = chain[0].activations[0], chain[-1]
    factor = _other_input(product, chain[-2].outputs[0])
    half = wiring.made_by(factor, "Mul")
    if factor is not x and half and half.activations == [x] and _chain(half, wiring, "Mul"):
        return _fused("Gelu", [*chain[:-1], half, product], [x])
    ending = _chain(product, wiring, "Mul")
    if sum(op.inputs.count(x) for op in ending) != 1:
        return None
    return _function_of_one("Gelu", [*chain, ending[-1]])


def _tanh_gelu(tanh: Operation, wiring: Wiring) -> Operation | None:
    """Fuse x · (1 + tanh(k · (x + c · x · x · x))) · ½, in exactly that order."""
    ending = _chain(tanh, wiring, "Add", "Mul", "Mul")
    x = _other_input(ending[2], ending[1].outputs[0]) if ending else None
    square: Operation | None = tanh
    for op_type in ("Mul", "Add", "Mul", "Mul", "Mul"):
        earlier = [each for each in square.activations if each is not x] if square else []
        square = wiring.made_by(earlier[0], op_type) if earlier else None
    if square is None or square.inputs != [x, x]:
        return None
    chain = _chain(square, wiring, "Mul", "Mul", "Add", "Mul", "Tanh", "Add", "Mul", "Mul")
    return _function_of_one("Gelu", chain)


def _function_of_one(op_type: str, chain: list[Operation]) -> Operation | None:
    """Fuse a chain into one operation if exactly one activation enters it, or return None."""
    inner = {op.outputs[0] for op in chain}
    entering = {each for op in chain for each in op.activations} - inner
    return _fused(op_type, chain, list(entering)) if len(entering) == 1 else None


def _layer_normalization(mean: Operation, wiring: Wiring) -> Operation | None:
    """Fuse (x - mean) / sqrt(variance + ε) · scale + bias, over the last axis of floats."""
    x, start = mean.inputs[0], _chain(mean, wiring, "Sub")
    if not start or start[1].inputs[0] is not x or not x.is_float:
        return None
    centred = start[1].outputs[0]
    square = next((op for op in wiring.readers[centred] if op.type == "Pow"), None)
    rest = _chain(square, wiring, "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add")
    if not rest or {*wiring.readers[centred]} != {rest[0], rest[4]} or centred in wiring.results:
        return None
    row = (x.shape or ())[-1:]
    weights = [weight for op in rest[-2:] for weight in op.weights if (weight.elements,) == row]
    if rest[0].values_at(1) != [2] or len(weights) != 2:
        return None
    if not (_is_over_last_axis(mean) and _is_over_last_axis(rest[1])):
        return None
    whole = _function_of_one("LayerNormalization", [*start, *rest])
    return whole and _fused(whole.type, whole.parts, [x, *weights])


def _is_over_last_axis(mean: Operation) -> bool:
    axes = mean.values_at(1) or mean.attribute("axes", [])
    return axes in ([-1], [mean.inputs[0].rank - 1]) and mean.attribute("keepdims", 1) == 1


def _l2_normalization(norm: Operation, wiring: Wiring) -> Operation | None:
    """Fuse x / (‖x‖ + ε)."""
    chain = _chain(norm, wiring, "Add", "Div")
    if not chain or chain[-1].inputs[0] is not norm.inputs[0] or norm.encodings:
        return None
    return _function_of_one("LpNormalization", chain)


def _scaled_softmax(softmax: Operation, wiring: Wiring) -> Operation | None:
    """Fuse a Softmax of a tensor times one constant, which HTP's Softmax takes as a parameter."""
    scaling = wiring.made_by(softmax.inputs[0], "Mul")
    if not scaling or scaling.encodings or [each.elements for each in scaling.weights] != [1]:
        return None
    return _function_of_one("Softmax", _chain(scaling, wiring, "Softmax"))


def _rank_6_transpose(transpose: Operation, wiring: Wiring) -> Operation | None:
    """Fuse Reshape → Transpose → Reshape at rank 6, if an axis of 1 stays in place.

    That axis can be left out, which brings the rank within HTP's limit.
    """
    shape, order = transpose.inputs[0].shape or (), transpose.attribute("perm", [])
    if len(shape) != 6 or not any(shape[i] == 1 and axis == i for i, axis in enumerate(order[:6])):
        return None
    chain = _chain(wiring.made_by(transpose.inputs[0], "Reshape"), wiring, "Transpose", "Reshape")
    return _function_of_one("Transpose", chain)


def _dynamic_product(product: Operation, wiring: Wiring) -> Operation | None:
    """Fuse a dynamically quantized MatMul or Conv into one that runs in floating point.

    The quantizer writes DynamicQuantizeLinear → integer product → Cast → Mul by the two scales.
    """
    quantize = wiring.made_by(product.inputs[0], _DYNAMIC_QUANTIZE)
    chain = _chain(product, wiring, "Cast", "Mul")
    weight = product.input_at.get(1)
    if not (quantize and quantize.inputs and len(quantize.outputs) == 3 and chain and weight):
        return None
    scales = wiring.made_by(_other_input(chain[2], chain[1].outputs[0]), "Mul")
    if not scales or scales.activations != quantize.outputs[1:2]:
        return None
    is_conv = product.type == "ConvInteger"
    if product.activations != quantize.outputs[::2] or weight.rank != (4 if is_conv else 2):
        return None
    addition = wiring.only_reader(chain[2].outputs[0], "Add")
    if quantize.inputs[0].rank < 2 or (addition and not addition.weights):
        return None  # The provider takes any Add here for the bias, and gives up if it is not one.
    real_weight = replace(weight, element_type=TensorProto.FLOAT, content=None)
    parts = [quantize, product, chain[1], scales, chain[2]]
    return _fused("Conv" if is_conv else "MatMul", parts, [quantize.inputs[0], real_weight])


def _dynamic_round_trip(quantize: Operation, wiring: Wiring) -> Operation | None:
    """Fuse DynamicQuantizeLinear → Dequantize, which the provider replaces by a copy."""
    readers = {wiring.only_reader(result, DEQUANTIZE) for result in quantize.outputs}
    dequantize = readers.pop()
    if readers or dequantize is None:
        return None
    return _fused("Identity", [quantize, dequantize], quantize.inputs[:1])


# Each fusion is looked for around the operation of its chain that is least common.
_FUSIONS: dict[str, Callable[[Operation, Wiring], Operation | None]] = {
    "ConvInteger": _dynamic_product,
    "Erf": _gelu,
    "MatMulInteger": _dynamic_product,
    "ReduceL2": _l2_normalization,
    "ReduceMean": _layer_normalization,
    "Softmax": _scaled_softmax,
    "Tanh": _tanh_gelu,
    "Transpose": _rank_6_transpose,
    _DYNAMIC_QUANTIZE: _dynamic_round_trip,
}
