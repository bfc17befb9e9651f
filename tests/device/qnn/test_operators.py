import numpy as np
import pytest
from onnx import helper

import htpsim
from tests.support import holdings, node, onnx_model, port, refused, registered, rules, unary

SCALARS = {"half": 0.5, "one": 1, "root": 2**0.5, "seven": 7}
CONSTANTS = {name: np.float32(value) for name, value in SCALARS.items()}
SANDWICH = [node("Relu", "x", "a"), node("Erf", "a", "b"), node("Relu", "b", "y")]
ERF_PLUS_ONE = [node("Div", "x root", "a"), node("Erf", "a", "b"), node("Add", "b one", "c")]


def build(ctx, nodes, constants=CONSTANTS, shape=(4,), **options):
    return ctx.build([port("x", shape)], [port("y", shape)], nodes, constants, **options)


def test_capabilities_list_features_and_operators(dev):
    chip = dev.capabilities()
    assert "fp16" in chip.features
    assert ("Conv" in chip.operators, "NonZero" in chip.operators) == (True, False)
    assert chip.dynamic_operators == ("Add",)


def test_an_unknown_operator_runs_on_the_cpu_with_a_warning(dev, ctx):
    graph = build(ctx, SANDWICH)
    assert rules(graph.findings) == ["cpu-fallback"]
    assert (graph.plan.cpu_nodes, graph.plan.partitions) == (["Erf_1"], 2)
    assert graph.plan.fallback_bytes == 32
    result = graph.run({"x": registered(dev, ctx, [-1, 0, 9, 9])})
    assert (result["y"].read().tolist(), result.copied_bytes) == ([0, 0, 1, 1], 0)


def test_without_fallback_it_is_refused(dev, ctx):
    before = holdings(dev)
    with refused("unsupported-op", 3110) as caught:
        build(ctx, SANDWICH, cpu_fallback=False)
    assert caught.value.data["nodes"][0]["name"] == "Erf_1"
    assert holdings(dev) == before
    assert unary(ctx, cpu_fallback=False).findings == []


def test_parallel_branches_share_their_partitions(context):
    nodes = [node("Relu", "x", "a"), node("Erf", "a", "b"), node("Neg", "x", "c")]
    nodes += [node("Erf", "c", "d"), node("Add", "b d", "y")]
    assert build(context, nodes).plan.partitions == 2


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "reason"),
    [
        ("Relu", (1,) * 6, "float32", "rank is 6"),
        ("Relu", (4,), "float64", "no float64"),
        ("Relu", (1,) * 5, "float32", None),
        ("Abs", (), "int32", None),
        ("Neg", (), "int32", "no int32"),
    ],
)
def test_rank_and_type_decide_too(context, op, shape, dtype, reason):
    findings = unary(context, op, shape, dtype).findings
    assert [reason in finding.detail for finding in findings] == [True] * bool(reason)


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([node("Gemm", "x x", "y", alpha=2)], "alpha must be 1"),
        ([node("LayerNormalization", "x x", "y", axis=0)], "last axis"),
        ([node("ReduceMax", "x", "m", keepdims=0), node("Clip", "x m", "y")], "must be constant"),
    ],
)
def test_attributes_and_parameters_decide_too(context, nodes, reason):
    (finding,) = build(context, nodes, shape=(2, 2)).findings
    assert reason in finding.detail


@pytest.mark.parametrize(
    "nodes",
    [
        [*ERF_PLUS_ONE, node("Mul", "x c", "d"), node("Mul", "d half", "y")],
        [*ERF_PLUS_ONE, node("Mul", "c half", "d"), node("Mul", "x d", "y")],
        [node("Mul", "x half", "d"), *ERF_PLUS_ONE, node("Mul", "d c", "y")],
        [*ERF_PLUS_ONE, node("Mul", "x c", "d"), node("Mul", "d seven", "y")],
        [node("Erf", "one", "folded"), node("Add", "x folded", "y")],
        [node("Shape", "x", "s"), node("ConstantOfShape", "s", "z"), node("Add", "x z", "y")],
        [node("Dropout", "x", "a mask"), node("Identity", "a", "b"), node("Relu", "b", "y")],
        [node("Erf", "x", "unused"), node("Relu", "x", "y")],
    ],
    ids=[
        "gelu",
        "gelu-half-second",
        "gelu-half-first",
        "gelu-of-any-constant",
        "constant",
        "shape",
        "no-ops",
        "dead",
    ],
)
def test_what_a_runtime_folds_or_fuses_does_not_fall_back(context, nodes):
    assert build(context, nodes, cpu_fallback=False).findings == []


@pytest.mark.parametrize(
    "ending",
    [
        [node("Mul", "x c", "y")],
        [node("Mul", "x c", "d"), node("Mul", "d half", "e"), node("Add", "e b", "y")],
    ],
    ids=["no-half", "inner-result-used"],
)
def test_what_only_looks_like_gelu_falls_back(context, ending):
    assert build(context, ERF_PLUS_ONE + ending).plan.cpu_nodes == ["Erf_1"]


@pytest.mark.parametrize("precision", ["exact", "fp16"])
def test_an_if_is_folded_when_shapes_settle_its_condition(context, precision):
    branches = {
        "then_branch": onnx_model(
            [], [port("a", "n")], [node("Add", "x one", "a")], CONSTANTS
        ).graph,
        "else_branch": onnx_model([], [port("b", "n")], [node("Neg", "x", "b")]).graph,
    }
    nodes = [node("Size", "x", "n"), node("Equal", "n two", "c"), node("If", "c", "y", **branches)]
    model = onnx_model([port("x", "n")], [port("y", "n")], nodes, {"two": np.array(2)})
    for sizes, cpu_nodes, values, expected in (
        ({"dims": {"n": 2}}, [], [1, 2], [2, 3]),
        ({"dims": {"n": 1}}, [], [1], [-1]),
        ({"bounds": {"n": 2}}, ["Size_0", "If_2"], [1], [-1]),
    ):
        graph = context.load(model.SerializeToString(), precision=precision, **sizes)
        assert graph.plan.cpu_nodes == cpu_nodes
        assert graph.run({"x": values})["y"].read().tolist() == expected


def test_a_models_own_functions_are_inlined(context):
    model = onnx_model([port("x")], [port("y")], [node("Twice", "x", "y")])
    model.graph.node[0].domain = "mine"
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(
        helper.make_function("mine", "Twice", "a", "b", body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("mine", 1))
    assert context.load(model.SerializeToString()).findings == []


def quantized_product(ctx, dtype):
    nodes = [
        node("DequantizeLinear", "x s z", "a"),
        node("DequantizeLinear", "w s z", "b"),
        node("MatMul", "a b", "c"),
        node("Relu", "c", "d"),
        node("QuantizeLinear", "d s z", "y"),
    ]
    constants = {"s": np.float32(1), "z": np.array(0, dtype), "w": np.ones((64, 64), dtype)}
    return ctx.build([port("x", (1, 64), dtype)], [port("y", (1, 64), dtype)], nodes, constants)


def test_a_chip_with_no_floating_point_runs_only_quantized_graphs():
    with htpsim.Device("QCM6490") as dev:
        ctx = dev.context()
        graph = quantized_product(ctx, "uint8")
        assert (graph.findings, graph.plan.weights_bytes) == ([], 64 * 64)
        assert "no floating point" in unary(ctx).findings[0].detail


@pytest.mark.parametrize(("profile", "on_cpu"), [("SM8450", True), ("SM8550", False)])
def test_16_bit_weights_need_v73(profile, on_cpu):
    with htpsim.Device(profile) as dev:
        assert ("MatMul_2" in quantized_product(dev.context(), "uint16").plan.cpu_nodes) == on_cpu


def test_weights_that_stay_on_the_cpu_take_no_address_space(local, context):
    ports = [port("x", (1, 256), "uint8")], [port("y", (1, 256), "int32")]
    weights = {"w": np.ones((256, 256), np.uint8)}
    graph = context.build(*ports, [node("MatMulInteger", "x w", "y")], weights)
    assert graph.plan.weights_bytes == graph.plan.cpu_weights_bytes == 2**16
    assert local.stats().address_space[graph.session].used_bytes == 0
    assert "QDQ" in graph.findings[0].hint


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"target": "v79"}, 14001),
        ({"target": "Snapdragon 8 Elite"}, 14001),
        ({"vtcm_bytes": 2**24}, 5005),
        ({"target": "v68", "vtcm_bytes": 2**24}, 5005),
    ],
)
def test_a_graph_for_a_newer_or_larger_chip_is_refused(context, options, code):
    with refused("target-mismatch", code):
        unary(context, **options)


@pytest.mark.parametrize("options", [{"target": "V75"}, {"target": "SM8350"}, {"vtcm_bytes": 0}])
def test_a_graph_for_an_older_or_equal_chip_loads(context, options):
    assert unary(context, **options).findings == []


def test_an_unknown_target_is_a_malformed_request(context):
    with pytest.raises(htpsim.InvalidRequest, match=r"'target'.*nearest"):
        unary(context, target="SM865")
