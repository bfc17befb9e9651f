"""The axes along which an operation can compute its output piece by piece.

An operation is local along an axis if one slice of its output needs only a nearby slice of its
inputs. A convolution is local along its rows; a Softmax is not local along the axis that it sums.
This follows from the operators' definitions. An operator that is not listed here has no such axis.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from htpsim_device.memory.ranges import round_up
from htpsim_device.qnn.compiler.network import DEQUANTIZE, QUANTIZE, RESHAPES, Operand, Operation

# HTP stores an image in blocks of 8 rows (apache/tvm, hexagon/runtime/ops/conv2d.h), so it keeps
# rows in multiples of 8.
_BLOCK_ROWS = 8
_RESIZE_OVERLAP_ROWS = {b"nearest": 0, b"linear": 1, b"cubic": 3}


class SlicedInput(NamedTuple):
    """How a sweep reads one input."""

    axis: int
    overlap: float = 0.0  # The share of the input that two neighbouring slices both need.


class Sweep(NamedTuple):
    """One way to run an operation in slices. It reads all of any input that `inputs` omits."""

    output_axis: int | None  # None for a reduction, which has no output until its last slice.
    inputs: dict[Operand, SlicedInput]


def sweeps_of(op: Operation) -> list[Sweep]:
    """Return every way to run `op` in slices. An axis of length 1 cannot be sliced."""
    find = _FINDERS.get(op.type)
    if not (find and op.inputs and all(each.elements for each in (op.inputs[0], *op.outputs))):
        return []
    return list(find(op))


def _shape(operand: Operand) -> tuple[int, ...]:
    return operand.shape or ()


def _long_axes(operand: Operand) -> list[int]:
    return [axis for axis, size in enumerate(_shape(operand)) if size > 1]


def _broadcast(op: Operation, axis: int, inputs: Iterable[Operand]) -> dict[Operand, SlicedInput]:
    """Return the inputs that have the output's `axis`, counting from the last as NumPy does."""
    from_end = axis - op.outputs[0].rank
    size = _shape(op.outputs[0])[axis]
    return {
        each: SlicedInput(len(shape) + from_end)
        for each in inputs
        if len(shape := _shape(each)) >= -from_end and shape[from_end] == size
    }


def _elementwise(op: Operation) -> Iterator[Sweep]:
    """Yield a sweep along each axis of the output. This also suits Concat, Slice and the like."""
    for axis in _long_axes(op.outputs[0]):
        yield Sweep(axis, _broadcast(op, axis, op.inputs))


def _along_axis(op: Operation) -> Iterator[Sweep]:
    """Yield the sweeps of a Softmax or a normalization, along the axes that it does not sum.

    Softmax needs the whole of one axis, and LayerNormalization all the axes from that one on.
    Before opset 13, Softmax also took all of the later axes, and started from the second.
    """
    rank = op.outputs[0].rank or 1
    old_softmax = op.type.endswith("Softmax") and op.opset < 13
    first = op.attribute("axis", 1 if old_softmax else -1) % rank
    one_axis = op.type in ("LogSoftmax", "LpNormalization", "Softmax") and not old_softmax
    whole = range(first, first + 1 if one_axis else rank)
    return (sweep for sweep in _elementwise(op) if sweep.output_axis not in whole)


def _after_reading_all(op: Operation) -> Iterator[Sweep]:
    """Yield sweeps that make any slice of the output alone, but from the whole of the inputs."""
    return (Sweep(axis, {}) for axis in _long_axes(op.outputs[0]))


def _reduction(op: Operation) -> Iterator[Sweep]:
    source, result = op.inputs[0], op.outputs[0]
    same_rank = source.rank == result.rank
    for axis in _long_axes(source):
        kept = same_rank and _shape(result)[axis] > 1
        yield Sweep(axis if kept else None, {source: SlicedInput(axis)})


def _transpose(op: Operation) -> Iterator[Sweep]:
    source, shape = op.inputs[0], _shape(op.inputs[0])
    order = op.attribute("perm", list(reversed(range(len(shape)))))
    if sorted(order) == list(range(op.outputs[0].rank)) and len(order) == len(shape):
        for axis in _long_axes(op.outputs[0]):
            yield Sweep(axis, {source: SlicedInput(order[axis])})


def _reshape(op: Operation) -> Iterator[Sweep]:
    """Yield a sweep for each axis that a reshape keeps.

    An output axis matches an input axis if the sizes before each have the same product.
    """
    source, result = op.inputs[0], op.outputs[0]
    axis_after = {math.prod(_shape(source)[:axis]): axis for axis in _long_axes(source)}
    for axis in _long_axes(result):
        if (match := axis_after.get(math.prod(_shape(result)[:axis]))) is not None:
            yield Sweep(axis, {source: SlicedInput(match)})


def _window(op: Operation) -> Iterator[Sweep]:
    """Yield the sweeps of a convolution, a pool or the like: every axis but the channels."""
    source = op.inputs[0]
    if source.rank == op.outputs[0].rank:
        for axis in _long_axes(op.outputs[0]):
            if axis != 1 or op.type in ("Pad", "Resize", "Upsample"):
                rows = round_up(_overlap_rows(op, axis), _BLOCK_ROWS)
                overlap = min(1.0, rows / _shape(source)[axis])
                yield Sweep(axis, {source: SlicedInput(axis, overlap)})


def _overlap_rows(op: Operation, axis: int) -> int:
    """Return how many rows of the input two neighbouring rows of the output both read."""
    if op.type in ("Resize", "Upsample"):
        resized = _shape(op.inputs[0])[axis] != _shape(op.outputs[0])[axis]
        return _RESIZE_OVERLAP_ROWS.get(op.attribute("mode", b"nearest"), 0) if resized else 0
    if axis < 2:
        return 0

    def along_axis(values: list[object]) -> int:
        value = values[axis - 2] if axis - 2 < len(values) else 1
        return max(1, value) if isinstance(value, int) else 1

    weight = op.input_at.get(3 if op.type == "QLinearConv" else 1) if "Conv" in op.type else None
    kernel = list(_shape(weight)[2:]) if weight else op.attribute("kernel_shape", [])
    extent = (along_axis(kernel) - 1) * along_axis(op.attribute("dilations", [])) + 1
    stride = along_axis(op.attribute("strides", []))
    return (extent - 1) // stride if op.type == "ConvTranspose" else max(0, extent - stride)


def _matrix_product(op: Operation) -> Iterator[Sweep]:
    """Yield sweeps along the batch, the left factor's rows and the right factor's columns."""
    left, right = op.inputs[0], op.input_at.get(3 if op.type == "QLinearMatMul" else 1)
    rank = op.outputs[0].rank
    if right is None or left is right or min(left.rank, right.rank, rank) < 2:
        return
    for axis in _long_axes(op.outputs[0]):
        if axis < rank - 2:
            factors = (left,) if op.type == "MatMulNBits" else (left, right)
            yield Sweep(axis, _broadcast(op, axis, factors))
        elif axis == rank - 2:
            rows = left.rank - (1 if op.attribute("transA", 0) else 2)
            yield Sweep(axis, {left: SlicedInput(rows)})
        else:
            columns = right.rank - (2 if op.attribute("transB", 0) else 1)
            yield Sweep(axis, {right: SlicedInput(columns)})


def _attention(op: Operation) -> Iterator[Sweep]:
    """Yield a sweep along the queries, each of which needs all of the keys and values."""
    queries, result = op.inputs[0], op.outputs[0]
    if len(op.outputs) == 1 and op.inputs.count(queries) == 1 and queries.rank == result.rank > 2:
        axis = result.rank - 2
        if axis in _long_axes(result) and not any(each.constant for each in op.inputs[1:2]):
            yield Sweep(axis, {queries: SlicedInput(axis)})


_Finder = Callable[[Operation], Iterator[Sweep]]


def _each(finder: _Finder, *types: str) -> dict[str, _Finder]:
    """Map operators to their finder. Each string holds names with spaces between them."""
    return dict.fromkeys(" ".join(types).split(), finder)


_FINDERS = {
    **_each(
        _elementwise,
        "Abs Add And Asin Atan BatchNormalization Cast Ceil Clip Concat Cos Div Elu Equal Erf Exp",
        "Expand FastGelu Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf",
        "IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow",
        "QuickGelu Reciprocal Relu Round Selu Sigmoid Sign Sin Slice Softplus Split Sqrt Sub Sum",
        "Swish Tan Tanh ThresholdedRelu Tile Where Xor",
        QUANTIZE,
        DEQUANTIZE,
    ),
    **_each(
        _along_axis,
        "LayerNormalization LogSoftmax LpNormalization RMSNormalization RotaryEmbedding",
        "SimplifiedLayerNormalization Softmax",
    ),
    **_each(_after_reading_all, "Gather GridSample GroupNormalization InstanceNormalization"),
    **_each(
        _reduction,
        "ArgMax ArgMin GlobalAveragePool GlobalMaxPool ReduceL2 ReduceMax ReduceMean ReduceMin",
        "ReduceLogSumExp ReduceProd ReduceSum",
    ),
    **_each(
        _window,
        "AveragePool Conv ConvInteger ConvTranspose DepthToSpace LRN LpPool MaxPool Pad",
        "QLinearConv Resize SpaceToDepth Upsample",
    ),
    **_each(_matrix_product, "FusedMatMul Gemm MatMul MatMulInteger MatMulNBits QLinearMatMul"),
    **_each(_reshape, *RESHAPES),
    "Attention": _attention,
    "Transpose": _transpose,
}
