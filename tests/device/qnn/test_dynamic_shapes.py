import numpy as np
import onnxruntime
import pytest

import htpsim
from tests.support import holdings, node, port, refused, registered, rules, unary

SHAPE = (1, 2, 3, "d")
ON_THE_CPU = ["cpu-fallback", "dynamic-shape-unsupported"]
ENCODING = {"s": np.float32(0.5), "z": np.uint16(100)}


def adder(ctx, dtype="uint16", op="Add"):
    ports = [port(name, SHAPE, dtype) for name in "aby"]
    return ctx.build(ports[:2], ports[2:], [node(op, "a b", "y")], bounds={"d": 8})


def test_uint16_add_runs_at_every_size_on_one_registration(dev, ctx):
    graph = adder(ctx)
    x = ctx.register(dev.alloc(96), "uint16", (1, 2, 3, 8))
    places = set()
    for d in range(1, 9):
        values = np.arange(6 * d, dtype=np.uint16).reshape(1, 2, 3, d)
        x.write(values)
        y = graph.run(dict.fromkeys("ab", x.shaped(values.shape)))["y"]
        assert y.shape == values.shape
        assert np.array_equal(y.read(), 2 * values)
        places.add((y.buffer.id, y.registration))
    assert (len(places), y.buffer.size) == (1, 96)
    assert (dev.stats().copied_bytes, dev.findings()) == (0, [])


def test_a_size_past_the_bound_is_refused(local, context):
    graph, x = adder(context), context.register(local.alloc(108), "uint16", (1, 2, 3, 9))
    before = holdings(local)
    with refused("shape-exceeds-bound") as caught:
        graph.run({"a": x, "b": x})
    assert caught.value.data == {"tensor": "a", "axis": 3, "dimension": "d", "size": 9, "bound": 8}
    assert holdings(local) == before


def test_one_name_has_one_size_in_a_run(local, context):
    x = context.register(local.alloc(96), "uint16", (1, 2, 3, 8))
    with refused("tensor-mismatch"):
        adder(context).run({"a": x, "b": x.shaped((1, 2, 3, 1))})


def test_a_dimension_with_neither_size_nor_bound_is_refused_by_name(context):
    with pytest.raises(htpsim.InvalidRequest, match=r"'n' \(axis 1 of input 'x'\)"):
        unary(context, shape=(2, "n"))


def test_memory_is_planned_for_the_bounds(context):
    def plan(**sizes):
        ports = [port("x", ["n"], "uint16")], [port("y", ["n"], "uint16")]
        return context.build(*ports, [node("Add", "x x", "y")], **sizes).plan

    assert plan(bounds={"n": 2**16}) == plan(dims={"n": 2**16}) != plan(dims={"n": 2**15})


@pytest.mark.parametrize(("dtype", "op"), [("float32", "Add"), ("uint8", "Add"), ("uint16", "Mul")])
def test_other_dynamic_nodes_run_on_the_cpu_with_a_warning(context, dtype, op):
    graph = adder(context, dtype, op)
    assert (graph.plan.cpu_nodes, graph.plan.partitions) == ([f"{op}_0"], 0)
    assert rules(graph.findings) == ON_THE_CPU
    finding = graph.findings[1]
    assert finding.objects == [graph.id]
    assert f"'{op}_0'" in finding.detail
    assert "Pad" in finding.hint


def test_an_image_of_any_size_fails_without_fallback_until_its_size_is_fixed(context):
    """microsoft/onnxruntime#22439 and #22066"""
    ports = [port("x", (1, 3, "h", "w"))], [port("y", (1, 8, "h", "w"))]
    nodes = [node("Conv", "x k", "a"), node("Relu", "a", "y")]
    graph = *ports, nodes, {"k": np.ones((8, 3, 1, 1), np.float32)}
    with refused("unsupported-op") as caught:
        context.build(*graph, bounds={"h": 64, "w": 64}, cpu_fallback=False)
    assert [each["reason"] for each in caught.value.data["nodes"]] == ["its shape varies"] * 2
    assert "fixed size" in caught.value.hint
    assert context.build(*graph, dims={"h": 64, "w": 64}, cpu_fallback=False).findings == []


def test_a_profile_says_which_operators_may_be_dynamic():
    with htpsim.Device(overrides={"dynamic_operators": ["Mul"]}) as dev:
        assert adder(dev.context(), op="Mul").findings == []
    with htpsim.Device(overrides={"features": ["fp16"]}) as dev:
        assert rules(adder(dev.context()).findings) == ON_THE_CPU


def quantized_add(context, *, float_output):
    nodes = [
        node("DequantizeLinear", "x s z", "real"),
        node("Add", "real real", "sum"),
        node("QuantizeLinear", "sum s z", "q"),
        node("DequantizeLinear", "q s z", "y"),
    ]
    output = port("y", SHAPE) if float_output else port("q", SHAPE, "uint16")
    return context.build([port("x", SHAPE, "uint16")], [output], nodes, ENCODING, bounds={"d": 8})


def test_a_dynamic_graph_must_stay_quantized_to_its_edges(context):
    assert quantized_add(context, float_output=False).findings == []
    _, finding = quantized_add(context, float_output=True).findings
    assert [each["op"] for each in finding.data["nodes"]] == ["DequantizeLinear"]


def test_a_node_whose_shapes_do_not_vary_is_not_named(context):
    nodes = [node("ReduceSum", "x", "sum"), node("Neg", "sum", "y")]
    graph = context.build([port("x", ["n"])], [port("y", [1])], nodes, bounds={"n": 8})
    assert [each["op"] for each in graph.findings[0].data["nodes"]] == ["ReduceSum"]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_quantized_ports_report_their_scale_and_offset(dev, ctx, dtype):
    nodes = [
        node("Flatten", "x", "flat"),
        node("DequantizeLinear", "flat s z", "real"),
        node("Relu", "real", "positive"),
        node("QuantizeLinear", "positive half zero", "y"),
    ]
    constants = {"s": np.float32(0.5), "half": np.float32(0.25)}
    constants |= {"z": np.array(100, dtype), "zero": np.array(0, dtype)}
    graph = ctx.build([port("x", (1, 2), dtype)], [port("y", (1, 2), dtype)], nodes, constants)
    encodings = [dict(each.quantization) for each in (*graph.inputs, *graph.outputs)]
    assert encodings == [{"scale": 0.5, "offset": -100}, {"scale": 0.25, "offset": 0}]
    y = graph.run({"x": registered(dev, ctx, [[90, 110]], dtype)})["y"]
    assert (y.dtype, y.read().tolist()) == (dtype, [[0, 20]])


def test_minilm_runs_three_lengths_within_one_bound(local, context, minilm):
    graph = context.load(minilm, dims={"batch_size": 1}, bounds={"sequence_length": 256})
    assert rules(graph.findings) == ON_THE_CPU
    assert graph.plan.unsized_nodes == []
    room = {p.name: context.register(local.alloc(2048), "int64", (1, 256)) for p in graph.inputs}
    plain = onnxruntime.InferenceSession(minilm)
    for length in (8, 200, 31):
        feeds = {
            "input_ids": np.random.default_rng(length).integers(1000, 20000, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }
        for name, values in feeds.items():
            room[name].write(values)
        result = graph.run({name: tensor.shaped((1, length)) for name, tensor in room.items()})
        assert np.array_equal(result["last_hidden_state"].read(), plain.run(None, feeds)[0])
    assert local.stats().copied_bytes == 0
