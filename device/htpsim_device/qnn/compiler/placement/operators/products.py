"""Convolutions and matrix products."""

import math
from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    FIXED_16,
    Operation,
    dtype_name,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    FLOAT,
    QINT16,
    QUANTIZED,
    QUINT16,
    data_type,
    is_per_tensor,
    needs_attribute,
    needs_constant,
    rule,
    shape_of,
    takes,
)

_CONVOLUTIONS = "Conv ConvTranspose"
_BYTES = frozenset({"uint8", "int8"})  # The QLinear operators carry their own scales.

takes(_CONVOLUTIONS, {FLOAT | QUANTIZED: 5}, lowest_rank=3)
takes("MatMul", {FLOAT | ANY_QUANTIZED: 5})
takes("Gemm", {FLOAT | QUANTIZED: 2})
takes("FusedMatMul Inverse", {FLOAT: 5})
takes("Einsum", {FLOAT | ANY_QUANTIZED - QUINT16: 5})
takes("MatMulNBits", {FLOAT | QUINT16 | QINT16: 3}, lowest_rank=3)
takes("QLinearConv", {_BYTES: 5}, lowest_rank=3)
takes("QLinearMatMul", {_BYTES: 5})

needs_attribute("Gemm", "alpha", 1.0)
needs_attribute("Gemm", "beta", 1.0, 0.0)
needs_constant("MatMulNBits", {1: "weights", 2: "scales", 3: "zero points"})
needs_constant("QLinearConv QLinearMatMul", dict.fromkeys((1, 4, 6), "scales"))
needs_constant("QLinearConv QLinearMatMul", dict.fromkeys((2, 5, 7), "zero points"))


@rule("Conv ConvTranspose QLinearConv")
def _dilation(op: Operation, _: Settings) -> Iterator[str]:
    dilations = op.attribute("dilations", [])
    if all(step == 1 for step in dilations):
        return
    if op.type == "ConvTranspose":
        yield "it must not be dilated"
    if len(dilations) == 3 and dilations[0] != 1:
        yield "it must not be dilated along its depth"
    if op.text("auto_pad", "NOTSET").startswith("SAME"):
        yield "it cannot be both dilated and padded by auto_pad"


@rule("Conv ConvTranspose Gemm MatMul")
def _sixteen_bit_weights(op: Operation, chip: Settings) -> Iterator[str]:
    """Refuse 16 bits by 16 bits on a chip that lacks `16a16w`.

    A MatMul whose second factor is a uint16 activation passes: the provider converts it to 8 bits.
    """
    if not _is_16_by_16(op) or "16a16w" in chip.features:
        return
    factor = op.inputs[1]
    if op.type != "MatMul" or factor.constant or data_type(op, factor) not in QUINT16:
        yield "this chip's HTP cannot multiply 16 bits by 16 bits"


def _is_16_by_16(op: Operation) -> bool:
    return [each.element_type in FIXED_16 for each in op.inputs[:2]] == [True, True]


@rule("Conv ConvTranspose Gemm MatMul")
def _weights_with_several_scales(op: Operation, _: Settings) -> Iterator[str]:
    weight = op.input_at.get(1)
    if weight not in op.encodings or is_per_tensor(op.encodings[weight]):
        return
    if op.encodings[weight].attribute("block_size", 0):
        if op.inputs[0].element_type not in FIXED_16:
            yield "with a scale for each block of weights, its data must have 16 bits"
    elif dtype_name(weight.element_type) not in ("int8", "int4") or not weight.constant:
        yield "with a scale for each channel, its weights must be constant int8 or int4"


@rule(_CONVOLUTIONS)
def _convolution(op: Operation, _: Settings) -> Iterator[str]:
    if _is_16_by_16(op) and len(shape_of(op)) != 4:
        yield "with 16-bit weights, it must be two-dimensional"


@rule("MatMul")
def _fully_connected(op: Operation, _: Settings) -> Iterator[str]:
    """Check a product with a constant matrix or a vector, which becomes HTP's FullyConnected."""
    factor = op.input_at.get(1)
    if factor is None or not (factor.rank == 1 or (factor.rank == 2 and factor.constant)):
        return
    if _is_16_by_16(op) and not factor.constant:
        return
    if len(shape_of(op)) > 4:
        yield "with a constant matrix or a vector, its rank must be 4 at most"
    if data_type(op, op.inputs[0]) in QINT16:
        yield "with a constant matrix or a vector, its data cannot be quantized int16"


@rule("Gemm")
def _quantized_gemm(op: Operation, _: Settings) -> Iterator[str]:
    if _is_16_by_16(op):
        yield "its weights cannot have 16 bits"
    columns = (op.outputs[0].shape or ())[-1:]
    if op.input_at.get(2) in op.encodings and shape_of(op, 2) not in (columns, (1, *columns)):
        yield "when quantized, its bias must have one value for each column"


@rule("MatMulNBits")
def _packed_product(op: Operation, _: Settings) -> Iterator[str]:
    if 4 in op.input_at or 5 in op.input_at:
        yield "it must have no bias and no group indices"


@rule("QLinearMatMul")
def _one_scale_each(op: Operation, _: Settings) -> Iterator[str]:
    if any(math.prod(shape_of(op, position)) > 1 for position in (1, 4, 6)):
        yield "it must have one scale for each tensor"


@rule("Inverse")
def _inverse(op: Operation, _: Settings) -> Iterator[str]:
    if shape_of(op)[-2:] != (2, 2) or data_type(op, op.inputs[0]) != "float32":
        yield "its matrices must be 2 × 2, in float32"


@rule("Einsum")
def _einsum(op: Operation, _: Settings) -> Iterator[str]:
    """Refuse any equation but the few that the provider can build from a MatMul or a sum."""
    inputs, _arrow, result = op.text("equation", "").replace(" ", "").partition("->")
    left, _comma, right = inputs.partition(",")
    letters = dict.fromkeys(left + right + result)
    renamed = {ord(letter): ord("a") + index for index, letter in enumerate(letters)}
    equation = f"{left},{right}->{result}".translate(renamed)
    if equation not in _EQUATIONS and (equation != _SUMMED_EQUATION or op.encodings):
        yield "its equation is none of those that the provider can build"


# With the letters renamed in order of appearance.
_EQUATIONS = frozenset(
    """ab,bc->ac abc,acd->abd abcd,abde->abce abcde,abcef->abcdf
    ab,cb->ac abc,adc->abd abcd,abed->abce abcde,abcfe->abcdf
    abcd,aecb->aecd abcd,bed->abce""".split()  # noqa: SIM905
)
_SUMMED_EQUATION = "abcd,ced->abce"
