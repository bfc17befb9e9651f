"""google-ai-edge/litert-torch#1184: a 16-bit Add of a repeated mask is wrong above 1 MiB."""

import json

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

import htpsim
from htpsim.cli.main import app
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.known_defects import known_defects
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.support import MIB, node, onnx_model, port, rules


def masked(columns=1056, dtype="int16", op="Add", masks="m m m m", axis=2, layers=1, swap=False):
    """The report's graph in QDQ form: four heads of 128 rows, each with a copy of the mask."""
    nodes = []

    def quantized(op, inputs, output, **attributes):
        if dtype.startswith("float"):
            nodes.append(node(op, inputs, output, **attributes))
            return
        real = [f"{output}_{index}" for index, _ in enumerate(inputs.split())]
        for name, result in zip(inputs.split(), real, strict=True):
            nodes.append(node("DequantizeLinear", f"{name} scale zero", result))
        nodes.append(node(op, " ".join(real), f"{output}_real", **attributes))
        nodes.append(node("QuantizeLinear", f"{output}_real scale zero", output))

    mask_shape = [1, 1, 128, columns]
    shape = [size * (4 if index == axis % 4 else 1) for index, size in enumerate(mask_shape)]
    if " " in masks:
        quantized("Concat", masks, "all", axis=axis)
    else:
        mask_shape = shape
        quantized(masks, "m", "all")
    for layer in range(layers):
        quantized(op, f"all x{layer}" if swap else f"x{layer} all", f"x{layer + 1}")
    names = sorted(set(masks.split()) if " " in masks else "m")
    inputs = [port("x0", shape, dtype), *(port(name, mask_shape, dtype) for name in names)]
    constants = {"scale": np.float32(0.5), "zero": np.zeros((), dtype)}
    model = onnx_model(inputs, [port(f"x{layers}", shape, dtype)], nodes, constants)
    for each in model.graph.node:
        each.name = f"{each.op_type}/{each.output[0]}"
    return model


def test_the_finding_gives_the_node_the_limit_and_where_it_was_seen(ctx):
    (finding,) = ctx.load(masked().SerializeToString()).findings
    assert (finding.rule, finding.severity) == ("known-defect", "warning")
    for part in "'Add/x1_real'", "1081344", "1 MiB", "SM8850", "QAIRT 2.47", "litert-torch#1184":
        assert part in finding.detail
    assert (finding.data["size_bytes"], finding.data["limit_bytes"]) == (1_081_344, MIB)


@pytest.mark.parametrize(
    "form",
    [{"columns": 1025}, {"dtype": "uint16"}, {"axis": 1}, {"axis": -2}, {"swap": True}],
    ids=str,
)
def test_another_spelling_of_the_same_graph_matches(context, form):
    assert rules(context.load(masked(**form).SerializeToString()).findings) == ["known-defect"]


@pytest.mark.parametrize(
    "form",
    [
        {"columns": 1024},
        {"dtype": "uint8", "columns": 4096},
        {"dtype": "float16"},
        {"dtype": "float32"},
        {"op": "Mul"},
        {"masks": "Relu"},
        {"masks": "a b c d"},
        {"axis": 3},
        {"axis": -1},
    ],
    ids=str,
)
def test_a_graph_that_differs_in_one_condition_does_not(context, form):
    assert context.load(masked(**form).SerializeToString()).findings == []


@pytest.mark.parametrize("on_cpu", ["Add", "Concat"])
def test_nor_does_one_whose_node_runs_on_the_cpu(on_cpu):
    operators = sorted({"Add", "Concat", "QuantizeLinear", "DequantizeLinear"} - {on_cpu})
    with htpsim.Device(overrides={"operators": operators}) as dev:
        assert rules(dev.context().load(masked().SerializeToString()).findings) == ["cpu-fallback"]


def test_all_the_layers_of_a_model_make_one_finding(context):
    (finding,) = context.load(masked(layers=6).SerializeToString()).findings
    assert finding.data["nodes"] == [f"Add/x{layer}_real" for layer in range(1, 7)]
    assert "5 more nodes" in finding.detail


def test_check_warns_of_it_and_still_passes(tmp_path):
    onnx.save(masked(), path := tmp_path / "prefill.onnx")
    result = CliRunner().invoke(app, ["check", str(path), "--profile", "SM8850", "--json"])
    (chip,) = json.loads(result.stdout)["chips"]
    assert (result.exit_code, [each["rule"] for each in chip["findings"]]) == (0, ["known-defect"])


def test_a_journal_with_the_finding_replays(local, context, tmp_path):
    context.load(masked().SerializeToString())
    local.save_journal(tmp_path / "journal.json")
    result = replay(read_journal(tmp_path / "journal.json"))
    assert (result.differences, rules(result.trusted)) == ([], ["known-defect"])


def test_each_defect_has_its_own_id_and_names_real_chips():
    defects = known_defects()
    assert len({defect.id for defect in defects}) == len(defects) > 0
    assert all(find_profile(chip).model == chip for defect in defects for chip in defect.chips)
