"""Operators that change a tensor's type."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    QUANTIZE,
    Operation,
    dtype_name,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    BOOL,
    FLOAT,
    INT,
    UINT8,
    UINT32,
    data_type,
    is_per_tensor,
    needs_constant,
    rule,
    takes,
)

_CASTABLE = FLOAT | INT | UINT32 | UINT8 | BOOL
# The types from which HTP casts only to some of the others.
_FEWER_TARGETS = {"float16": FLOAT | INT, "int16": INT, "uint32": _CASTABLE - {"float16"}}

takes("Cast", {_CASTABLE | {"int16"}: 5})
takes(QUANTIZE, {FLOAT: 5}, needs_fp16=False)
takes(DEQUANTIZE, {ANY_QUANTIZED: 5})
needs_constant(f"{QUANTIZE} {DEQUANTIZE}", {1: "scale", 2: "zero point"})


@rule("Cast")
def _cast(op: Operation, _: Settings) -> Iterator[str]:
    source, target = (dtype_name(each.element_type) for each in (op.inputs[0], op.outputs[0]))
    if target not in _FEWER_TARGETS.get(source, _CASTABLE):
        yield f"HTP cannot cast {source} to {target}"
    # Inside the graph the provider casts to int32 instead. An output must keep its type.
    if target == "int64" and op.outputs[0].is_port and source not in INT | UINT32:
        yield f"HTP cannot cast {source} to an int64 output"


@rule(f"{QUANTIZE} {DEQUANTIZE}")
def _lone_conversion(op: Operation, _: Settings) -> Iterator[str]:
    if not is_per_tensor(op):
        yield "it has several scales, which HTP takes only for a quantized node's weights"
    if op.type == QUANTIZE and (kind := data_type(op, op.outputs[0])) not in ANY_QUANTIZED:
        yield f"HTP has no {kind} form of it"
