"""Tiling across chains of local operators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from htpsim_device.core.limits import Limits
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.planning.sweeps import sweeps_of
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions
from tests.support import KIB, MIB, ROOT, node, onnx_model, port
from tools.memory_plan.cases import KNOWN, UNSEEN
from tools.memory_plan.measuring import estimated_bytes, first_cells, in_mib

IMAGE = (1, 32, 512, 512)  # 16 MiB as HTP holds it, and 32 KiB in each row.
CONSTANTS = {"w": np.ones((32, 32, 3, 3), np.float32), "ones": np.ones(32, np.float32)}
WEIGHT_BYTES = 18 * KIB


def model_of(nodes, shape, constants, opset=21):
    model = onnx_model([port("x", shape)], [port("y")], nodes, constants, opset)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def network_of(model):
    return analysed(OnnxModel.of(model, Limits()), Dimensions({}, {}), Limits()).network


def plan_of(nodes, shape=IMAGE, vtcm_bytes=8 * MIB, constants=CONSTANTS, opset=21):
    network = network_of(model_of(nodes, shape, constants, opset))
    plan = Compilation(network, find_profile("SM8650").settings, Options(vtcm_bytes)).plan
    assert plan.vtcm_peak_bytes <= vtcm_bytes
    return plan


def spills(*arguments, **options):
    return sorted(each.name for each in plan_of(*arguments, **options).spills)


def conv(x, y):
    return node("Conv", f"{x} w", y, pads=[1] * 4)


def stack(depth, first="x", last="y"):
    names = [first, *(f"{last}{i}" for i in range(1, depth)), last]
    return list(map(conv, names, names[1:]))


def test_a_stack_of_convolutions_keeps_only_its_weights_and_overlapping_rows():
    plan = plan_of(stack(4))
    assert (plan.spills, plan.spill_fill_bytes) == ([], 0)
    assert plan.vtcm_peak_bytes == 4 * WEIGHT_BYTES + 3 * 8 * 32 * KIB + MIB


def test_a_stack_whose_rows_do_not_fit_is_cut_in_two():
    assert spills(stack(7), vtcm_bytes=2 * MIB) == []
    assert plan_of(stack(8), vtcm_bytes=2 * MIB).spill_fill_bytes == 16 * MIB


def test_weights_that_do_not_fit_together_end_a_chain():
    nodes = [node("MatMul", "x up", "wide"), node("MatMul", "wide down", "y")]
    weights = {"up": np.ones((256, 1024), np.float32), "down": np.ones((1024, 256), np.float32)}
    assert spills(nodes, (4096, 256), 2 * MIB, weights) == []
    assert spills(nodes, (4096, 256), MIB // 2, weights) == ["wide"]


def test_a_skip_connection_keeps_the_rows_by_which_its_branch_lags():
    nodes = [conv("x", "a"), *stack(2, "a", "b"), node("Add", "a b", "y")]
    plan = plan_of(nodes)
    assert plan.spills == []
    assert plan.vtcm_peak_bytes == 3 * WEIGHT_BYTES + (16 + 8) * 32 * KIB + MIB


def test_a_tensor_that_a_graph_also_returns_is_whole_but_not_spilled():
    model = onnx_model(
        [port("x", IMAGE)], [port(y, IMAGE) for y in ("y2", "y")], stack(4), CONSTANTS
    )
    plan = Compilation(network_of(model), find_profile("SM8650").settings, Options(8 * MIB)).plan
    assert plan.spills == []


def test_a_global_average_reads_tiles_but_its_user_must_wait_for_all_of_them():
    pooled = [conv("x", "a"), node("GlobalAveragePool", "a", "mean")]
    assert spills([*pooled, node("Neg", "mean", "y")]) == []
    assert spills([*pooled, node("Mul", "a mean", "y")]) == ["a"]


def test_instance_normalization_needs_its_whole_input_but_gives_tiles():
    nodes = [conv("x", "a"), node("InstanceNormalization", "a ones ones", "b"), conv("b", "y")]
    assert spills(nodes) == ["a"]


def test_a_chain_needs_one_axis_that_suits_all_of_its_operations():
    def softmaxes(first, second):
        return [node("Softmax", "x", "a", axis=first), node("Softmax", "a", "y", axis=second)]

    assert spills(softmaxes(1, 1), (4096, 4096)) == []
    assert spills(softmaxes(0, 1), (4096, 4096)) == ["a"]


def test_attention_never_holds_all_of_its_scores():
    nodes = [
        node("Transpose", "x", "keys", perm=[0, 2, 1]),
        node("MatMul", "x keys", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights x", "y"),
    ]
    assert spills(nodes, (1, 4096, 64)) == []


def test_attention_as_one_operator_reads_its_queries_in_tiles_and_its_keys_whole():
    nodes = [node("Neg", "x", "q"), node("Abs", "x", "k"), node("Attention", "q k k", "y")]
    assert spills(nodes, (1, 16, 8192, 64), opset=23) == ["k"]


def test_before_opset_13_a_softmax_needs_all_the_later_axes_too():
    nodes = [node("Softmax", "x", "a", axis=0), node("Neg", "a", "y")]
    assert [spills(nodes, (4096, 4096), opset=opset) for opset in (12, 13)] == [["a"], []]


SHAPE = (2, 4, 24, 20)
SMALL = {
    "w": np.ones((4, 4, 3, 5), np.float32),
    "matrix": np.ones((20, 6), np.float32),
    "row": np.arange(20, dtype=np.float32),
    "split": np.array([8, 4, 6, 20]),
    "two": np.array([2]),
    "double": np.float32([1, 1, 2, 2]),
}


@pytest.mark.parametrize(
    ("operation", "axes"),
    [
        (node("Add", "x row", "y"), {0: 0, 1: 1, 2: 2, 3: 3}),
        (node("Softmax", "x", "y", axis=1), {0: 0, 2: 2, 3: 3}),
        (node("LayerNormalization", "x row", "y"), {0: 0, 1: 1, 2: 2}),
        (node("Concat", "x x", "y", axis=2), {0: 0, 1: 1, 3: 3}),
        (node("Transpose", "x", "y", perm=[3, 0, 1, 2]), {0: 3, 1: 0, 2: 1, 3: 2}),
        (node("Reshape", "x split", "y"), {0: 0, 1: 2, 3: 3}),
        (node("ReduceSum", "x two", "y"), {0: 0, 1: 1, 3: 3}),
        (node("MatMul", "x matrix", "y"), {0: 0, 1: 1, 2: 2}),
        (node("Conv", "x w", "y", dilations=[2, 1]), {0: 0, 2: 2, 3: 3}),
        (node("ConvTranspose", "x w", "y", strides=[2, 2]), {0: 0, 2: 2, 3: 3}),
        (node("MaxPool", "x", "y", kernel_shape=[3, 3], strides=[2, 2]), {0: 0, 2: 2, 3: 3}),
        (node("CumSum", "x two", "y"), {}),
    ],
    ids=lambda each: each.get("op", ""),
)
def test_the_start_of_an_output_does_not_depend_on_the_end_of_its_input(operation, axes):
    """ONNX's reference implementation confirms each axis that the planner takes for local."""
    model = model_of([operation], SHAPE, SMALL)
    (op,) = network_of(model).operations
    local = [s for s in sweeps_of(op) if op.inputs[0] in s.inputs and s.output_axis is not None]
    assert {s.output_axis: s.inputs[op.inputs[0]].axis for s in local} == axes
    x = np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)
    for output_axis, input_axis in axes.items():
        changed = x.copy()
        np.moveaxis(changed, input_axis, 0)[-1] += 100
        before, after = (ReferenceEvaluator(model).run(None, {"x": v})[0] for v in (x, changed))
        assert np.array_equal(before.take(0, output_axis), after.take(0, output_axis))


@pytest.mark.parametrize("case", KNOWN + UNSEEN, ids=lambda case: case.name)
def test_the_manual_shows_todays_estimates(case):
    row = f"{first_cells(case)} {in_mib(estimated_bytes(case))} |"
    page = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    assert row in page, "put the tables of `python -m tools.memory_plan` into docs/figures.md"


@settings(max_examples=40)
@given(st.data())
def test_any_image_network_stays_within_vtcm(data):
    names, nodes = ["x"], []
    for index in range(data.draw(st.integers(1, 14))):
        a, b, y = data.draw(st.sampled_from(names)), data.draw(st.sampled_from(names)), f"t{index}"
        forms = [
            [conv(a, y)],
            [node("Add", f"{a} {b}", y)],
            [node("MatMul", f"{a} {b}", y)],
            [node("Transpose", a, y, perm=[0, 1, 3, 2])],
            [node("GlobalAveragePool", a, f"{y}m"), node("Mul", f"{b} {y}m", y)],
            [
                node("Split", a, f"{y}a {y}b", axis=1, num_outputs=2),
                node("Concat", f"{y}b {y}a", y, axis=1),
            ],
        ]
        nodes += data.draw(st.sampled_from(forms))
        names.append(y)
    nodes.append(node("Add", f"{names[-1]} {data.draw(st.sampled_from(names))}", "y"))
    plan = plan_of(nodes, vtcm_bytes=data.draw(st.sampled_from([2 * KIB, MIB, 24 * MIB])))
    assert (plan.spill_fill_bytes > 0) == bool(plan.spills)
