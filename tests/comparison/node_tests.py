"""ONNX's own operator tests as models to place: as they are, and quantized to QDQ form."""

import contextlib
import io
import logging
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

from tests.device.qnn import node_cases

COMMON_OPERATORS = frozenset(
    """Abs Add ArgMax AveragePool BatchNormalization Clip Concat Conv ConvTranspose DepthToSpace
    Div Elu Exp Expand Flatten Gather Gelu Gemm GlobalAveragePool HardSigmoid HardSwish
    InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax MatMul Max MaxPool Min Mul
    Neg PRelu Pad Pow ReduceMax ReduceMean ReduceSum Relu Reshape Resize Sigmoid Slice Softmax
    Split Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
ACTIVATIONS = {"w8a8": quantization.QuantType.QUInt8, "w8a16": quantization.QuantType.QUInt16}


def static_cases():
    """The tests whose inputs and outputs are tensors of NumPy's types, with fixed shapes."""
    cases = filter(node_cases.has_numpy_types, node_cases.all_cases())
    return sorted(filter(_is_static, cases), key=lambda case: case.name)


def _is_static(case):
    graph = case.model.graph
    types = [port.type.tensor_type for port in (*graph.input, *graph.output)]
    dims = (dim for each in types for dim in each.shape.dim)
    return all(each.HasField("shape") for each in types) and all(
        dim.HasField("dim_value") for dim in dims
    )


def is_common(case):
    graph = case.model.graph
    return (
        len(graph.node) == 1
        and graph.node[0].op_type in COMMON_OPERATORS
        and any(port.type.tensor_type.elem_type == TensorProto.FLOAT for port in graph.input)
    )


def with_constants(case):
    """The model with all inputs but one made constant, as in a real network, and that input.

    The tests feed even a Reshape's shape and a Conv's weights at run time.
    """
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    feeds, _ = next(node_cases.feeds_and_results(case))
    varying = next((name for name, array in feeds.items() if array.dtype.kind == "f"), None)
    varying = varying or next(iter(feeds))
    for port in list(model.graph.input):
        if port.name != varying:
            model.graph.input.remove(port)
            model.graph.initializer.append(numpy_helper.from_array(feeds[port.name], port.name))
    return model, {varying: feeds[varying]}


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self._left = iter([feeds])

    def get_next(self):
        return next(self._left, None)


def quantized(model, feeds, scheme):
    """The model as ONNX Runtime's quantizer makes it for QNN, calibrated on one batch."""
    logging.disable(logging.WARNING)  # Its advice is for real models.
    try:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            source, result = Path(folder, "float.onnx"), Path(folder, "qdq.onnx")
            onnx.save(model, source)
            config = get_qnn_qdq_config(
                source, OneBatch(feeds), activation_type=ACTIVATIONS[scheme]
            )
            quantization.quantize(source, result, config)
            return onnx.load(result)
    finally:
        logging.disable(logging.NOTSET)
