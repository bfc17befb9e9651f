"""Find the scale and offset of quantized tensors, so that a graph's ports can report them."""

from collections.abc import Iterator

from onnx import numpy_helper

from htpsim_device.qnn.compiler.network import DEQUANTIZE, QUANTIZE, RESHAPES
from htpsim_device.qnn.compiler.reading.shapes import Inference
from htpsim_device.qnn.graphs.calls import Quantization

_MOVES = RESHAPES | {"Identity", "Transpose"}
# The position of each quantized input's scale, by the input's own position, and then that of
# the output's scale. The zero point always follows its scale.
_INPUT_SCALES = {
    DEQUANTIZE: {0: 1},
    **{op: {0: 1, 3: 4} for op in ("QLinearAdd", "QLinearConv", "QLinearMatMul", "QLinearMul")},
}
_OUTPUT_SCALES = {op: 6 for op in _INPUT_SCALES if op != DEQUANTIZE} | {QUANTIZE: 1}


def encodings(inference: Inference) -> dict[str, Quantization]:
    """Return the scale and offset of each tensor that has one constant pair of them.

    A tensor that is only reshaped or transposed shares them with the tensor on the other side.
    """
    found = dict(_stated_encodings(inference))
    moves = [
        (node.input[0], node.output[0])
        for _, node in inference.nodes
        if node.op_type in _MOVES and node.input and node.output
    ]
    for known, unknown in (*moves, *((result, source) for source, result in reversed(moves))):
        if known in found:
            found.setdefault(unknown, found[known])
    return found


def _stated_encodings(inference: Inference) -> Iterator[tuple[str, Quantization]]:
    """Yield each tensor for which a node gives one scale and zero point, with its encoding."""
    for _, node in inference.nodes:
        places = [
            (node.input[i : i + 1], at) for i, at in _INPUT_SCALES.get(node.op_type, {}).items()
        ]
        if node.op_type in _OUTPUT_SCALES:
            places.append((node.output[:1], _OUTPUT_SCALES[node.op_type]))
        for names, at in places:
            contents = [inference.values[name].content for name in node.input[at : at + 2] if name]
            arrays = [numpy_helper.to_array(each) for each in contents if each is not None]
            if names and arrays and [array.size for array in arrays] == [1] * len(contents):
                scale, zero_point, *_ = (*(array.item() for array in arrays), 0)
                if 0 < scale < float("inf") and isinstance(zero_point, int):
                    yield names[0], Quantization(scale=scale, offset=-zero_point)
