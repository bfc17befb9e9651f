"""Does as embed.py, with its tensors in memory that the NPU shares, so that nothing is copied."""

import sys

import numpy as np
import onnxruntime as ort

TOKENS = [101, 7592, 2088, 102]  # "hello world"
LENGTH = 128

options = ort.SessionOptions()
options.add_free_dimension_override_by_name("batch_size", 1)
options.add_free_dimension_override_by_name("sequence_length", LENGTH)
qnn_options = {"backend_type": "htp", "enable_htp_shared_memory_allocator": "1"}
session = ort.InferenceSession(sys.argv[1], options, [("QNNExecutionProvider", qnn_options)])

shared = ort.OrtMemoryInfo(
    "QnnHtpShared", ort.OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, ort.OrtMemType.CPU
)
binding = session.io_binding()
values = {"input_ids": TOKENS, "attention_mask": [1] * len(TOKENS), "token_type_ids": []}
for name, start in values.items():
    tensor = ort.OrtValue.ortvalue_from_shape_and_type([1, LENGTH], np.int64, memory_info=shared)
    tensor.numpy()[0] = start + [0] * (LENGTH - len(start))
    binding.bind_ortvalue_input(name, tensor)
hidden = ort.OrtValue.ortvalue_from_shape_and_type([1, LENGTH, 384], np.float32, memory_info=shared)
binding.bind_ortvalue_output("last_hidden_state", hidden)

for _ in range(3):
    session.run_with_iobinding(binding)
print(*(f"{value:.4f}" for value in hidden.numpy()[0, 0, :4]))
