"""An exact product of uint8 matrices, from ONNX Runtime. NumPy's is hundreds of times slower."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NAMES = ("a", "b", "a_zero_point", "b_zero_points")


def integer_product(
    a: NDArray[np.uint8], b: NDArray[np.uint8], a_zero_point: int, b_zero_points: NDArray[np.uint8]
) -> NDArray[np.int32]:
    """(a - a_zero_point) @ (b - b_zero_points), with one zero point for each column of b."""
    values = (a, b, np.array(a_zero_point, np.uint8), b_zero_points)
    product: NDArray[np.int32] = _session().run(None, dict(zip(_NAMES, values, strict=True)))[0]
    return product


@cache
def _session() -> Any:
    """The model is ours and fixed, so it is safe to run in any process."""
    import onnxruntime
    from onnx import TensorProto, helper

    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", _NAMES, ["y"])],
        "integer_product",
        [helper.make_tensor_value_info(name, TensorProto.UINT8, None) for name in _NAMES],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
