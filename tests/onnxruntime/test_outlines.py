"""The device's side of the provider's calls, given outlines that no ONNX Runtime has made."""

from array import array

import numpy as np
import onnx
import pytest

from htpsim.specs import device_spec
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest, RuleBroken
from htpsim_device.device import SimulatedDevice
from htpsim_device.native.calls import Exit, Start
from htpsim_device.native.ort.calls import OrtLoad, OrtOpen, OrtPartition, OrtRun
from tests.device.qnn.compiled_files import context_node, save_ep_context
from tests.onnxruntime.models import source_models
from tests.support import node, onnx_model, port

MODELS = source_models()


@pytest.fixture
def ask():
    device = SimulatedDevice(device_spec("SM8650", "faithful"))
    for _ in range(2):
        device.call(Start(program="app"), Caller())
    return lambda call, process="app#1": device.call(call, Caller(process))


def outline(model):
    return memoryview(onnx.shape_inference.infer_shapes(model).SerializeToString())


def partitions(ask, model, **options):
    session = ask(OrtOpen(options=options)).value
    reply = ask(OrtPartition(session=session, model="m.onnx", payload=outline(model)))
    return array("i", reply.payload.tobytes()).tolist()


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("split", {}, [0, -1, 1]),
        ("named_sizes", {}, [-1, -1]),
        ("quantized", {}, [-1, 0, 0, 0, -1]),
        ("quantized", {"offload_graph_io_quantization": "0"}, [0] * 5),
        ("quantized", {"session.disable_cpu_ep_fallback": "1"}, [0] * 5),
    ],
)
def test_each_node_gets_its_partition(ask, name, options, expected):
    assert partitions(ask, MODELS[name], **options) == expected


def test_a_dequantize_stays_with_its_operator_across_a_node_on_the_cpu(ask):
    """The weight's and the first input's could run in the first partition, but must not."""
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "early"),
        node("DequantizeLinear", "w scale zero", "weight"),
        node("Neg", "x", "negated"),
        node("Acos", "negated", "angle"),
        node("QuantizeLinear", "angle scale zero", "r"),
        node("DequantizeLinear", "r scale zero", "late"),
        node("Concat", "early late weight", "joined", axis=0),
        node("QuantizeLinear", "joined scale zero", "y"),
    ]
    constants = {"scale": np.array(0.5, "f"), "zero": np.array(0, "B"), "w": np.ones(4, "B")}
    model = onnx_model([port("x")], [port("y", [12], "uint8")], nodes, constants)
    assert partitions(ask, model, offload_graph_io_quantization="0") == [0, 1, 1, 0, -1, 1, 1, 1, 1]


def test_a_compiled_partition_needs_fixed_shapes(ask, tmp_path):
    path = save_ep_context(tmp_path / "m.onnx", [context_node(ep_cache_context=b"1")], shape=["n"])
    with pytest.raises(RuleBroken, match="needs tensors of fixed shape"):
        partitions(ask, onnx.load(path))


@pytest.mark.parametrize("payload", [b"\xff" * 9, b"", outline(MODELS["neg"])[:-12]])
def test_a_damaged_outline_is_refused(ask, payload):
    session = ask(OrtOpen(options={})).value
    with pytest.raises(RuleBroken, match="cannot be loaded: its outline"):
        ask(OrtLoad(session=session, payload=memoryview(payload)))


def test_a_run_must_name_a_partition_and_all_of_its_tensors(ask):
    session = ask(OrtOpen(options={})).value
    ask(OrtLoad(session=session, payload=outline(MODELS["neg"])))
    for partition, count, cause in ((1, 2, "no partition 1"), (0, 1, "has 2 inputs and outputs")):
        with pytest.raises(InvalidRequest, match=cause):
            ask(OrtRun(session=session, partition=partition, tensors=[{"shape": [4]}] * count))


def test_a_session_ends_with_its_process(ask):
    session = ask(OrtOpen(options={})).value
    ask(OrtLoad(session=session, payload=outline(MODELS["neg"])))
    assert [each.objects for each in ask(Exit()).findings] == [["context-1"], ["graph-1"]]
    with pytest.raises(RuleBroken, match="which has ended there"):
        ask(OrtRun(session=session, partition=0, tensors=[]), "app#2")
