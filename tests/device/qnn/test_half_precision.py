import numpy as np
import pytest

from tests.support import node, port, registered, rules

THERE_AND_BACK = [node("Mul", "x k", "large"), node("Div", "large k", "y")]


def run(local, nodes, values, dtype="float32", precision="fp16", **constants):
    context = local.context()
    ports = [port("x", [len(values)], dtype)], [port("y", [len(values)], dtype)]
    constants = {name: np.array(value, dtype) for name, value in constants.items()}
    graph = context.build(*ports, nodes, constants, precision=precision)
    return graph.run({"x": registered(local, context, values, dtype)})


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_every_value_between_operators_is_rounded(local, dtype):
    x = np.random.default_rng(0).normal(size=64).astype(np.float32)
    nodes = [node("Mul", "x k", "a"), node("Add", "a big", "b"), node("Sub", "b big", "y")]
    result = run(local, nodes, x, dtype, k=0.1, big=100)
    expected = x.astype(np.float16) * np.float16(0.1) + np.float16(100) - np.float16(100)
    assert np.array_equal(result["y"].read(), expected)
    assert (list(result), result["y"].dtype, result.findings) == (["y"], dtype, [])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_first_node_to_overflow_is_named_with_its_peak(local, dtype):
    result = run(local, THERE_AND_BACK, [1, -400], dtype, k=200)
    assert result["y"].read().tolist() == [1, -np.inf]
    (finding,) = result.findings
    assert (finding.rule, finding.data["node"], finding.data["peak"]) == (
        "fp16-overflow",
        "Mul_0",
        80000,
    )


def test_exact_precision_neither_rounds_nor_warns(local):
    result = run(local, THERE_AND_BACK, [2049, -400], precision="exact", k=200)
    assert (result["y"].read().tolist(), result.findings) == ([2049, -400], [])


def test_an_input_or_a_weight_that_is_too_large_is_put_down_to_its_reader(local):
    for values, k, tensor in (([1e5], 1, "x"), ([1], 1e5, "k")):
        (finding,) = run(local, THERE_AND_BACK, values, k=k).findings
        assert (finding.data["node"], finding.data["tensor"]) == ("Mul_0", tensor)


@pytest.mark.parametrize("values", [[65504], [-np.inf], [np.nan], []])
def test_what_float16_holds_is_no_overflow(local, values):
    assert run(local, [node("Neg", "x", "y")], values).findings == []


def test_a_mask_of_float32s_minimum_still_masks(local):
    nodes = [node("Mul", "x lowest", "mask"), node("Softmax", "mask", "y")]
    result = run(local, nodes, [0, 1], lowest=np.finfo(np.float32).min)
    assert (result["y"].read().tolist(), result.findings) == ([1, 0], [])


def test_nodes_on_the_cpu_keep_their_precision(local):
    result = run(local, [node("Cosh", "x", "y")], [20])
    assert result["y"].read()[0] == pytest.approx(np.cosh(20))
    assert rules(local.findings()) == ["cpu-fallback"]


def test_an_operators_parameters_are_not_rounded(local, context):
    nodes = [{"op": "Resize", "inputs": ["x", "", "scales"], "outputs": ["y"]}]
    ports = [port("x", (1, 1, 3000))], [port("y", (1, 1, None))]
    graph = context.build(*ports, nodes, {"scales": np.float32([1, 1, 1.0004])}, precision="fp16")
    assert graph.run({"x": np.ones((1, 1, 3000), np.float32)})["y"].shape == (1, 1, 3001)
