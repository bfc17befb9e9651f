import json
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from htpsim_device.check.outline import read_outline
from htpsim_device.check.qnn_compiler import CompilerRefused, CompilerResult
from htpsim_device.profiles.files import builtin_profiles
from tests.benchmarks.graphs import save_large_model
from tests.device.qnn.checking import refusal, report, rules_in, run, text_of
from tests.support import GIB, KIB, node, onnx_model, port

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


pytestmark = pytest.mark.usefixtures("check_in_process")


def projection(name="y"):
    nodes = [node("MatMul", "x w", "t"), node("Reshape", "t flat", name)]
    constants = {"w": np.ones((256, 256), np.float32), "flat": np.array([-1])}
    return onnx_model([port("x", ("n", 256))], [port(name, [None])], nodes, constants)


@pytest.fixture
def small(tmp_path):
    onnx.save(projection(), path := tmp_path / "modèle.onnx")
    return path


def test_the_light_networks_fit_with_nothing_on_the_cpu():
    (chip,) = report(*sorted(LIGHT.glob("*.onnx")))
    plans = {model["name"]: model["plan"] for model in chip["models"]}
    assert (len(plans), chip["findings"]) == (9, [])
    assert all(plan["unsized_nodes"] == [] for plan in plans.values())
    assert plans["light_resnet50.onnx"]["weights_bytes"] == pytest.approx(2 * 25.6e6, rel=0.01)
    assert plans["light_vgg19.onnx"]["spill_fill_bytes"] == 0  # Its convolutions are tiled.


def test_minilms_report_reads_well(minilm):
    text = run(minilm, "--dim", "batch_size=1", "--dim", "sequence_length=128").stdout
    for part in (
        "Largest tensors",
        "2 × Gather",
        "Address space",
        "median error",
        "Fits SM8650",
    ):
        assert part in text


def test_the_plan_is_the_one_that_a_load_gives(context, small):
    (chip,) = report(small, "--bound", "n=64")
    assert chip["models"][0]["plan"] == context.load(small, bounds={"n": 64}).plan.model_dump()


def test_all_profiles_make_one_table():
    lines = run(LIGHT / "light_squeezenet.onnx", "--profile", "all").stdout.splitlines()
    rows = {cells[0]: cells for cells in map(str.split, lines) if cells[3:4] == ["MiB"]}
    assert len(rows) == len(builtin_profiles())
    verdicts = {name: (rows[name][4], rows[name][7]) for name in ("SM8650", "QCM6490")}
    assert verdicts == {"SM8650": ("yes", "100%"), "QCM6490": ("CPU", "0%")}


def test_models_that_fit_alone_may_not_fit_together(tmp_path):
    large = save_large_model(tmp_path, 6 * GIB)  # HTP stores float32 as float16.
    assert report(large)[0]["models"][0]["plan"]["weights_bytes"] == 3 * GIB
    (chip,) = report(large, large, status=1)
    assert [finding["rule"] for finding in chip["findings"]] == ["address-space-exhausted"]
    assert "Does not fit" in run(large, large, status=1).stdout
    assert report(large, large, "--auto-sessions")[0]["sessions"] == 2


def test_no_fallback_makes_a_cpu_node_an_error(tmp_path):
    onnx.save(onnx_model([port("x")], [port("y")], [node("Erf", "x", "y")]), path := tmp_path / "m")
    assert "unsupported-op" in run(path, "--no-cpu-fallback", status=1).stdout


def test_weights_inside_the_file_are_not_held(small):
    assert read_outline(small).proto.ByteSize() < KIB < small.stat().st_size


def test_small_external_tensors_are_read_and_large_ones_may_be_missing(tmp_path):
    options = {"size_threshold": 0, "all_tensors_to_one_file": False}
    onnx.save(projection(), path := tmp_path / "m.onnx", save_as_external_data=True, **options)
    (tmp_path / "w").unlink()
    (model,) = report(path, "--dim", "n=2")[0]["models"]
    assert (model["outputs"][0]["shape"], "'w'" in model["notes"][0]) == ([512], True)
    (tmp_path / "flat").unlink()
    assert "external data" in run(path, "--dim", "n=2", status=2).stderr


def test_shapes_that_cannot_work_are_pointed_out(tmp_path):
    model = onnx_model([port("x", ["n"]), port("z")], [port("y", ["m"])], [node("Add", "x z", "y")])
    onnx.save(model, path := tmp_path / "m.onnx")
    assert (
        "rejects the inputs of node 'Add_0'"
        in report(path, "--dim", "n=3")[0]["models"][0]["notes"][0]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--dim n=SIZE"),
        (["--dim", "n"], "NAME=SIZE"),
        (["--bound", "n=0"], "from 1"),
        (["--dim", "m=1"], "no dimension is named 'm'"),
        (["--dim", "n=1", "--dim", "n=2"], "two sizes"),
        (["--dim", "n=1", "--bound", "n=2"], "both"),
        (["--dim", "n=1", "--profile", "SM865"], "nearest"),
    ],
)
def test_wrong_use_is_explained(small, options, cause):
    assert cause in run(small, *options, status=2).stderr


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (None, "No such file"),
        (b"", "no graph"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (projection().SerializeToString()[:9999], "of 9999 bytes, is corrupt, cut off"),
    ],
    ids=["missing", "empty", "pointer", "cut"],
)
def test_an_unreadable_model_is_named_with_the_cause(tmp_path, raw, cause):
    path = tmp_path / "m.onnx"
    if raw is not None:
        path.write_bytes(raw)
    message = run(path, status=2).stderr
    assert (str(path) in message, cause in message) == (True, True)


def test_names_in_a_model_stay_text(tmp_path):
    onnx.save(projection("[red]\x1b[2J"), path := tmp_path / "m.onnx")
    text = run(path, "--dim", "n=1").stdout
    assert (r"[red]\x1b[2J" in text, "\x1b[2J" in text) == (True, False)


def test_long_work_shows_its_steps_beside_the_json(small, monkeypatch):
    monkeypatch.setattr("htpsim.cli.check._QUIET_SECONDS", -1)
    result = run(small, "--dim", "n=1", "--json")
    assert "planning for SM8650" in result.stderr
    assert json.loads(result.stdout)["fits"]


def test_a_report_says_that_it_is_an_estimate_and_names_the_compiler(small):
    assert report(small, "--dim", "n=1")[0]["models"][0]["plan"]["source"] == "estimate"
    for profile in ("SM8650", "all"):
        text = text_of(small, "--dim", "n=1", "--profile", profile)
        assert "htpsim's estimate for 'modèle.onnx'. With --compiler qnn" in text


def test_a_chip_whose_htp_runs_nothing_is_not_said_to_fit(small):
    arguments = small, "--dim", "n=1", "--profile", "QCM6490"
    assert report(*arguments)[0]["htp_share"] == 0
    assert "HTP on QCM6490 runs none of 'modèle.onnx'" in text_of(*arguments)
    assert "Fits" not in text_of(*arguments)


def test_a_size_that_varies_is_the_first_thing_said(tmp_path):
    """microsoft/onnxruntime#22439"""
    ports = ([port(name, (1, 3, "height", "width"))] for name in "xy")
    weights = {"w": np.ones((3, 3, 1, 1), np.float32)}
    model = onnx_model(*ports, [node("Conv", "x w", "t"), node("Relu", "t", "y")], weights)
    onnx.save(model, path := tmp_path / "m.onnx")
    first_sentence, advice = refusal(path).split(". ", 1)
    assert "'height' and 'width' can vary" in first_sentence
    assert first_sentence.endswith("on the CPU")
    assert advice.index("--dim height=SIZE") < advice.index("--bound")
    bounds = "--bound", "height=8", "--bound", "width=8"
    assert "HTP on SM8650 runs none of 'm.onnx'" in text_of(path, *bounds)
    (chip,) = report(path, *bounds, "--no-cpu-fallback", status=1)
    assert ("unsupported-op", "error") in rules_in(chip)


@pytest.mark.parametrize("file", ["decode", "decode.onnx", "{folder}/decode.onnx", "2"])
def test_a_size_for_one_file_wins_over_the_size_for_all(tmp_path, file):
    paths = [tmp_path / "prefill.onnx", tmp_path / "decode.onnx"]
    for path in paths:
        onnx.save(projection(), path)
    (chip,) = report(*paths, "--bound", "n=128", "--dim", f"{file.format(folder=tmp_path)}:n=1")
    assert [model["inputs"][0]["shape"] for model in chip["models"]] == [["n", 256], [1, 256]]
    assert "be one of" in refusal(*paths, "--dim", "n=1", "--dim", "decoder:n=1")


def test_the_compiler_is_not_silently_replaced_by_the_estimate(small, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert "pip install 'htpsim[qnn]'" in refusal(small, "--dim", "n=1", "--compiler", "qnn")


def test_one_chip_that_the_compiler_refuses_leaves_the_others_their_verdicts(small, monkeypatch):
    def compile_for_v75(path, chip, dims):
        if chip.arch != "v75":
            raise CompilerRefused("no such chip")
        on_cpu = [{"name": "Reshape_1", "op": "Reshape", "reason": "its own reason"}]
        figures = {"partitions": 1, "binary_bytes": 7 * KIB, "spill_fill_bytes": KIB}
        versions = {"provider_version": "1", "qnn_version": "2"}
        return CompilerResult(htp_ops={"MatMul": 1}, cpu_nodes=on_cpu, **figures, **versions)

    compiler = SimpleNamespace(compile=compile_for_v75)
    monkeypatch.setattr("htpsim_device.check.checker.QnnCompiler", lambda _: nullcontext(compiler))
    arguments = small, "--dim", "n=1", "--compiler", "qnn", "--profile"
    chips = {chip["profile"]: chip for chip in report(*arguments, "all", status=1)}
    answered, unanswered = chips["SM8650"], chips["SM8550"]
    assert (answered["fits"], answered["htp_share"]) == (True, 0.5)
    assert answered["needed_bytes"] == 8 * KIB + answered["models"][0]["io_bytes"]
    assert "its own reason" in answered["findings"][0]["detail"]
    assert (unanswered["fits"], "no such chip" in unanswered["no_verdict"]) == (False, True)
    assert "no such chip" in refusal(*arguments, "SM8550")
