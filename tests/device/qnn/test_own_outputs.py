import numpy as np
import pytest

from tests.support import node, port, refused, registered, unary


def place(tensor):
    return tensor.buffer.id, tensor.registration


def selector(ctx, **options):
    """Keeps the positive elements, so the size of its output depends on the data."""
    nodes = [node("Greater", "x zero", "keep"), node("Compress", "x keep", "y")]
    ports = [port("x", ["n"])], [port("y", ["m"])]
    bounds = {"n": 8, **options}
    return ctx.build(*ports, nodes, {"zero": np.float32(0)}, bounds=bounds)


def appender(ctx, **options):
    """A KV cache of 4 heads."""
    inputs = [port("past", (4, "n", 2)), port("new", (4, 1, 2))]
    nodes = [node("Concat", "past new", "present", axis=1)]
    return ctx.build(inputs, [port("present", (4, "m", 2))], nodes, bounds={"n": 7}, **options)


def test_an_own_output_is_reused_from_run_to_run(local, context):
    graph, x = unary(context), registered(local, context, [1, 2, 3, 4])
    first = graph.run({"x": x})["y"]
    before = local.stats().live
    x.write([5, 6, 7, 8])
    assert place(graph.run({"x": x})["y"]) == place(first)
    assert (first.read().tolist(), local.stats().live) == ([-5, -6, -7, -8], before)


def test_an_unbounded_output_grows_only_when_a_run_needs_more(dev, ctx):
    graph, x = selector(ctx), registered(dev, ctx, np.zeros(8))
    outputs = []
    for count in (0, 2, 1, 2, 5, 3):
        x.write([7] * count + [0] * (8 - count))
        outputs.append(y := graph.run({"x": x})["y"])
        assert y.read().tolist() == [7] * count
    places = list(map(place, outputs))
    assert [places.index(each) for each in places] == [0, 1, 1, 1, 4, 4]
    assert (dev.stats().live.buffers, dev.stats().copied_bytes) == (2, 0)
    with refused("stale-output"):
        outputs[1].read()
    with refused("stale-output"):
        graph.run({"x": outputs[1]})


def test_a_bound_on_a_data_dependent_output_sets_its_room_once(local, context):
    graph, x = selector(context, m=4), registered(local, context, [1] + [0] * 7)
    first = graph.run({"x": x})["y"]
    x.write([1] * 4 + [0] * 4)
    assert place(graph.run({"x": x})["y"]) == place(first)
    x.write([1] * 5 + [0] * 3)
    with refused("shape-exceeds-bound") as caught:
        graph.run({"x": x})
    assert (caught.value.data["tensor"], caught.value.data["size"]) == ("y", 5)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Gather", "x order", "y")],
        [node("Gather", "x order", "t"), node("Reshape", "t flat", "y")],
        [node("Split", "x", "a b", num_outputs=2), node("Concat", "b a", "y", axis=0)],
    ],
    ids=["plain", "reshape", "concat"],
)
def test_a_fed_back_output_takes_turns_with_a_second_buffer(local, context, nodes):
    constants = {"order": np.array([2, 3, 0, 1]), "flat": np.array([-1])}
    graph = context.build([port("x")], [port("y")], nodes, constants)
    x, places = registered(local, context, [1, 2, 3, 4]), []
    for turn in range(5):
        x = graph.run({"x": x})["y"]
        assert x.read().tolist() == ([1, 2, 3, 4] if turn % 2 else [3, 4, 1, 2])
        places.append(place(x))
    assert [places.index(each) for each in places] == [0, 1, 0, 1, 0]
    assert (local.stats().copied_bytes, local.findings()) == (0, [])


def test_a_fed_back_output_may_depend_on_the_data(local, context):
    nodes = [
        node("Sub", "x one", "less"),
        node("Greater", "less zero", "keep"),
        node("Compress", "less keep", "y"),
    ]
    constants = {"zero": np.float32(0), "one": np.float32(1)}
    graph = context.build(
        [port("x", ["n"])], [port("y", [None])], nodes, constants, bounds={"n": 4}
    )
    x = registered(local, context, [1, 2, 3, 4])
    for left in ([1, 2, 3], [1, 2], [1], [], []):
        x = graph.run({"x": x})["y"]
        assert x.read().tolist() == left
    assert (local.stats().live.buffers, local.stats().copied_bytes) == (3, 0)


def test_the_superseded_turn_is_stale(local, context):
    graph = unary(context)
    first = graph.run({"x": registered(local, context, [1, 2, 3, 4])})["y"]
    graph.run({"x": first})
    with refused("stale-output"):
        first.read()


def test_feeding_back_through_another_context_and_graph_overwrites_nothing(local, context):
    other = local.context()
    graph = unary(context)
    y = graph.run({"x": registered(local, context, [1, 2, 3, 4])})["y"]
    z = unary(other).run({"x": other.register(y)})["y"]
    assert graph.run({"x": context.register(z)})["y"].read().tolist() == [-1, -2, -3, -4]
    with refused("free-while-in-use"):
        graph.close()


def test_a_growing_cache_alternates_between_two_bounded_buffers(dev, ctx):
    graph, expected = appender(ctx), np.zeros((4, 0, 2), np.float32)
    past, new = registered(dev, ctx, expected), registered(dev, ctx, np.zeros((4, 1, 2)))
    places = set()
    for step in range(8):
        new.write(token := np.arange(8, dtype=np.float32).reshape(4, 1, 2) + 10 * step)
        past = graph.run({"past": past, "new": new})["present"]
        expected = np.concatenate([expected, token], 1)
        assert np.array_equal(past.read(), expected)
        places.add(place(past))
    assert (len(places), dev.stats().copied_bytes) == (2, 0)


def test_an_aliased_cache_grows_in_one_buffer(dev, ctx):
    graph, expected = appender(ctx, aliases={"present": "past"}), np.zeros((4, 0, 2), np.float32)
    cache, new = (registered(dev, ctx, np.zeros((4, n, 2))) for n in (8, 1))
    for step in range(8):
        new.write(token := np.arange(8, dtype=np.float32).reshape(4, 1, 2) + 10 * step)
        inputs = {"past": cache.shaped((4, step, 2)), "new": new}
        present = graph.run(inputs, {"present": cache})["present"]
        expected = np.concatenate([expected, token], 1)
        assert np.array_equal(present.read(), expected)
    assert (dev.stats().live.buffers, dev.stats().copied_bytes) == (2, 0)


def test_an_aliased_update_leaves_the_old_values_to_their_other_readers(local, context):
    nodes = [node("ScatterND", "past at new", "present"), node("Sub", "present past", "change")]
    constants = {"at": np.array([[1]]), "new": np.float32([9])}
    ports = [port("past")], [port("present"), port("change")]
    graph = context.build(*ports, nodes, constants, aliases={"present": "past"})
    cache = registered(local, context, [1, 2, 3, 4])
    assert graph.run({"past": cache}, {"present": cache})["change"].read().tolist() == [0, 7, 0, 0]
    assert cache.read().tolist() == [1, 9, 3, 4]


def test_a_view_of_an_aliased_input_keeps_the_old_values(local, context):
    nodes = [node("Neg", "past", "present"), node("Identity", "past", "old")]
    ports = [port("past", ["n"])], [port("present", ["n"]), port("old", ["n"])]
    graph = context.build(*ports, nodes, aliases={"present": "past"}, bounds={"n": 4})
    cache = registered(local, context, [1, 2])
    assert graph.run({"past": cache}, {"present": cache})["old"].read().tolist() == [1, 2]


@pytest.mark.parametrize("build", [selector, lambda ctx: unary(ctx, shape=["n"], bounds={"n": 8})])
def test_a_callers_output_that_is_too_small_is_refused_and_left_alone(local, context, build):
    graph, x, y = build(context), *(registered(local, context, [1] * n) for n in (3, 2))
    before = local.stats().live
    with refused("out-of-bounds") as caught:
        graph.run({"x": x}, {"y": y})
    assert (caught.value.data["needed_bytes"], caught.value.data["room_bytes"]) == (12, 8)
    assert (y.read().tolist(), local.stats().live) == ([1, 1], before)
    assert graph.run({"x": x.shaped([1])}, {"y": y})["y"].shape == (1,)


def test_a_failed_run_leaves_the_latest_output_current(local, context):
    inputs = [port("x"), port("i", (4,), "int64")]
    graph = context.build(inputs, [port("y")], [node("Gather", "x i", "y")])
    good, bad = (registered(local, context, [i] * 4, "int64") for i in (0, 9))
    y = graph.run({"x": registered(local, context, [1, 2, 3, 4]), "i": good})["y"]
    live = local.stats().live
    with refused("graph-failed"):
        graph.run({"x": y, "i": bad})
    assert (y.read().tolist(), local.stats().live) == ([1] * 4, live)


def test_an_own_output_goes_with_its_graph(local, context):
    graph = unary(context)
    y = graph.run({"x": registered(local, context, [1, 2, 3, 4])})["y"]
    graph.close()
    with refused("use-after-free"):
        y.read()
