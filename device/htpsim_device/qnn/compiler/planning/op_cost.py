"""Count the work that an operation gives HMX, HVX and DMA, whatever the chip's speed."""

import math
from collections.abc import Callable, Container
from typing import NamedTuple

from htpsim_device.memory.ranges import round_up
from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    QUANTIZE,
    Network,
    Operand,
    Operation,
    element_bits,
)

# HMX multiplies whole tiles: 32 channels deep, and 8 × 8 positions or 32 rows.
_CHANNELS = 32
_TILE_EDGE = 8
_ROWS = 32
# Assumed: the vector steps for each byte of an operator's largest tensor. Any other takes one.
_STEPS = {
    **dict.fromkeys(("Div", "HardSigmoid", "HardSwish", "Reciprocal", "Resize", "Sqrt"), 2),
    **dict.fromkeys(("Elu", "Exp", "Gelu", "Log", "Pow", "QuickGelu", "Sigmoid", "Tanh"), 2),
    **dict.fromkeys(("Asin", "Atan", "Cos", "Sin", "Tan"), 2),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth", "Transpose"), 4),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization", "LayerNormalization"), 8),
    **dict.fromkeys(("LRN", "RMSNormalization", "SimplifiedLayerNormalization"), 8),
    **dict.fromkeys(("LogSoftmax", "Softmax"), 12),
}
# HTP keeps channels last, so these permutations cancel against the transposes that a runtime adds.
_LAYOUT_CHANGES = [0, 2, 3, 1], [0, 3, 1, 2]
_READS_A_PART = frozenset({"Gather", "GatherElements", "GatherND", "Slice"})


class Work(NamedTuple):
    """The work of one operation."""

    macs: int  # Multiply-accumulates, including those wasted on partly filled tiles.
    dtype: str  # The type whose rate the multiplications run at.
    vector_operations: int
    dma_bytes: int


def work_of(op: Operation, in_ddr: Container[Operand]) -> Work:
    """Count an operation's work. Its weights, and its tensors that are `in_ddr`, need DMA."""
    result_bytes = sum(out.htp_bytes for out in op.outputs)
    read_bytes = {operand: operand.htp_bytes for operand in op.inputs}
    if op.type in _READS_A_PART:
        read_bytes = {operand: min(size, result_bytes) for operand, size in read_bytes.items()}
    dma_bytes = sum(size for each, size in read_bytes.items() if each.constant or each in in_ddr)
    dma_bytes += sum(out.htp_bytes for out in op.outputs if out in in_ddr)
    if macs := _macs(op):
        return Work(macs, _multiplied_as(op), 0, dma_bytes)
    if op.type == "Transpose" and op.attribute("perm", []) in _LAYOUT_CHANGES:
        return Work(0, "int8", 0, dma_bytes)
    largest_bytes = max(result_bytes, *read_bytes.values(), 0)
    return Work(0, "int8", _STEPS.get(op.type, 1) * largest_bytes, dma_bytes)


def edge_bytes(part: Network) -> int:
    """Return the size of a partition's inputs and outputs, which HTP converts to and from tiles.

    A tensor that is quantized on its way in, or dequantized on its way out, counts as quantized.
    """
    edges = {operand: operand.htp_bytes for operand in (*part.inputs, *part.outputs)}
    for op in part.operations:
        if op.type in (QUANTIZE, DEQUANTIZE):
            sides = *op.activations, *op.outputs
            narrowest = min(side.htp_bytes for side in sides)
            edges.update((side, narrowest) for side in sides if side in edges)
    return sum(edges.values())


def _multiplied_as(op: Operation) -> str:
    """Return the type at whose rate HMX multiplies this operation's two factors."""
    factors = op.inputs[:2]
    if any(factor.is_float for factor in factors if not factor.constant):
        return "float16"
    wide = sum(element_bits(factor.element_type) == 16 for factor in factors)
    return ("int8", "int16", "int32")[wide]  # Each wide factor doubles the passes.


def _macs(op: Operation) -> int:
    """Count an operation's multiply-accumulates on HMX, which is 0 if it is not a product."""
    count = _MAC_COUNTERS.get(op.type)
    sized = all(operand.elements for operand in (*op.inputs[:2], op.outputs[0]))
    return count(op) if count and sized and len(op.inputs) > 1 else 0


def _shape(operand: Operand) -> tuple[int, ...]:
    """Return the shape, padded at the front to at least two axes."""
    shape = operand.shape or ()
    return (1,) * (2 - len(shape)) + shape


def _convolution_macs(op: Operation) -> int:
    """Count a convolution's multiplications, with its sizes rounded up to whole tiles."""
    swept = op.inputs[0] if op.type == "ConvTranspose" else op.outputs[0]
    weight = op.input_at.get(3, op.inputs[1]) if op.type == "QLinearConv" else op.inputs[1]
    batch, channels, *extent = _shape(swept)
    _, depth, *window = _shape(weight)
    if op.attribute("group", 1) > 1:  # A group narrower than a tile still takes a whole one.
        reduced = round_up(depth, _CHANNELS) * math.prod(window)
    else:
        reduced = round_up(depth * math.prod(window), _CHANNELS)
    positions = math.prod(round_up(size, _TILE_EDGE) for size in extent)
    return batch * positions * round_up(channels, _CHANNELS) * reduced


def _matrix_product_macs(op: Operation) -> int:
    """Count a matrix product's multiplications, with its sizes rounded up to whole tiles."""
    *batch, rows, columns = _shape(op.outputs[0])
    depth = _shape(op.inputs[0])[-2 if op.attribute("transA", 0) else -1]
    if len(_shape(op.inputs[1])) == 2:  # One matrix serves the whole batch.
        batch, rows = [], math.prod(batch) * rows
    tile = round_up(rows, _ROWS) * round_up(columns, _CHANNELS) * round_up(depth, _CHANNELS)
    return math.prod(batch) * tile


def _einsum_macs(op: Operation) -> int:
    """Count one multiplication for each combination of an Einsum's indices."""
    terms = op.attribute("equation", b"").replace(b" ", b"").partition(b"->")[0].split(b",")
    sizes: dict[int, int] = {}
    for term, operand in zip(terms, op.inputs, strict=False):
        before, _, after = term.partition(b"...")
        shape = operand.shape or ()
        sizes.update(zip(before, shape, strict=False))
        sizes.update(zip(after[::-1], shape[::-1], strict=False))
        sizes[0] = max(sizes.get(0, 1), math.prod(shape[len(before) : len(shape) - len(after)]))
    return math.prod(sizes.values())


def _attention_macs(op: Operation) -> int:
    """Count two multiplications for each element of the output and each key, past ones too.

    The number of keys is rounded up to whole tiles, since a partly filled tile costs as much.
    """
    keys = op.inputs[0] if op.inputs[1].constant else op.inputs[1]  # A constant is a projection.
    present = [out for out in op.outputs[1:2] if len(_shape(out)) >= 4]
    key_count = _shape(present[0] if present else keys)[-2]
    return 2 * op.outputs[0].elements * round_up(key_count, _CHANNELS)


def _recurrence_macs(op: Operation) -> int:
    """Count every step's rows as a whole tile, because each step must wait for the one before."""
    steps, rows, *_ = _shape(op.inputs[0])
    return steps * round_up(rows, _ROWS) * sum(weight.elements for weight in op.inputs[1:3])


_MAC_COUNTERS: dict[str, Callable[[Operation], int]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "QLinearConv"), _convolution_macs),
    **dict.fromkeys(("FusedMatMul", "Gemm", "MatMul", "MatMulInteger"), _matrix_product_macs),
    **dict.fromkeys(("MatMulNBits", "QLinearMatMul"), _matrix_product_macs),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrence_macs),
    **dict.fromkeys(("Attention", "GroupQueryAttention", "MultiHeadAttention"), _attention_macs),
    "Einsum": _einsum_macs,
}
