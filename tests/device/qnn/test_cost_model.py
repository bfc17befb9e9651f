import statistics

import numpy as np
import pytest

import htpsim
from htpsim_device.core.limits import Limits
from htpsim_device.profiles.accuracy import measured_accuracy
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.planning.op_cost import work_of
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions
from tests.support import node, onnx_model, port
from tools.cost_model.fitting import fit, left_out_errors
from tools.cost_model.published import FITTED_TO, OTHERS, read_latencies


@pytest.fixture(scope="module")
def latencies():
    return read_latencies(FITTED_TO)


def assert_recorded(recorded, errors):
    """If this fails, run `python -m tools.cost_model`, and put its tables in the docs."""
    sizes = list(map(abs, errors))
    measured = statistics.median(sizes), max(sizes)
    assert (recorded.median, recorded.worst) == pytest.approx(measured, abs=0.01)


def test_the_profiles_hold_what_the_fit_gives(latencies):
    for model, rates in fit(latencies).items():
        settings = dict(find_profile(model).settings)
        assert {name: settings[name] for name in rates} == pytest.approx(rates, rel=0.01)


def test_the_median_error_of_a_network_left_out_is_within_a_quarter(latencies):
    assert_recorded(measured_accuracy().left_out, left_out_errors(latencies))
    assert measured_accuracy().left_out.median <= 0.25


def test_each_network_outside_the_fit_has_a_median_error_within_35_percent(latencies):
    others = read_latencies(OTHERS)
    assert {each.network for each in others}.isdisjoint(each.network for each in latencies)
    errors = [each.error({}) for each in others]
    assert_recorded(measured_accuracy().others, errors)
    for network in {each.network for each in others}:
        assert statistics.median(abs(x.error({})) for x in others if x.network == network) <= 0.35


def convolution(ctx, size=64, groups=1):
    shape = (1, 128, size, size)
    weights = {"w": np.ones((128, 128 // groups, 3, 3), np.float32)}
    nodes = [node("Conv", "x w", "y", pads=[1] * 4, group=groups)]
    return ctx.build([port("x", shape)], [port("y", shape)], nodes, weights).plan.time


def test_a_convolution_costs_its_multiplications_in_whole_tiles(local, context):
    dense = convolution(context).hmx_us
    assert dense == pytest.approx(64**2 * 128**2 * 9 / local.capabilities().hmx_fp16_macs_per_us)
    assert convolution(context, size=57).hmx_us == dense
    assert convolution(context, groups=128).hmx_us == pytest.approx(dense / 4)


def test_a_newer_chip_is_faster():
    def time_us(profile):
        with htpsim.Device(profile) as dev:
            return sum(part_us for _, part_us in convolution(dev.context()))

    assert time_us("SM8450") > time_us("SM8550") > time_us("SM8650") > time_us("SM8750")


def test_one_row_times_a_large_matrix_waits_for_its_weights(local, context):
    ports = [port("x", (1, 1024))], [port("y", (1, 1024))]
    weights = {"w": np.ones((1024, 1024), np.float32)}
    (cost,) = context.build(*ports, [node("MatMul", "x w", "y")], weights).plan.costliest_nodes
    streaming_us = 2 * 1024**2 / local.capabilities().dma_bytes_per_us
    assert (cost.bound_by, cost.time_us) == ("dma", pytest.approx(streaming_us, rel=0.01))


def test_a_lookup_reads_only_its_rows(context):
    ports = [port("i", [1], "int64")], [port("y", (1, 64))]
    table = {"w": np.ones((2**14, 64), np.float32)}
    assert context.build(*ports, [node("Gather", "w i", "y")], table).plan.time.dma_us < 0.1


@pytest.mark.parametrize(
    "product",
    [node("MatMul", "x x", "y"), node("Einsum", "x x", "y", equation="bhij,bhjk->bhik")],
)
def test_attention_costs_its_multiplications_however_it_is_spelt(local, context, product):
    shape = (2, 3, 64, 64)
    plan = context.build([port("x", shape)], [port("y", shape)], [product]).plan
    assert plan.time.hmx_us == pytest.approx(6 * 64**3 / local.capabilities().hmx_fp16_macs_per_us)


def test_attention_as_one_operator_costs_both_of_its_products():
    ports = [port("q", (2, 3, 64, 32)), port("k", (2, 3, 128, 32))], [port("y", (2, 3, 64, 32))]
    model = onnx_model(*ports, [node("Attention", "q k k", "y")], opset=23)
    network = analysed(OnnxModel.of(model, Limits()), Dimensions({}, {}), Limits()).network
    assert work_of(network.operations[0], ()).macs == 2 * 6 * 64 * 128 * 32


def test_each_step_of_a_recurrence_passes_over_all_its_weights(local, context):
    weights = dict.fromkeys("wr", np.ones((1, 128, 32), np.float32))
    ports = [port("x", (10, 32, 32))], [port("y", (10, 1, 32, 32))]
    plan = context.build(*ports, [node("LSTM", "x w r", "y", hidden_size=32)], weights).plan
    macs = 10 * 32 * 2 * 128 * 32
    assert plan.time.hmx_us == pytest.approx(macs / local.capabilities().hmx_fp16_macs_per_us)
