"""Checks that MiniLM gives the same results with QNN as without: `python compare.py MODEL`."""

import sys

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.add_free_dimension_override_by_name("batch_size", 1)
options.add_free_dimension_override_by_name("sequence_length", 128)
results = []
for provider in ("QNNExecutionProvider", "CPUExecutionProvider"):
    session = ort.InferenceSession(sys.argv[1], options, [provider])
    assert session.get_providers()[0] == provider
    inputs = {each.name: np.ones((1, 128), np.int64) for each in session.get_inputs()}
    results += session.run(None, inputs)
np.testing.assert_allclose(*results, atol=1e-5)
