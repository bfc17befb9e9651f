"""Operators that reshape, copy or pad a tensor without computing on its values."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    BOOL,
    FLOAT,
    INT,
    QINT16,
    QUANTIZED,
    UINT8,
    UINT32,
    data_type,
    has_parameters,
    needs_attribute,
    needs_constant,
    needs_elements,
    rule,
    shape_of,
    takes,
)

_ALL = FLOAT | INT | UINT32 | BOOL | ANY_QUANTIZED

takes("Flatten Reshape Squeeze Unsqueeze", {_ALL | UINT8: 5})
takes("Concat", {_ALL: 5})
takes("Expand", {_ALL - QINT16: 5, BOOL: 4})
takes("Slice", {FLOAT | INT | UINT8 | BOOL | ANY_QUANTIZED: 5})
takes("Split", {FLOAT | INT | BOOL | ANY_QUANTIZED: 5})
takes("Identity", {FLOAT | BOOL: 5, INT | UINT32: 4})
takes("Transpose", {FLOAT | BOOL | QUANTIZED: 5, INT | UINT32 | QINT16: 4})
takes("Tile", {FLOAT | QUANTIZED: 5, INT | BOOL: 4}, lowest_rank=1)
takes("Pad", {FLOAT | ANY_QUANTIZED: 5}, lowest_rank=1)
takes("DepthToSpace SpaceToDepth", {FLOAT | QUANTIZED: 4})

needs_constant("Expand", {1: "shape"})
has_parameters("Reshape", {1: "shape"})
has_parameters("Squeeze Unsqueeze", {1: "axes"})
needs_constant("Slice", {1: "starts", 2: "ends", 3: "axes", 4: "steps"})
needs_constant("Split", {1: "sizes"})
needs_constant("Tile", {1: "repeats"})
needs_constant("Pad", {1: "amounts", 2: "value"})
needs_elements("Pad Slice Split")
needs_attribute("Pad", "mode", "constant", "reflect", "edge")


@rule("Reshape")
def _reshape(op: Operation, _: Settings) -> Iterator[str]:
    """Check a Reshape with `allowzero`, whose shape the provider must read to look for zeros."""
    target = op.input_at.get(1)
    if op.attribute("allowzero", 0) and target and (not target.constant or 0 in target.values):
        yield "with allowzero, its shape must be constant and have no 0"


@rule("Transpose")
def _transpose(op: Operation, _: Settings) -> Iterator[str]:
    if data_type(op, op.inputs[0]) == "int64" and op.inputs[0].is_port and op.outputs[0].is_port:
        yield "in int64, it cannot lead straight from an input to an output"


@rule("Pad")
def _pad(op: Operation, _: Settings) -> Iterator[str]:
    amounts, mode = op.values_at(1) or op.attribute("pads", []), op.text("mode", "constant")
    if 3 in op.input_at:
        yield "it must give amounts for every axis, and not name its axes"
    if mode == "reflect" and min(amounts, default=0) < 0:
        yield "it cannot crop in reflect mode"
    if mode == "reflect" and any(
        n >= size for n, size in zip(amounts, shape_of(op) * 2, strict=False)
    ):
        yield "it reflects more than the axis holds"
