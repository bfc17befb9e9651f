"""Legal models that exporters and caches really produce, beside plain ONNX Runtime."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import htpsim
from htpsim_device.check.outline import read_outline
from tests.support import node, onnx_model, port, registered, unary

IMAGE = np.arange(100, dtype=np.float32).reshape(1, 1, 10, 10)
WEIGHT = np.arange(2048, dtype=np.float32)


def on_image(nodes, constants, opset):
    ports = [port("x", IMAGE.shape)], [port("y", [None] * 4)]
    return onnx_model(*ports, nodes, constants, opset).SerializeToString()


def scales(factor):
    return {"s": np.array([1, 1, factor, factor], np.float32)}


def resize():
    return {**node("Resize", "", "y"), "inputs": ["x", "", "s"]}


def pool(op, kernel, stride, **attributes):
    return node(op, "x", "y", kernel_shape=[kernel] * 2, strides=[stride] * 2, **attributes)


BACKWARDS = {name: np.array([n]) for name, n in {"a": 9, "b": 2**63 - 1, "c": 3, "d": -1}.items()}


@pytest.mark.parametrize(
    ("only_node", "constants", "opset"),
    [
        (resize(), scales(0.7), 13),
        (node("Resize", "x s", "y"), scales(0.9), 10),
        (node("Upsample", "x s", "y"), scales(2.1), 9),
        (node("Upsample", "x", "y", scales=[1, 1, 2.1, 2.1]), {}, 7),
        (pool("MaxPool", 1, 2, ceil_mode=1), {}, 12),
        (pool("AveragePool", 2, 4, ceil_mode=1, pads=[1] * 4), {}, 19),
        (pool("MaxPool", 3, 1, auto_pad="SAME_UPPER", dilations=[2, 2]), {}, 17),
        (node("Slice", "x a b c d", "y"), BACKWARDS, 13),
    ],
)
def test_a_shape_that_onnx_infers_otherwise_is_the_runtimes(
    local, context, only_node, constants, opset
):
    model = on_image([only_node], constants, opset)
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": IMAGE})
    graph, x = context.load(model), registered(local, context, IMAGE)
    y = registered(local, context, np.zeros(expected.shape))
    for outputs in ({}, {"y": y}):
        assert np.array_equal(graph.run({"x": x}, outputs)["y"].read(), expected)


@pytest.mark.parametrize(
    ("only_node", "constants", "size"),
    [(resize(), scales(1.5), 15), (pool("MaxPool", 3, 2, ceil_mode=1), {}, 5)],
)
def test_a_shape_that_both_agree_on_is_known_at_load(context, only_node, constants, size):
    assert context.load(on_image([only_node], constants, 13)).outputs[0].shape == (1, 1, size, size)


@pytest.mark.parametrize("opset", [17, 18])
@pytest.mark.parametrize(("given", "expected"), [({}, -1), ({"slope": 0.25}, -0.5)])
def test_a_function_is_inlined_with_its_defaults(context, opset, given, expected):
    model = onnx_model(
        [port("x", [1])], [port("y", [1])], [node("Leak", "x", "y", **given)], {}, 18
    )
    model.graph.node[0].domain = "own"
    model.opset_import.append(helper.make_opsetid("own", 1))
    body = helper.make_node("LeakyRelu", ["a"], ["b"])
    body.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    opsets = [helper.make_opsetid("", opset)]
    model.functions.append(helper.make_function("own", "Leak", ["a"], ["b"], [body], opsets))
    model.functions[0].attribute_proto.append(helper.make_attribute("slope", 0.5))
    graph = context.load(model.SerializeToString(), cpu_fallback=False)
    assert graph.run({"x": [-2]})["y"].read().tolist() == [expected]


def test_axes_named_with_a_question_mark_are_independent(context):
    model = onnx_model([port("x", "??")], [port("y", "??")], [node("Neg", "x", "y")])
    graph = context.load(model.SerializeToString(), dims={"x:0": 1}, bounds={"x:1": 4})
    assert graph.run({"x": [[1, 2]]})["y"].read().tolist() == [[-1, -2]]


@pytest.fixture
def saved(tmp_path):
    """A model whose weight lies beside it, in `weights`."""
    (folder := tmp_path / "blobs").mkdir()
    ports = [port("x", [1])], [port("y", WEIGHT.shape)]
    model = onnx_model(*ports, [node("Add", "x w", "y")], {"w": WEIGHT})
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights")
    return folder / "m.onnx"


def in_a_hub_cache(path):
    (snapshot := path.parent.with_name("snapshot")).mkdir()
    for name in ("m.onnx", "weights"):
        (snapshot / name).symlink_to(path.with_name(name).rename(path.with_name(f"blob-{name}")))
    return snapshot / "m.onnx"


def through_a_link(path):
    (link := path.parent.with_name("latest.onnx")).symlink_to(path)
    return link


def with_a_hard_link(path):
    path.with_name("backup").hardlink_to(path.with_name("weights"))
    return path


def in_a_latin1_folder(path):
    return path.parent.rename(path.parent.with_name(os.fsdecode(b"caf\xe9"))) / path.name


def with_entries(path, **entries):
    model = onnx.load(path, load_external_data=False)
    del model.graph.initializer[0].external_data[:]
    for key, value in entries.items():
        model.graph.initializer[0].external_data.add(key=key, value=value)
    path.write_bytes(model.SerializeToString())
    return path


def with_no_length(path):
    path.with_name("weights").write_bytes(WEIGHT.tobytes() + b"the next tensor")
    return with_entries(path, location="weights")


@pytest.mark.parametrize(
    "stored", [in_a_hub_cache, through_a_link, with_a_hard_link, in_a_latin1_folder, with_no_length]
)
def test_external_data_is_found_where_tools_leave_it(context, saved, stored):
    path = stored(saved)
    assert np.array_equal(context.load(path).run({"x": [1]})["y"].read(), WEIGHT + 1)
    assert read_outline(path).missing_files == []


@pytest.mark.parametrize("location", ["../private", "{folder}/private", "link"])
def test_external_data_outside_the_models_folder_is_not_read(context, saved, tmp_path, location):
    saved.with_name("link").symlink_to(saved.with_name("weights").rename(tmp_path / "private"))
    with pytest.raises(htpsim.InvalidRequest, match="outside the model's folder"):
        context.load(with_entries(saved, location=location.format(folder=tmp_path)))


def test_cut_off_external_data_is_named(context, saved):
    os.truncate(saved.with_name("weights"), 100)
    with pytest.raises(htpsim.InvalidRequest, match="weights is cut off at 100 bytes of 8192"):
        context.load(saved)


def test_lists_may_hold_numpys_numbers(context):
    rows = [np.ones(2, np.float32), list(np.arange(2, dtype=np.float32))]
    assert unary(context, shape=(2, 2)).run({"x": rows})["y"].read().tolist() == [[-1, -1], [0, -1]]


def test_habits_from_other_runtimes_get_the_way_out(context, saved):
    with pytest.raises(htpsim.InvalidRequest, match="SerializeToString"):
        context.load(onnx.load(saved))
    with pytest.raises(htpsim.InvalidRequest, match="name: tensor"):
        unary(context).run([np.zeros(4, np.float32)])


@pytest.mark.parametrize("size", [-1, 1.5, True, ""])
def test_what_is_no_dimension_gets_one_plain_cause(context, size):
    with pytest.raises(htpsim.InvalidRequest, match=r"^'inputs.0.shape.0': .* a name if it varies"):
        unary(context, shape=(size,))


def test_an_output_that_shrinks_as_its_input_grows_claims_no_largest_shape(context):
    nodes = [node("Shape", "x", "start"), node("Slice", "w start end", "y")]
    constants = {"w": WEIGHT, "end": np.array([10])}
    graph = context.build([port("x", "n")], [port("y", [None])], nodes, constants, bounds={"n": 8})
    assert graph.outputs[0].max_shape is None
    assert graph.run({"x": [0, 0]})["y"].shape == (8,)
