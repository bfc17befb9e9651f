"""Which operations HTP runs.

The limits are those that onnxruntime/onnxruntime-qnn checks, and the highest rank in Qualcomm's
operator history (document 80-63442). Real limits also vary with the SDK's version.
"""

from collections.abc import Iterator

from onnx import TensorProto

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    FIXED_16,
    FLOATS,
    QUANTIZE,
    Operation,
    dtype_name,
)

_ANY_RANK = range(6)
_RANKS = {
    **dict.fromkeys(("AveragePool", "Conv", "ConvTranspose", "MaxPool"), range(3, 6)),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool", "Resize", "Upsample"), range(3, 6)),
    **dict.fromkeys(("InstanceNormalization", "LRN"), range(3, 5)),
    **dict.fromkeys(("ArgMax", "ArgMin", "BatchNormalization", "RMSNormalization"), range(5)),
}
_INTEGERS = (f"{sign}INT{bits}" for sign in ("", "U") for bits in (4, 8, 16, 32, 64))
_TYPES = FLOATS | set(map(TensorProto.DataType.Value, ("UNDEFINED", "BOOL", *_INTEGERS)))
# The inputs, by position, that configure an operator and so must be known when it is compiled.
PARAMETERS: dict[str, dict[int, str]] = {
    "BatchNormalization": {1: "scale", 2: "bias", 3: "mean", 4: "variance"},
    "Clip": {1: "minimum", 2: "maximum"},
    "Expand": {1: "shape"},
    "LSTM": {4: "sequence lengths"},
    "Pad": {1: "amounts", 2: "value"},
    "Slice": {1: "starts", 2: "ends", 3: "axes", 4: "steps"},
    "Split": {1: "sizes"},
    "Tile": {1: "repeats"},
    "Upsample": {1: "scales"},
    # The rest are assumed.
    "Reshape": {1: "shape"},
    "Resize": {1: "region or scales", 2: "scales", 3: "sizes"},
    "TopK": {1: "k"},
    **{op: {1: "scale", 2: "zero point"} for op in (QUANTIZE, DEQUANTIZE)},
    **{op: {1: "axes"} for op in ("CumSum", "Squeeze", "Unsqueeze")},
    **{f"Reduce{how}": {1: "axes"} for how in ("L2", "Max", "Mean", "Min", "Prod", "Sum")},
}
_ONLY_VALUES: dict[str, dict[str, float]] = {
    "Gemm": {"alpha": 1.0, "beta": 1.0},
    "LpNormalization": {"p": 2},
}
_MULTIPLIES = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})


class Support:
    def __init__(self, chip: Settings) -> None:
        self._chip = chip
        self._operators = frozenset(chip.operators)

    def obstacle(self, op: Operation) -> str | None:
        """Why HTP cannot run it, if it cannot."""
        if op.type not in self._operators:
            return "HTP has no such operator"
        return next(self._operand_obstacles(op), None) or next(_setting_obstacles(op), None)

    def runs_dynamically(self, op: Operation) -> bool:
        return (
            "dynamic-shapes" in self._chip.features
            and op.type in self._chip.dynamic_operators
            and all(each.element_type in FIXED_16 for each in (*op.activations, *op.outputs))
        )

    def _operand_obstacles(self, op: Operation) -> Iterator[str]:
        ranks, features = _RANKS.get(op.type, _ANY_RANK), self._chip.features
        for index, operand in enumerate((*op.activations, *op.outputs)):
            allowed = ranks if index == 0 else _ANY_RANK
            if operand.shape is not None and len(operand.shape) not in allowed:
                yield f"its rank is {len(operand.shape)}, and HTP takes {ranks[0]} to {ranks[-1]}"
            if operand.element_type not in _TYPES:
                yield f"HTP has no {dtype_name(operand.element_type)}"
            if (
                operand.is_float
                and "fp16" not in features
                and op.type not in (QUANTIZE, DEQUANTIZE)
            ):
                yield "this chip's HTP has no floating point"
        factors = [operand.element_type in FIXED_16 for operand in op.inputs[:2]]
        if op.type in _MULTIPLIES and all(factors) and "16a16w" not in features:
            yield "this chip's HTP cannot multiply 16 bits by 16 bits"


def _setting_obstacles(op: Operation) -> Iterator[str]:
    for index, role in PARAMETERS.get(op.type, {}).items():
        if index in op.input_at and not op.input_at[index].constant:
            yield f"its {role} must be constant"
    for name, only in _ONLY_VALUES.get(op.type, {}).items():
        if op.attribute(name, only) != only:
            yield f"its {name} must be {only:g}"
    if op.type == "LayerNormalization" and (shape := op.outputs[0].shape):
        if op.attribute("axis", -1) % len(shape) != len(shape) - 1:
            yield "it must be on the last axis"
        if len(op.outputs) > 1:
            yield "it must have one output"
