"""MiniLM, in the examples and in other programs that know nothing of htpsim."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import htpsim
from tests.native.building import run
from tests.onnxruntime.versions import (
    OLDEST_PYTHON,
    ORT_EXAMPLES,
    PROGRAMS,
    compile_program,
    float_minilm,
)
from tests.support import KIB, minilm_path, rules

MOVED_BYTES = 3 * 195 * KIB  # In three runs.


@pytest.fixture(scope="module")
def expected():
    """What the CPU provider gives for the examples' sentence."""
    session = onnxruntime.InferenceSession(float_minilm(), providers=["CPUExecutionProvider"])
    inputs = {each.name: np.zeros((1, 128), np.int64) for each in session.get_inputs()}
    inputs["input_ids"][0, :4], inputs["attention_mask"][0, :4] = [101, 7592, 2088, 102], 1
    return session.run(None, inputs)[0][0, 0, :4]


def numbers_in(output):
    return list(map(float, output.splitlines()[-1].split()))


def test_the_examples_have_no_word_of_htpsim():
    texts = [path.read_text() for path in ORT_EXAMPLES.glob("*.*")]
    assert (len(texts), ["htpsim" in text for text in texts]) == (3, [False] * 3)


@pytest.mark.other_onnxruntime
@pytest.mark.parametrize(
    ("example", "variant", "copies"),
    [
        ("embed.py", OLDEST_PYTHON, True),  # Qualcomm's package is not installed there.
        ("embed_shared.py", sys.executable, False),
        ("embed.c", "-O2", True),
        ("embed.c", "-DSHARED", False),
    ],
    ids=["Python, copying", "Python, mended", "C, copying", "C, mended"],
)
def test_an_example_gives_the_cpus_results(example, variant, copies, expected, tmp_path, capfd):
    command = [variant, ORT_EXAMPLES / example]
    if example.endswith(".c"):
        command = [compile_program(ORT_EXAMPLES / example, tmp_path / "embed", variant)]
    report = run(*command, float_minilm())
    assert numbers_in(capfd.readouterr().out) == pytest.approx(expected, abs=1e-4)
    assert (report.exit_status, rules(report.findings)) == (0, ["hidden-copy"] * copies)
    moved = report.stats.copied_bytes, report.stats.zero_copy_bytes
    assert moved == ((MOVED_BYTES, 0) if copies else (0, MOVED_BYTES))


@pytest.mark.qnn
def test_the_copying_example_runs_on_qualcomms_own_provider(expected):
    command = [sys.executable, ORT_EXAMPLES / "embed.py", float_minilm()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = numbers_in(done.stdout)
    assert found == pytest.approx(expected, abs=0.02)
    assert found != pytest.approx(expected, abs=1e-4)  # HTP computes in float16, and the CPU not.


@pytest.mark.other_onnxruntime
def test_a_quantized_model_has_the_planners_partitions():
    report = run(OLDEST_PYTHON, PROGRAMS / "compare.py", minilm_path())
    with htpsim.Device() as dev:
        dims = {"batch_size": 1, "sequence_length": 128}
        plan = dev.context().load(minilm_path(), dims=dims).plan
    (data,) = (each.data for each in report.findings if each.rule == "cpu-fallback")
    assert (report.exit_status, data["partitions"]) == (0, plan.partitions)
    assert sorted(each["name"] for each in data["nodes"]) == sorted(plan.cpu_nodes)
