"""Find nodes for which ONNX Runtime computes another shape than ONNX infers.

The inferred shape is close enough for the plan, but an output cannot be bound in advance by it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_POOLS = ("MaxPool", "AveragePool", "LpPool")
_RESIZES = ("Resize", "Upsample")
DISPUTABLE = frozenset((*_POOLS, *_RESIZES, "Slice"))
_TO_THE_END = (2**31 - 1, 2**63 - 1)


def is_disputed(
    node: onnx.NodeProto,
    contents: Sequence[onnx.TensorProto | None],
    before: Sequence[int],
    after: Sequence[int],
) -> bool:
    """Tell whether ONNX Runtime may give the node's result another shape than `after`.

    `before` is the shape of its first input, and `contents` are its inputs' values where known.
    """
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    arrays = {i: numpy_helper.to_array(each).ravel() for i, each in enumerate(contents) if each}
    if node.op_type in _POOLS:
        return _pool_differs(attributes, before[2:], after[2:])
    if node.op_type in _RESIZES:
        scales = arrays.get(1 if len(node.input) == 2 else 2, attributes.get("scales", ()))
        axes = attributes.get("axes", range(len(before)))
        # ONNX multiplies in float64, where 10 × float32(0.7) falls short of 7.
        return any(
            np.floor(np.float32(before[axis]) * np.float32(scale)) != after[axis]
            for axis, scale in zip(axes, scales, strict=False)
        )
    # Stepping backwards, ONNX Runtime takes the largest integer for the far end.
    ends_and_steps = zip(arrays.get(2, ()), arrays.get(4, ()), strict=False)
    return any(step < 0 and int(end) in _TO_THE_END for end, step in ends_and_steps)


def _pool_differs(attributes: dict[str, Any], before: Sequence[int], after: Sequence[int]) -> bool:
    if attributes.get("auto_pad") in (b"SAME_UPPER", b"SAME_LOWER"):
        dilated = any(step > 1 for step in attributes.get("dilations", ()))
        return dilated or bool(attributes.get("ceil_mode"))
    strides = attributes.get("strides", [1] * len(before))
    pads = attributes.get("pads", [0] * len(before))
    # Before opset 22, ONNX counts a last window that starts in the padding.
    return bool(attributes.get("ceil_mode")) and any(
        (windows - 1) * stride >= size + pad
        for size, windows, stride, pad in zip(before, after, strides, pads, strict=False)
    )
