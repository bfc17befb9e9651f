"""Operators that work on each element by itself."""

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
    UNSIGNED_QUANTIZED,
    needs_attribute,
    needs_constant,
    rule,
    takes,
)

takes("Atan Ceil Cos Floor HardSwish Log Round Sin", {FLOAT | QUANTIZED: 4})
takes("Elu Sqrt Tanh", {FLOAT | ANY_QUANTIZED: 4})
takes("Exp Pow", {FLOAT | QUANTIZED: 5})
takes("PRelu Relu Sigmoid", {FLOAT | ANY_QUANTIZED: 5})
takes("Abs Clip", {FLOAT | INT | QUANTIZED: 5})
takes("Asin", {QUANTIZED: 4})
takes("Gelu", {FLOAT: 5, QUANTIZED: 4, QINT16: 5})
takes("HardSigmoid", {FLOAT: 4, UNSIGNED_QUANTIZED: 5})
takes("LeakyRelu", {FLOAT | UNSIGNED_QUANTIZED: 5})
takes("Neg", {FLOAT | UNSIGNED_QUANTIZED: 4})
takes("Sign", {FLOAT: 5, QUANTIZED: 4})
takes("Selu Softplus", {FLOAT: 4})
takes("IsNaN Mean QuickGelu Reciprocal Sum Swish Tan ThresholdedRelu", {FLOAT: 5})
takes("Bernoulli RandomNormalLike RandomUniformLike", {FLOAT: 5})

takes("Add Div Sub", {FLOAT | INT | ANY_QUANTIZED: 5})
takes("Mul", {FLOAT | INT | UINT32 | ANY_QUANTIZED: 5})
takes("Max", {FLOAT: 4, INT | UINT32 | ANY_QUANTIZED: 5})
takes("Min", {FLOAT: 4, INT | UINT32 | QUANTIZED: 5})
takes("Mod", {FLOAT | INT | UINT32 | UINT8 | {"int8", "int16", "uint16"}: 4})  # Cast to float.
takes("Equal Greater GreaterOrEqual Less LessOrEqual", {FLOAT | INT | ANY_QUANTIZED: 5})
takes("And Not Or Xor", {BOOL: 4})
takes("Where", {FLOAT | INT | ANY_QUANTIZED: 5}, data_position=1)

needs_constant("Clip", {1: "minimum", 2: "maximum"})
needs_attribute("Mod", "fmod", 0)


@rule("Max Mean Min Sum")
def _variadic(op: Operation, _: Settings) -> Iterator[str]:
    """Check an operator of many inputs, which the provider builds from binary operations."""
    if len(op.input_at) < 2:
        yield "it must have two inputs or more"
    if len(op.input_at) > 2 and op.encodings and op.outputs[0].rank > 4:
        yield "with three quantized inputs or more, its rank must be 4 at most"


@rule("Clip")
def _clip(op: Operation, _: Settings) -> Iterator[str]:
    if not op.encodings and any(
        low > high for low, high in zip(op.values_at(1), op.values_at(2), strict=False)
    ):
        yield "its minimum is above its maximum"


@rule("Pow")
def _power(op: Operation, _: Settings) -> Iterator[str]:
    if len({each.element_type for each in op.inputs}) > 1:
        yield "its exponent must have the type of its base"
