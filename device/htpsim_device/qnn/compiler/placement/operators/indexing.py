"""Operators that read or write the elements that a tensor of indices names."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
    dtype_name,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    BOOL,
    FLOAT,
    INT,
    INT32,
    UINT8,
    UINT32,
    UNSIGNED_QUANTIZED,
    data_type,
    needs_attribute,
    needs_constant,
    rule,
    shape_of,
    takes,
)

takes("Gather", {FLOAT | INT | UINT32 | BOOL | ANY_QUANTIZED: 5})
takes("GatherElements", {FLOAT | INT | BOOL | UNSIGNED_QUANTIZED: 5})
takes("GatherND", {FLOAT: 4, INT32: 5})
takes("ScatterElements", {FLOAT | INT | UINT8 | {"uint16"} | UNSIGNED_QUANTIZED: 4})
takes("ScatterND", {FLOAT | INT | UINT32 | BOOL: 5})
takes("OneHot", {INT | UINT32: 3})
takes("ai.onnx.ml.ArrayFeatureExtractor", {FLOAT | INT: 5})

needs_constant("OneHot", {1: "depth", 2: "values"})
needs_attribute("ScatterElements", "reduction", "none", "add", "mul", "max")
needs_attribute("ScatterND", "reduction", "none", "add", "mul")


@rule("Gather")
def _gather(op: Operation, _: Settings) -> Iterator[str]:
    result = op.outputs[0]
    if data_type(op, result) == "int64" and result.is_port and not shape_of(op, 1):
        yield "with a scalar index, it cannot write an int64 output"


@rule("GatherND")
def _gather_nd(op: Operation, _: Settings) -> Iterator[str]:
    if op.attribute("batch_dims", 0) and op.inputs[0].is_float:
        yield "in floating point, its batch_dims must be 0"
    if op.outputs[0].shape == ():
        yield "its result must not be a scalar"


@rule("ScatterElements")
def _scatter_elements(op: Operation, _: Settings) -> Iterator[str]:
    if op.inputs[0].is_float and op.text("reduction", "none") in ("mul", "max"):
        yield "in floating point, its reduction must be none or add"


@rule("ScatterND")
def _scatter_nd(op: Operation, _: Settings) -> Iterator[str]:
    if len(shape_of(op, 1)) == 1:
        yield "its indices must have two axes or more"


@rule("OneHot")
def _one_hot(op: Operation, _: Settings) -> Iterator[str]:
    if (kind := dtype_name(op.outputs[0].element_type)) not in ("float32", "int32"):
        yield f"HTP has no {kind} form of it"
