"""The operator tests that ship with `onnx`, run through htpsim with every input registered.

`python -m tests.device.qnn.node_cases` runs them all, and prints the counts for docs/figures.md.
"""

import warnings
from collections import Counter

import numpy as np
import onnxruntime
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import htpsim
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from tests.support import registered


def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(op_type=None)


def has_tensor_ports(case):
    graph = case.model.graph
    return all(port.type.HasField("tensor_type") for port in (*graph.input, *graph.output))


def has_numpy_types(case):
    ports = (*case.model.graph.input, *case.model.graph.output)
    return all(port.type.tensor_type.elem_type in DTYPE_NAMES for port in ports)


def feeds_and_results(case):
    graph = case.model.graph
    for inputs, outputs in case.data_sets:
        yield (
            {port.name: _array(x) for port, x in zip(graph.input, inputs, strict=True)},
            {port.name: _array(y) for port, y in zip(graph.output, outputs, strict=True)},
        )


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def assert_matches(case, actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def passes_on_onnx_runtime(case):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            case.model.SerializeToString(), options, enable_fallback=0
        )
        for feeds, results in feeds_and_results(case):
            for name, actual in zip(results, session.run(list(results), feeds), strict=True):
                assert_matches(case, actual, results[name])
    except Exception:
        return False
    return True


def run_through_htpsim(case):
    for feeds, results in feeds_and_results(case):
        with htpsim.Device() as dev:
            ctx = dev.context()
            graph = ctx.load(case.model.SerializeToString(), dims=_open_dims(case, feeds))
            inputs = {name: registered(dev, ctx, each, each.dtype) for name, each in feeds.items()}
            outputs = graph.run(inputs)
            assert outputs.copied_bytes == 0
            for name, expected in results.items():
                assert_matches(case, outputs[name].read(), expected)


def _open_dims(case, feeds):
    return {
        dim.dim_param or f"{port.name}:{axis}": feeds[port.name].shape[axis]
        for port in case.model.graph.input
        for axis, dim in enumerate(port.type.tensor_type.shape.dim)
        if not dim.HasField("dim_value")
    }


def _outcome(case):
    if not has_tensor_ports(case):
        return "has sequences or optionals"
    if not passes_on_onnx_runtime(case):
        return "fails on ONNX Runtime itself"
    if not has_numpy_types(case):
        return "has strings, or numbers that NumPy lacks"
    try:
        run_through_htpsim(case)
    except (htpsim.DeviceError, AssertionError) as error:
        return f"FAILS {case.name}: {' '.join(str(error).split())[:200]}"
    return "passes"


if __name__ == "__main__":
    for outcome, count in Counter(map(_outcome, all_cases())).most_common():
        print(f"{count:5}  {outcome}")
