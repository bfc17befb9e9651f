import numpy as np
import onnx
import onnxruntime
import pytest

import htpsim
from tests.support import holdings, node, onnx_model, port, registered

WEIGHT = np.arange(4, dtype=np.float32)


def adder(shape=(4,)):
    ports = [port("x", shape)], [port("y", shape)]
    return onnx_model(*ports, [node("Add", "x w", "y")], {"w": WEIGHT})


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "adder.onnx"
    onnx.save(adder(), path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def test_a_model_loads_from_bytes_with_its_dimensions_fixed(dev, ctx):
    graph = ctx.load(adder(("batch", 4)).SerializeToString(), dims={"batch": 2})
    assert [p.shape for p in (*graph.inputs, *graph.outputs)] == [(2, 4), (2, 4)]
    assert graph.run({"x": registered(dev, ctx, np.zeros((2, 4)))})["y"].read()[1, 3] == 3


def test_the_sdk_reads_external_data_on_its_own_side(dev, ctx, external):
    result = ctx.load(external).run({"x": registered(dev, ctx, [1] * 4)})
    assert result["y"].read().tolist() == [1, 2, 3, 4]


def test_the_device_never_follows_external_data(ctx, external):
    with pytest.raises(htpsim.InvalidRequest, match="reads no files"):
        ctx.load(external.read_bytes())


def test_missing_external_data_is_named(ctx, external):
    (external.parent / "weights").unlink()
    with pytest.raises(htpsim.InvalidRequest, match="external data"):
        ctx.load(external)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "no graph"),
        (b"<html>Not found</html>", "not ONNX"),
        (adder().SerializeToString()[:40], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=["empty", "page", "cut", "pointer"],
)
def test_what_is_no_model_is_refused(dev, ctx, raw, cause):
    before = holdings(dev)
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        ctx.load(raw)
    assert holdings(dev) == before


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Rellu", "x", "y")], "nearest are 'Relu'"),
        ([node("Relu", "z", "y")], "'z'"),
        ([node("Softmax", "x", "y", axsi=0)], "no attribute 'axsi'"),
        ([node("Concat", "x x", "y", axis=0)], r"nodes make float32\[8\]"),
    ],
)
def test_wrong_nodes_are_refused(ctx, nodes, cause):
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        ctx.build([port("x")], [port("y")], nodes)


def test_two_minilms_read_one_outside_buffer_in_place(dev, ctx, minilm):
    shape = (1, 16)
    feeds = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, shape),
        "attention_mask": np.ones(shape, np.int64),
        "token_type_ids": np.zeros(shape, np.int64),
    }
    frame = dev.alloc(3 * 4096, "ion")
    inputs = {name: ctx.register(frame, "int64", shape, 4096 * i) for i, name in enumerate(feeds)}
    for name, tensor in inputs.items():
        tensor.write(feeds[name])
    (expected,) = onnxruntime.InferenceSession(minilm).run(None, feeds)

    graphs = [ctx.load(minilm, dims={"batch_size": 1, "sequence_length": 16}) for _ in range(2)]
    for graph in graphs:
        assert np.array_equal(graph.run(inputs)["last_hidden_state"].read(), expected)
    assert dev.stats().copied_bytes == 0
    assert dev.findings(severity="error") == []
