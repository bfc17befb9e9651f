"""An exact product of uint8 matrices, from ONNX Runtime. NumPy's is hundreds of times slower."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_INPUTS = {"x": "FLOAT", "reciprocal": "FLOAT", "x0": "UINT8", "w": "UINT8", "w0": "UINT8"}


def quantized_product(
    x: NDArray[np.float32],
    reciprocal: np.float32,
    zero_point: int,
    weights: NDArray[np.uint8],
    column_zero_points: NDArray[np.uint8],
) -> NDArray[np.int32]:
    """Quantize x to codes, and return (codes - zero_point) @ (weights - column_zero_points).

    The codes are round(x * reciprocal) + zero_point, with ties to even, clamped to uint8.
    """
    values = (x, np.array(reciprocal), np.array(zero_point, np.uint8), weights, column_zero_points)
    product: NDArray[np.int32] = _session().run(["y"], dict(zip(_INPUTS, values, strict=True)))[0]
    return product


@cache
def _session() -> Any:
    """Build the ONNX Runtime session. Its model is fixed, so it need not run in a worker."""
    import onnxruntime
    from onnx import TensorProto, helper

    graph = helper.make_graph(
        [
            # QuantizeLinear divides, which rounds differently. So multiply, and give it scale 1.
            helper.make_node("Constant", [], ["one"], value_float=1.0),
            helper.make_node("Mul", ["x", "reciprocal"], ["steps"]),
            helper.make_node("QuantizeLinear", ["steps", "one", "x0"], ["codes"]),
            helper.make_node("MatMulInteger", ["codes", "w", "x0", "w0"], ["y"]),
        ],
        "quantized_product",
        [
            helper.make_tensor_value_info(name, getattr(TensorProto, element), None)
            for name, element in _INPUTS.items()
        ],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
