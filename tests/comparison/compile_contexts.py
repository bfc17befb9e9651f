"""Compile small EPContext models into a folder, with ONNX Runtime's QNN provider.

Run it in a process of its own, since Qualcomm's libraries print to the standard streams.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime_qnn

from tests.support import node, onnx_model, port

PROVIDER = "QNNExecutionProvider"
FOLDER = Path(sys.argv[1])
WEIGHT = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)


def compile_to(name, nodes, shape=(1, 512), constants=None, config=None, **provider_options):
    ports = [port("x", shape)], [port("y", shape)]
    source = FOLDER / f"{name}-source.onnx"
    onnx.save(onnx_model(*ports, nodes, constants or {"w": WEIGHT}), source)
    options = onnxruntime.SessionOptions()
    wanted = {"ep.context_enable": "1", "ep.context_file_path": str(FOLDER / f"{name}.onnx")}
    for key, value in (wanted | (config or {})).items():
        options.add_session_config_entry(key, value)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    backend = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": "57"}
    options.add_provider_for_devices(devices, backend | provider_options)
    onnxruntime.InferenceSession(source, options, enable_fallback=0)


onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
product = [node("MatMul", "x w", "y")]
compile_to("beside", product, vtcm_mb="8")
compile_to("embedded", product, config={"ep.context_embed_mode": "1"})
compile_to("two-chips", product, soc_model="43,69", vtcm_mb="8,8")
compile_to("mixed", [node("MatMul", "x w", "a"), node("Erf", "a", "b"), node("MatMul", "b w", "y")])
sharing = {"ep.share_ep_contexts": "1"}
compile_to("prefill", product, (16, 512), config=sharing)
compile_to("decode", product, config=sharing | {"ep.stop_share_ep_contexts": "1"})
compile_to(
    "spilling",
    [node("Conv", "x w", "a"), node("GlobalAveragePool", "a", "b"), node("Mul", "a b", "y")],
    (1, 32, 256, 256),
    {"w": WEIGHT[:32, :32].reshape(32, 32, 1, 1)},
    vtcm_mb="2",
    enable_htp_spill_fill_buffer="1",
)
