import numpy as np
import pytest

import htpsim
from tests.support import holdings, node, port, refused, registered, rules, unary


def test_one_registration_serves_every_graph_with_no_copy(dev, ctx):
    x = registered(dev, ctx, [-1, 2, -3, 4], kind="ion")
    assert unary(ctx, "Neg").run({"x": x})["y"].read().tolist() == [1, -2, 3, -4]
    assert unary(ctx, "Relu").run({"x": x})["y"].read().tolist() == [0, 2, 0, 4]
    assert (dev.stats().copied_bytes, dev.stats().zero_copy_bytes) == (0, 64)
    assert dev.findings() == []


def test_one_graphs_output_is_the_next_ones_input(dev, ctx):
    y = unary(ctx).run({"x": registered(dev, ctx, [1, -2, 3, -4])})["y"]
    other = dev.context()
    assert unary(ctx, "Relu").run({"x": y})["y"].read().tolist() == [0, 2, 0, 4]
    assert unary(other).run({"x": other.register(y)})["y"].read().tolist() == [1, -2, 3, -4]
    assert dev.findings() == []


def test_a_bound_output_is_written_where_the_caller_says(dev, ctx):
    both = dev.alloc(32)
    x, y = (ctx.register(both, "float32", (4,), offset) for offset in (0, 16))
    x.write([1, 2, 3, 4])
    assert unary(ctx).run({"x": x}, {"y": y}).findings == []
    assert y.read().tolist() == [-1, -2, -3, -4]


def test_an_output_over_an_input_is_refused(dev, ctx):
    both = dev.alloc(32)
    x, y = (ctx.register(both, "float32", (4,), offset) for offset in (0, 12))
    with refused("overlapping-bindings") as caught:
        unary(ctx).run({"x": x}, {"y": y})
    assert caught.value.data == {"tensors": ["y", "x"], "overlap_bytes": 4}


def test_a_registration_of_another_context_is_refused(dev, ctx):
    x = registered(dev, dev.context(), [1, 2, 3, 4])
    with refused("wrong-context") as caught:
        unary(ctx).run({"x": x})
    assert ctx.id in caught.value.hint


@pytest.mark.parametrize(
    ("dtype", "shape", "cause"),
    [("int32", (4,), "type is int32"), ("float32", (2, 2), "rank is 2"), ("float32", (3,), "axis")],
)
def test_a_handle_of_another_type_or_shape_is_refused(dev, ctx, dtype, shape, cause):
    graph, x = unary(ctx), ctx.register(dev.alloc(16), dtype, shape)
    before = holdings(dev)
    with refused("tensor-mismatch") as caught:
        graph.run({"x": x})
    assert cause in caught.value.detail
    assert holdings(dev) == before


def test_an_array_of_another_type_is_not_converted_silently(ctx):
    with refused("tensor-mismatch"):
        unary(ctx).run({"x": np.zeros(4, np.float64)})


@pytest.mark.parametrize(
    ("kind", "reason"), [("heap", "heap memory"), ("ion", "raw tensor"), (None, "plain data")]
)
def test_whatever_is_not_registered_is_a_hidden_copy(dev, ctx, kind, reason):
    x = dev.alloc(16, kind).tensor("float32", (4,)) if kind else np.ones(4, np.float32)
    result = unary(ctx).run({"x": x})
    assert (result.copied_bytes, rules(result.findings)) == (16, ["hidden-copy"])
    assert reason in result.findings[0].data["tensors"][0]["reason"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "missing input 'x'"),
        ({"x": [1] * 4, "z": [1]}, "no input 'z'"),
        ({"x": [1, [2], 3, 4]}, "uneven"),
        ({"x": ["1", 2, 3, 4]}, "not a valid float32"),
    ],
)
def test_bad_inputs_are_refused_by_name(dev, ctx, inputs, cause):
    graph = unary(ctx)
    before = holdings(dev)
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        graph.run(inputs)
    assert holdings(dev) == before


def test_numbers_that_json_lacks_go_both_ways(ctx):
    result = unary(ctx).run({"x": [np.inf, np.nan, -np.inf, 1]}, return_data=True)
    np.testing.assert_array_equal(result["y"].data, [-np.inf, np.nan, np.inf, -1])


def test_an_output_that_is_an_input_is_still_written(dev, ctx):
    graph = ctx.build([port("x")], [port("x"), port("y")], [node("Neg", "x", "y")])
    assert graph.run({"x": registered(dev, ctx, [1, 2, 3, 4])})["x"].read().tolist() == [1, 2, 3, 4]


def test_an_operator_that_fails_is_a_finding_and_the_graph_lives_on(dev, ctx):
    ports = [port("x"), port("i", (1,), "int64")], [port("y", (1,))]
    graph = ctx.build(*ports, [node("Gather", "x i", "y")])
    with refused("graph-failed"):
        graph.run({"x": [1, 2, 3, 4], "i": [9]})
    assert graph.run({"x": [1, 2, 3, 4], "i": [2]})["y"].read() == [3]


@pytest.fixture
def loop(local, context):
    """A graph and its input, after a first run."""
    graph, x = unary(context), registered(local, context, [1, 2, 3, 4])
    graph.run({"x": x})
    return graph, x


def test_a_repeated_run_computes_and_accounts_like_the_first(local, loop):
    graph, x = loop
    before = local.stats()
    x.write([5, 6, 7, 8])
    result = graph.run({"x": x})
    assert result["y"].read().tolist() == [-5, -6, -7, -8]
    assert local.stats().zero_copy_bytes == 2 * before.zero_copy_bytes
    assert local.stats().time_us == pytest.approx(before.time_us + result.time_us)
    assert graph.run({"x": x}, return_data=True)["y"].data == [-5, -6, -7, -8]


def test_a_repeated_run_notices_a_closed_registration(loop):
    graph, x = loop
    x.close()
    with refused("use-after-free"):
        graph.run({"x": x})


def test_a_repeated_run_notices_a_freed_buffer():
    with htpsim.Device(mode="faithful") as dev:
        ctx = dev.context()
        graph, x = unary(ctx), registered(dev, ctx, [1, 2, 3, 4])
        graph.run({"x": x})
        x.buffer.close()
        assert rules(graph.run({"x": x}).findings) == ["use-after-free"]


def test_a_repeated_run_notices_that_its_input_has_been_superseded(context, loop):
    graph, x = loop
    y, reader = graph.run({"x": x})["y"], unary(context)
    reader.run({"x": y})
    graph.run({"x": y})
    with refused("stale-output"):
        reader.run({"x": y})


def test_a_repeated_run_notices_that_its_input_has_another_shape(local, context, loop):
    _, x = loop
    source, reader = unary(context, shape=["n"], bounds={"n": 4}), unary(context)
    y = {"registration": source.run({"x": x})["y"].registration}
    reader.run({"x": y})
    source.run({"x": x.shaped([2])})
    with refused("tensor-mismatch"):
        reader.run({"x": y})
