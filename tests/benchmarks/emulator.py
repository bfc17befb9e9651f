"""A QDQ ResNet-18, beside Qualcomm's x86 HTP emulator. That is the optional extra `qnn`."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

import htpsim
from tests.benchmarks.timing import beside
from tests.support import node, onnx_model, port, registered

IMAGE = (1, 3, 224, 224)


def float_resnet18(chance):
    """Build ResNet-18 (He et al.), with random weights and the batch normalizations folded."""
    nodes, weights = [], {}

    def layer(op, inputs, **attributes):
        nodes.append(node(op, inputs, f"t{len(nodes)}", **attributes))
        return f"t{len(nodes) - 1}"

    def weight(*shape):
        name = f"w{len(weights)}"
        weights[name] = chance.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        return name

    def conv(x, before, after, size, stride):
        sizes = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return layer("Conv", f"{x} {weight(after, before, size, size)}", **sizes)

    x, before = layer("Relu", conv("x", 3, 64, 7, 2)), 64
    x = layer("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = after // before
        branch = conv(layer("Relu", conv(x, before, after, 3, stride)), after, after, 3, 1)
        skip = x if stride == 1 else conv(x, before, after, 1, stride)
        x, before = layer("Relu", layer("Add", f"{branch} {skip}")), after
    x = layer("Flatten", layer("GlobalAveragePool", x))
    y = layer("Gemm", f"{x} {weight(1000, 512)}", transB=1)
    return onnx_model([port("x", IMAGE)], [port(y, (1, 1000))], nodes, weights)


class OneImage(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = iter([feeds])

    def get_next(self):
        return next(self.left, None)


def emulated(path):
    """Open a model on Qualcomm's x86 emulator, with no fallback to the CPU."""
    import onnxruntime_qnn

    provider = "QNNExecutionProvider"
    onnxruntime.register_execution_provider_library(provider, onnxruntime_qnn.get_library_path())
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider],
        {
            "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
            "soc_model": "57",
            "offload_graph_io_quantization": "0",
        },
    )
    return onnxruntime.InferenceSession(path, options)


def resnet18_beside_the_emulator():
    chance = np.random.default_rng(0)
    feeds = {"x": chance.random(IMAGE, np.float32)}
    logging.disable(logging.WARNING)  # The quantizer's advice is for real models.
    with tempfile.TemporaryDirectory() as folder, htpsim.Device() as dev:
        path = Path(folder, "resnet18.onnx")
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            float_resnet18(chance),
            path,
            OneImage(feeds),
            activation_type=unsigned,
            weight_type=unsigned,
        )
        session, ctx = emulated(path), dev.context()
        graph, inputs = ctx.load(path), {"x": registered(dev, ctx, feeds["x"])}
        return beside(lambda: graph.run(inputs), lambda: session.run(None, feeds), 7)
