"""The peaks that a device keeps for budgets."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from htpsim.gates import budgets
from htpsim_device.core.reporting.figures import Gauge, Origin
from tests.device.qnn.compiled_files import save_with_binary
from tests.support import GIB, KIB, MIB, declared, next_line, refused, unary


def parts(dev, name):
    figure = dev.stats().figures[name]
    return figure.size_bytes, [(each.what, each.size_bytes) for each in figure.contributors]


def test_a_peak_names_what_was_held_at_that_moment(dev):
    session = dev.session()
    session.map(dev.alloc(2 * MIB, name="early")).close()
    site = next_line()
    tiles = [session.map(dev.alloc(MIB, name="tile")) for _ in range(3)]
    tiles[0].close()
    session.map(dev.alloc(4 * KIB, name="late"))
    session.close()
    assert parts(dev, "address_space_bytes") == (3 * MIB, [("buffer 'tile'", 3 * MIB)])
    assert dev.stats().figures["address_space_bytes"].contributors[0].site == site


def test_address_space_is_the_fullest_sessions_and_weights_are_the_chips(local):
    for name, size_bytes in (("small", MIB), ("large", 2 * MIB)):
        declared(local.context(session=local.session()), size_bytes, name=name)
    assert parts(local, "address_space_bytes") == (2 * MIB, [("weights of graph 'large'", 2 * MIB)])
    assert parts(local, "weights_bytes")[0] == 3 * MIB


def test_shared_weights_count_once_and_a_refused_load_not_at_all(local):
    ctx = local.context()
    for name in ("prefill", "decode"):
        declared(ctx, GIB, MIB, name=name, weights="llm")
    before = local.stats().figures
    with refused("address-space-exhausted"):
        declared(ctx, 3 * GIB)
    assert local.stats().figures == before
    assert (before["weights_bytes"].size_bytes, before["spill_fill_bytes"].size_bytes) == (
        GIB,
        2 * MIB,
    )
    local.reset()
    assert {figure.size_bytes for figure in local.stats().figures.values()} == {0}


def test_a_graphs_copies_are_put_down_to_the_line_that_runs_it(local):
    graph = unary(local.context(), name="negate")
    site = next_line()
    [graph.run({"x": [1, 2, 3, 4]}) for _ in range(3)]
    top = local.stats().figures["copied_bytes"].contributors[0]
    assert (top.what, top.size_bytes, top.site) == ("input 'x' of graph 'negate'", 48, site)


def test_a_reservation_is_a_fact_and_a_graphs_use_of_vtcm_an_estimate(local):
    local.reserve_vtcm(MIB, name="lut")
    graph = unary(local.context())
    graph.run({"x": [1, 2, 3, 4]})
    figure = local.stats().figures["vtcm_bytes"]
    assert figure.size_bytes == local.stats().vtcm.peak_bytes > MIB
    assert figure.size_bytes - figure.estimated_bytes == MIB
    assert [each.estimated for each in figure.contributors] == [False, True]
    (warning,) = budgets.exceeded({"vtcm_bytes": MIB}, {"vtcm_bytes": figure})
    (error,) = budgets.exceeded({"vtcm_bytes": MIB - 1}, {"vtcm_bytes": figure})
    assert (warning.severity, error.severity) == ("warning", "error")
    assert "is 1048576 bytes (1 MiB) without any estimate, past" in error.detail


def test_a_run_of_a_compiled_model_takes_the_vtcm_that_it_was_built_for(local, tmp_path):
    save_with_binary(tmp_path / "compiled.onnx", MIB)
    local.context().load(tmp_path / "compiled.onnx").run({"x": [1, 2, 3, 4]})
    figure = local.stats().figures["vtcm_bytes"]
    assert (figure.size_bytes, figure.estimated_bytes, figure.unknown) == (8 * MIB, 0, [])


def test_what_a_compiled_model_does_not_state_is_listed(local, tmp_path):
    save_with_binary(tmp_path / "compiled.onnx", MIB, compatibility=None)
    local.context().load(tmp_path / "compiled.onnx", name="net")
    unknown = {name: figure.unknown for name, figure in local.stats().figures.items()}
    assert unknown["spill_fill_bytes"] == ["the spill-fill of graph-1 'net'"]
    assert (unknown["vtcm_bytes"], unknown["weights_bytes"]) == (["the VTCM of graph-1 'net'"], [])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-9, 9), st.booleans())))
def test_a_gauge_agrees_with_copying_the_parts_at_each_peak(steps):
    gauge, held, at_peak = Gauge(), Counter(), Counter()
    for name, change, is_refused in steps:
        origin, undo = Origin(None, "buffer", name, "alloc", name), []
        change = max(change, -held[name])
        gauge.add(origin, change)
        gauge.note_peak(undo)
        if is_refused:
            for step in undo:
                step()
            gauge.add(origin, -change)
        else:
            held[name] += change
            at_peak = +held if held.total() > at_peak.total() else at_peak
        figure = gauge.figure()
        assert {each.site: each.size_bytes for each in figure.contributors} == at_peak
        assert figure.size_bytes == at_peak.total()
