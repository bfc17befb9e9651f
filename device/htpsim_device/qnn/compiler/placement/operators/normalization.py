"""Normalizations and softmax."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    FLOAT,
    QINT16,
    QUANTIZED,
    QUINT8,
    QUINT16,
    UNSIGNED_QUANTIZED,
    data_type,
    needs_attribute,
    needs_constant,
    needs_one_output,
    rule,
    shape_of,
    takes,
)

_RMS = "RMSNormalization SimplifiedLayerNormalization"

takes("BatchNormalization", {FLOAT | UNSIGNED_QUANTIZED: 4}, lowest_rank=2)
takes("InstanceNormalization", {FLOAT | UNSIGNED_QUANTIZED: 4}, lowest_rank=3)
takes("GroupNormalization", {FLOAT: 4}, lowest_rank=3)
takes("LRN", {FLOAT | QUINT8: 4}, lowest_rank=3)
takes("LayerNormalization", {FLOAT | QUANTIZED: 4})
takes(_RMS, {FLOAT | UNSIGNED_QUANTIZED | QINT16: 4})
takes("LpNormalization", {FLOAT | ANY_QUANTIZED: 4})
takes("LogSoftmax", {FLOAT | UNSIGNED_QUANTIZED: 4})
takes("Softmax", {FLOAT | ANY_QUANTIZED: 5})

needs_constant("BatchNormalization", {1: "scale", 2: "bias", 3: "mean", 4: "variance"})
needs_one_output(f"BatchNormalization LayerNormalization {_RMS}")
needs_attribute("LpNormalization", "p", 2)


@rule(f"LayerNormalization {_RMS}")
def _over_the_last_axis(op: Operation, _: Settings) -> Iterator[str]:
    if op.attribute("axis", -1) not in (-1, len(shape_of(op)) - 1):
        yield "it must be on the last axis"


@rule(f"LayerNormalization {_RMS}")
def _scale_for_16_bits(op: Operation, _: Settings) -> Iterator[str]:
    scale = op.input_at.get(1)
    if scale is None or data_type(op, op.inputs[0]) not in QUINT16:
        return
    allowed = QUINT8 if op.type == "LayerNormalization" else UNSIGNED_QUANTIZED
    if data_type(op, scale) not in allowed:
        yield f"with 16-bit data, its scale cannot be {data_type(op, scale)}"


@rule("GroupNormalization InstanceNormalization")
def _positive_epsilon(op: Operation, _: Settings) -> Iterator[str]:
    if op.attribute("epsilon", 1e-5) <= 0:
        yield "its epsilon must be above 0"


@rule("LRN")
def _local_response(op: Operation, _: Settings) -> Iterator[str]:
    if op.attribute("size", 1) % 2 == 0:
        yield "its size must be odd"
    if min(op.attribute("alpha", 1.0), op.attribute("beta", 1.0)) <= 0:
        yield "its alpha and beta must be above 0"
