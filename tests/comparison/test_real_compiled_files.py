"""`htpsim check` and `ctx.load` on what Qualcomm's provider really writes."""

import os
import shutil

import onnx
import pytest

import htpsim
from tests.device.qnn.checking import refusal, report, rules_in, text_of
from tests.support import ROOT, node, onnx_model, port, run_python

pytestmark = pytest.mark.qnn


@pytest.fixture(scope="module")
def folder(qnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    run_python("-m", "tests.comparison.compile_contexts", folder, cwd=ROOT)
    return folder


def size_of(path):
    return path.stat().st_size


def test_each_kind_is_read_and_loads_with_the_same_plan(folder, local):
    names = "beside", "embedded", "two-chips", "mixed", "prefill", "decode", "spilling"
    (chip,) = report(*(folder / f"{name}.onnx" for name in names), folder / "beside_qnn.bin")
    models = dict(zip((*names, "bare"), chip["models"], strict=True))
    plans = {name: model["plan"] for name, model in models.items()}
    for name in ("beside", "two-chips", "mixed", "prefill", "spilling"):
        assert plans[name]["weights_bytes"] == size_of(folder / f"{name}_qnn.bin")
    assert 0 < size_of(folder / "embedded.onnx") - plans["embedded"]["weights_bytes"] < 2000
    assert models["decode"]["shared_bytes"] == size_of(folder / "prefill_qnn.bin")
    assert models["bare"]["shared_bytes"] == size_of(folder / "beside_qnn.bin")
    assert (plans["mixed"]["partitions"], len(plans["mixed"]["cpu_nodes"])) == (2, 1)
    (context_node,) = onnx.load(folder / "spilling.onnx").graph.node
    stated = onnx.helper.get_node_attr_value(context_node, "max_size")
    assert plans["spilling"]["spill_fill_bytes"] == stated > 0
    assert models["beside"]["built_for"] == ["SM8650, v75, 8 MiB of VTCM"]
    assert [text[:6] for text in models["two-chips"]["built_for"]] == ["SM8550", "SM8750"]
    assert rules_in(chip) == [("cpu-fallback", "warning")]
    assert not [sentence for sentence in chip["rests_on"] if "whole" in sentence]
    for name in names:
        assert local.context().load(folder / f"{name}.onnx").plan.model_dump() == plans[name]


def test_an_older_chip_refuses_it(folder):
    with htpsim.Device("SM8550") as dev, pytest.raises(htpsim.RuleBroken, match="target-mismatch"):
        dev.context().load(folder / "beside.onnx")


def test_a_model_may_be_renamed_and_moved_with_its_binary_but_not_without(folder, tmp_path):
    moved = shutil.copy(folder / "beside.onnx", tmp_path / "renamed")
    assert "there is no file 'beside_qnn.bin'" in refusal(moved)
    shutil.copy(folder / "beside_qnn.bin", tmp_path)
    assert "Fits SM8650" in text_of(moved)


@pytest.mark.parametrize(
    ("checked", "cut", "lost_bytes"),
    [
        ("beside.onnx", "beside_qnn.bin", 1),
        ("beside.onnx", "beside_qnn.bin", 4096),
        ("beside_qnn.bin", "beside_qnn.bin", 4096),
        ("embedded.onnx", "embedded.onnx", 4096),
        ("two-chips.onnx", "two-chips_qnn.bin", 4096),
    ],
)
def test_a_cut_off_copy_is_refused_by_name(folder, tmp_path, checked, cut, lost_bytes):
    for name in {checked, cut}:
        shutil.copy(folder / name, tmp_path)
    os.truncate(tmp_path / cut, size_of(folder / cut) - lost_bytes)
    message = refusal(tmp_path / checked)
    assert (cut in message, "cut off" in message) == (True, True)


def test_a_shared_binary_is_verified_and_does_not_hide_a_later_cut_off_one(folder, tmp_path):
    sharing = folder / "prefill.onnx", folder / "decode.onnx"
    (chip,) = report(*sharing)
    assert not [sentence for sentence in chip["rests_on"] if "whole" in sentence]
    cut = shutil.copy(folder / "beside_qnn.bin", tmp_path)
    os.truncate(cut, 4096 * 100)
    assert "cut off" in refusal(*sharing, cut)


def test_the_compiler_gives_the_figures_that_it_writes_to_a_file(folder):
    (chip,) = report(folder / "mixed-source.onnx", folder / "mixed.onnx", "--compiler", "qnn")
    asked, written = (model["plan"] for model in chip["models"])
    assert (asked["source"], written["source"]) == ("compiler", "file")
    for figure in ("weights_bytes", "partitions", "spill_fill_bytes"):
        assert asked[figure] == written[figure]
    assert asked["cpu_nodes"] == ["Erf_1"]
    assert "QNN 2." in chip["rests_on"][0]


def test_the_compilers_report_says_that_a_varying_shape_is_the_cause(qnn, tmp_path):
    ports = [port("x", ("n", 8))], [port("y", ("n", 8))]
    onnx.save(onnx_model(*ports, [node("Relu", "x", "y")]), path := tmp_path / "m.onnx")
    (chip,) = report(path, "--bound", "n=4", "--compiler", "qnn")
    assert [rule for rule, _ in rules_in(chip)] == ["cpu-fallback", "dynamic-shape-unsupported"]


def test_the_compilers_placement_can_fail_a_check_and_its_time_is_limited(folder):
    arguments = folder / "mixed-source.onnx", "--compiler", "qnn"
    (chip,) = report(*arguments, "--no-cpu-fallback", status=1)
    assert rules_in(chip) == [("unsupported-op", "error")]
    assert "did not finish in 0.01 s" in refusal(*arguments, "--max-compiler-seconds", "0.01")
