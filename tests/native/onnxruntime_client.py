"""ONNX Runtime's QNN provider with its shared-memory allocator on, as a program to be run."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxruntime_qnn

PROVIDER = "QNNExecutionProvider"

# Under its own name, `htpsim run` would put htpsim's provider in its place.
library = Path(sys.argv[1]).with_name("libreal_provider.so")
library.symlink_to(onnxruntime_qnn.get_library_path())
ort.register_execution_provider_library(PROVIDER, str(library))
options = ort.SessionOptions()
options.add_provider_for_devices(
    [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER],
    {
        "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
        "soc_model": "57",
        "enable_htp_shared_memory_allocator": "1",
    },
)
session = ort.InferenceSession(sys.argv[1], options, enable_fallback=0)
(y,) = session.run(None, {"x": np.array([-1, 2, -3, 4], np.float32)})
print("result", session.get_providers()[0], y.round().tolist())
print(*(line for line in Path("/proc/self/maps").read_text().split() if "cdsprpc" in line))
