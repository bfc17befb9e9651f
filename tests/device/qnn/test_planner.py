import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import htpsim
from htpsim_device.core.limits import Limits
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions
from tests.support import KIB, MIB, node, onnx_model, port, refused, registered, rules, unary

FLAT = {"flat": np.array([1, -1])}
UNTILED = "Softmax"  # It needs all of a row, and these tests' tensors are one row each.


def plan_of(nodes, size_bytes, vtcm_bytes=8 * MIB):
    """`x` is `size_bytes` of float16."""
    ports = [port("x", (1, size_bytes // 2), "float16")], [port("y", (None, None), "float16")]
    model = OnnxModel.of(onnx_model(*ports, nodes, FLAT), Limits())
    network = analysed(model, Dimensions({}, {}), Limits()).network
    return Compilation(network, find_profile("SM8650").settings, Options(vtcm_bytes)).plan


def chain(*ops):
    names = ["x", *(f"t{i}" for i in range(1, len(ops))), "y"]
    return [
        node(op, f"{source} flat" if op == "Reshape" else source, result)
        for op, source, result in zip(ops, names, names[1:], strict=False)
    ]


def test_a_tensor_takes_room_only_while_it_lives():
    short, long = (plan_of(chain(*["Neg"] * length), MIB) for length in (3, 30))
    assert short.vtcm_peak_bytes == long.vtcm_peak_bytes == 2 * MIB
    assert (long.spill_fill_bytes, long.spills, long.estimate) == (0, [], True)


def test_a_skip_connection_stays_alive():
    nodes = [*chain("Neg", "Neg", "Neg", "Neg")[:-1], node("Add", "t1 t3", "y")]
    assert plan_of(nodes, MIB).vtcm_peak_bytes == 3 * MIB


def test_the_tensor_needed_last_is_the_one_that_spills():
    nodes = [*chain(*[UNTILED] * 4)[:-1], node("Add", "t1 t3", "y")]
    plan = plan_of(nodes, 3 * MIB)
    assert ([each.name for each in plan.spills], plan.spill_fill_bytes) == (["t1"], 3 * MIB)


def test_a_reshape_takes_no_memory():
    plan = plan_of(chain("Neg", "Reshape", "Flatten", "Neg"), 6 * MIB)
    assert (plan.spill_fill_bytes, plan.vtcm_peak_bytes) == (0, 7 * MIB)


def joined(concat, axis):
    halves = [node(UNTILED, "x", "a"), node(UNTILED, "x", "b")]
    turned = [node("Transpose", name, f"{name}t") for name in "ab"]
    return [*halves, *turned, node("Concat", concat, "c", axis=axis), node(UNTILED, "c", "y")]


@pytest.mark.parametrize(
    ("concat", "axis", "in_place"), [("a b", 1, True), ("a a", 1, False), ("at bt", 1, False)]
)
def test_a_concat_is_a_view_only_where_its_pieces_are_unbroken(concat, axis, in_place):
    plan = plan_of(joined(concat, axis), 3 * MIB)
    assert any(each.op == "Concat" for each in plan.costliest_nodes) != in_place


def test_a_concat_that_is_a_view_takes_no_memory_of_its_own():
    assert plan_of(joined("a b", 1), 3 * MIB).spills == []
    assert plan_of(joined("a a", 1), 3 * MIB).spills != []


@pytest.mark.parametrize(("axis", "in_place"), [(0, True), (1, False)])
def test_a_split_likewise(axis, in_place):
    nodes = [
        node("Concat", "x x", "rows", axis=0),
        node("Split", "rows", "a b", axis=axis, num_outputs=2),
    ]
    plan = plan_of([*nodes, node("Add", "a b", "y")], MIB)
    assert any(each.op == "Split" for each in plan.costliest_nodes) != in_place


def test_large_tensors_are_streamed_and_their_spill_fill_is_charged(local, context):
    ports = [port("x", [2**24])], [port("y", [2**24])]
    graph = context.build(*ports, chain(*[UNTILED] * 4))
    assert (graph.findings, graph.plan.spill_fill_bytes) == ([], 64 * MIB)
    assert graph.plan.vtcm_peak_bytes <= 8 * MIB
    assert local.stats().address_space[graph.session].used_bytes == 64 * MIB
    local.context(spill_fill_bytes=MIB).build(*ports, chain(UNTILED, UNTILED))
    assert rules(local.findings()) == ["spill-fill-too-small"]


def test_a_graph_built_for_less_vtcm_is_planned_in_it(context):
    ports = [port("x", [2**20])], [port("y", [2**20])]
    whole, part = (
        context.build(*ports, chain(UNTILED, UNTILED), vtcm_bytes=n) for n in (None, MIB)
    )
    assert (whole.plan.spill_fill_bytes, part.plan.spill_fill_bytes) == (0, 2 * MIB)
    assert (whole.vtcm_bytes, part.vtcm_bytes) == (None, MIB)
    assert part.plan.vtcm_peak_bytes <= MIB
    assert part.plan.time_us >= whole.plan.time_us


def test_a_run_needs_the_vtcm_that_its_graph_was_built_for(local, context):
    whole, flexible = unary(context, vtcm_bytes=8 * MIB), unary(context)
    x, other = registered(local, context, [1, 2, 3, 4]), local.process("camera")
    with other.reserve_vtcm(MIB):
        with refused("vtcm-exhausted") as caught:
            whole.run({"x": x})
        assert whole.id in caught.value.objects
        assert flexible.run({"x": x}).findings == []
    other.reserve_vtcm(MIB, priority=200, yieldable=True)
    assert whole.run({"x": x})["y"].read().tolist() == [-1, -2, -3, -4]


def test_a_runs_time_is_the_plans_and_its_parts_add_up(local, context):
    graph = context.build([port("x")], [port("y")], chain("Neg", "Erf", "Neg"))
    assert sum(time_us for _, time_us in graph.plan.time) == pytest.approx(graph.plan.time_us)
    x = context.register(local.alloc(16), "float32", (4,))
    assert graph.run({"x": x}).time_us == graph.plan.time_us
    assert graph.run({"x": [1, 2, 3, 4]}).time_us > graph.plan.time_us


@settings(max_examples=60)
@given(st.data())
def test_any_graph_stays_within_vtcm_and_spills_only_under_pressure(data):
    names, nodes = ["x"], []
    for index in range(data.draw(st.integers(1, 12))):
        a, b = (data.draw(st.sampled_from(names)) for _ in range(2))
        forms = [
            node("Neg", a, f"t{index}"),
            node("Erf", a, f"t{index}"),
            node(UNTILED, a, f"t{index}"),
            node("Reshape", f"{a} flat", f"t{index}"),
            node("Concat", f"{a} {b}", f"t{index}", axis=1),
        ]
        nodes.append(data.draw(st.sampled_from(forms)))
        names.append(f"t{index}")
    nodes.append(node("Concat", " ".join(names), "y", axis=1))
    assert plan_of(nodes, 2 * KIB, 8 * KIB).vtcm_peak_bytes <= 8 * KIB
    assert plan_of(nodes, 2 * KIB, 256 * MIB).spills == []


def test_weights_are_counted_once_and_at_16_bits_whatever_the_precision(context):
    nodes = [node("Add", "x w", "t"), node("Mul", "t w", "y")]
    graph = [port("x", [1024])], [port("y", [1024])], nodes, {"w": np.ones(1024, np.float32)}
    sizes = [context.build(*graph, precision=p).plan.weights_bytes for p in ("exact", "fp16")]
    assert sizes == [2048, 2048]


def test_a_size_that_overflows_is_refused(context):
    nodes = [node("Expand", "x huge", "t"), node("ReduceSum", "t", "y", keepdims=0)]
    with pytest.raises(htpsim.InvalidRequest, match=r"'t'.*overflows"):
        context.build([port("x", [1])], [port("y", [])], nodes, {"huge": np.array([2**40] * 3)})
