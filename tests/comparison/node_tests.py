"""ONNX's own operator tests as models to place: as they are, and quantized to QDQ form."""

import contextlib
import io
import logging
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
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
_NEWEST_OPSET = 25  # Some tests, Gemm's among them, use an opset that ONNX Runtime cannot load.
ACTIVATIONS = {"w8a8": quantization.QuantType.QUInt8, "w8a16": quantization.QuantType.QUInt16}


def as_they_are():
    """Each test's name and model."""
    return [(case.name, case.model) for case in _static_cases()]


def in_qdq_form():
    """Each float test of a common operator, quantized to w8a8 and w8a16 in turn."""
    for case, scheme in zip(filter(_is_common, _static_cases()), cycle(ACTIVATIONS), strict=False):
        model, feeds = _with_constants(case)
        (opset,) = model.opset_import
        if opset.version > _NEWEST_OPSET and _is_valid_in(model, _NEWEST_OPSET):
            opset.version = _NEWEST_OPSET
        if _runs(model, feeds):
            yield case.name, quantized(model, feeds, scheme)


def _is_valid_in(model, opset):
    """Whether its node has no attribute that a later opset added."""
    (node,) = model.graph.node
    known = onnx.defs.get_schema(node.op_type, opset).attributes
    return all(attribute.name in known for attribute in node.attribute)


def _runs(model, feeds):
    """Whether the quantizer can calibrate it: it runs, and its values have a finite range."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        arrays = [*feeds.values(), *session.run(None, feeds)]
    except Exception:
        return False
    return all(array.size and np.isfinite(array).all() for array in arrays)


def _static_cases():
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


def _is_common(case):
    graph = case.model.graph
    return (
        len(graph.node) == 1
        and graph.node[0].op_type in COMMON_OPERATORS
        and any(port.type.tensor_type.elem_type == TensorProto.FLOAT for port in graph.input)
    )


def _with_constants(case):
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
