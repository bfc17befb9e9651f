"""Embeds a sentence with MiniLM on Qualcomm's NPU. Every input and output is copied, on each run.

Usage: python embed.py MODEL, where MODEL is onnx/model.onnx of Xenova/all-MiniLM-L6-v2.
"""

import sys

import numpy as np
import onnxruntime as ort
import onnxruntime_qnn as qnn

TOKENS = [101, 7592, 2088, 102]  # "hello world"
LENGTH = 128

ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.EP_NAME]
options = ort.SessionOptions()
options.add_free_dimension_override_by_name("batch_size", 1)
options.add_free_dimension_override_by_name("sequence_length", LENGTH)
options.add_provider_for_devices(
    devices, {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "57"}
)
session = ort.InferenceSession(sys.argv[1], options)

inputs = {each.name: np.zeros((1, LENGTH), np.int64) for each in session.get_inputs()}
inputs["input_ids"][0, : len(TOKENS)] = TOKENS
inputs["attention_mask"][0, : len(TOKENS)] = 1
for _ in range(3):
    (hidden,) = session.run(None, inputs)
print(*(f"{value:.4f}" for value in hidden[0, 0, :4]))
