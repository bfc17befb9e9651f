"""`htpsim check`, which has no torch, on programs that ExecuTorch exports at test time."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from tests.conformance.cache import cached
from tests.device.qnn.checking import refusal, report, rules_in, text_of
from tests.support import MIB

HERE = Path(__file__).parent
REQUIREMENTS = HERE / "requirements.txt", HERE / "requirements-no-deps.txt"
WEIGHTS_BYTES = 4 * MIB  # Two layers of 1024 × 1024, at 16 bits.


@pytest.fixture(scope="module")
def environment():
    """A virtual environment with ExecuTorch, which is kept until the requirements change."""

    def make(folder):
        venv.create(folder, with_pip=True)
        install = [folder / "bin" / "pip", "install", "--quiet"]
        subprocess.run([*install, "-r", REQUIREMENTS[0]], check=True)
        subprocess.run([*install, "--no-deps", "-r", REQUIREMENTS[1]], check=True)

    return cached("executorch", REQUIREMENTS, make)


@pytest.fixture(scope="module")
def folder(environment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pte")
    (libraries,) = environment.glob("lib/*/site-packages/onnxruntime_qnn")
    # With QNN_SDK_ROOT set, ExecuTorch downloads no SDK, and finds the libraries on the path.
    variables = {**os.environ, "QNN_SDK_ROOT": str(folder), "LD_LIBRARY_PATH": str(libraries)}
    command = [environment / "bin" / "python", HERE / "export.py", folder]
    subprocess.run(command, env=variables, cwd=folder, check=True, timeout=900)
    return folder


def test_a_program_gives_its_ports_size_and_target(folder):
    (chip,) = report(folder / "plain.pte")
    (model,) = chip["models"]
    assert WEIGHTS_BYTES < model["plan"]["weights_bytes"] < (folder / "plain.pte").stat().st_size
    for ports in (model["inputs"], model["outputs"]):
        assert [(port["dtype"], port["shape"]) for port in ports] == [("float32", [1, 1024])]
    assert model["built_for"] == ["SM8650, v75, 8 MiB of VTCM"]
    assert "spill_fill_bytes" in model["plan"]["unknown"]
    assert (chip["findings"], "shared_buffer" in str(model["notes"])) == ([], False)
    (older,) = report(folder / "plain.pte", "--profile", "SM8550", status=1)
    assert rules_in(older) == [("target-mismatch", "error")]


def test_an_operator_that_was_not_delegated_is_on_the_cpu(folder):
    (model,) = report(folder / "mixed.pte")[0]["models"]
    plan = model["plan"]
    assert (plan["cpu_nodes"], plan["partitions"], len(plan["binaries"])) == (
        ["aten::relu_1"],
        2,
        2,
    )
    assert "without shared_buffer" in str(model["notes"])
    assert "runs none of 'cpu.pte'" in text_of(folder / "cpu.pte")


def test_methods_on_one_binary_are_charged_once(folder):
    (chip,) = report(folder / "methods.pte")
    names = {model["name"] for model in chip["models"]}
    assert names == {"methods.pte:prefill", "methods.pte:decode"}
    assert chip["needed_bytes"] == pytest.approx(WEIGHTS_BYTES, rel=0.1)


@pytest.mark.parametrize("name", ["model", "model.bin", "model.onnx"])
def test_a_renamed_and_moved_copy_reads_the_same(folder, tmp_path, name):
    (copy,), (original,) = map(
        report, (shutil.copy(folder / "plain.pte", tmp_path / name), folder / "plain.pte")
    )
    assert copy["needed_bytes"] == original["needed_bytes"]


@pytest.mark.parametrize("name", ["plain.pte", "cpu.pte"])
@pytest.mark.parametrize("size_bytes", [20, 500, MIB, -1])
def test_a_cut_off_copy_is_refused_by_name(folder, tmp_path, name, size_bytes):
    (tmp_path / name).write_bytes((folder / name).read_bytes()[:size_bytes])
    message = refusal(tmp_path / name)
    assert (name in message, "cut off" in message) == (True, True)
