"""What `htpsim run` changes in a Python program, and what it leaves alone."""

import subprocess
import sys

import pytest

from tests.native.building import compile_c, run
from tests.onnxruntime.versions import TOO_OLD_PYTHON
from tests.support import rules

ON_THE_CPU = """
import pickle, sys, onnxruntime as ort, sitecustomize
session = ort.InferenceSession("neg.onnx", providers=ort.get_available_providers())
print(session.get_providers(), sys.path, sitecustomize.WORD, type(ort.__loader__))
print(pickle.loads(pickle.dumps(ort.get_available_providers())))
"""
SUITE = """
import numpy as np, onnxruntime, pytest

@pytest.fixture(scope="module")
def session():
    return onnxruntime.InferenceSession("neg.onnx", providers=["QNNExecutionProvider"])

@pytest.mark.parametrize("value", [1, 2])
def test_it_negates(session, value):
    assert session.run(None, {"x": np.full(4, value, np.float32)})[0][0] == -value
"""
SHARING_OPTIONS = """
import onnxruntime as ort
options = ort.SessionOptions()
for _ in range(2):
    ort.InferenceSession("neg.onnx", options, [("QNNExecutionProvider", {"backend_type": "htp"})])
"""
# The tests have no static ONNX Runtime, so this program brings an entry point of its own.
LINKED_STATICALLY = """
const char *OrtGetApiBase(void) { return "its own"; }
int puts(const char *);
int main(void) { return puts(OrtGetApiBase()) < 0; }
"""
ASKS = {
    "by name": "ort.InferenceSession('neg.onnx', providers=['QNNExecutionProvider'])",
    "as a plugin": "ort.register_execution_provider_library('a', qnn.get_library_path())",
}


def test_a_program_that_does_not_ask_for_qnn_runs_as_it_would(models, tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("WORD = 'its own'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(models)
    subprocess.run([sys.executable, "-c", ON_THE_CPU], check=True)
    alone = capfd.readouterr()
    report = run(sys.executable, "-c", ON_THE_CPU)
    assert (capfd.readouterr(), "its own" in alone.out) == (alone, True)
    assert (report.exit_status, rules(report.findings)) == (0, ["nothing-observed"])


@pytest.mark.parametrize(
    ("python", "remedy"),
    [
        ([sys.executable, "-I"], "without -E, -I or -S"),
        (["env", "PYTHONPATH=.", sys.executable], "add to PYTHONPATH"),
    ],
    ids=["isolated", "with its own PYTHONPATH"],
)
def test_python_that_misses_the_hook_is_said_to_be_unchecked(python, remedy, models, monkeypatch):
    monkeypatch.chdir(models)
    report = run(*python, "-c", f"import onnxruntime as ort; {ASKS['by name']}")
    assert (report.exit_status, rules(report.findings)) == (0, ["nothing-observed"])
    assert remedy in report.findings[0].hint


def test_a_program_that_links_it_statically_is_said_to_be_unchecked(tmp_path, capfd):
    (tmp_path / "static.c").write_text(LINKED_STATICALLY)
    report = run(compile_c(tmp_path / "static.c", tmp_path, linked=False))
    assert (report.exit_status, rules(report.findings)) == (0, ["nothing-observed"])
    assert capfd.readouterr().out == "its own\n"


@pytest.mark.python_allocator
def test_sessions_may_share_their_options_in_silence(models, monkeypatch, capfd):
    monkeypatch.chdir(models)
    report = run(sys.executable, "-c", SHARING_OPTIONS)
    assert (report.exit_status, report.findings) == (0, [])
    assert "overwritten" not in capfd.readouterr().err


@pytest.mark.python_allocator
def test_a_pytest_suite_runs_under_it(models, tmp_path, monkeypatch, capfd):
    (tmp_path / "test_suite.py").write_text(SUITE)
    monkeypatch.chdir(models)
    report = run(sys.executable, "-m", "pytest", "-q", "-p", "no:schemathesis", tmp_path)
    assert (report.exit_status, "2 passed" in capfd.readouterr().out) == (0, True)
    (finding,) = report.findings
    assert (finding.rule, finding.count) == ("hidden-copy", 2)
    assert finding.history[-1].site == f"{tmp_path}/test_suite.py:10"


@pytest.mark.other_onnxruntime
@pytest.mark.parametrize("way", ASKS)
def test_an_old_onnxruntime_gets_a_clear_message(way, models, monkeypatch, capfd):
    monkeypatch.chdir(models)
    report = run(
        TOO_OLD_PYTHON, "-c", f"import onnxruntime as ort, onnxruntime_qnn as qnn; {ASKS[way]}"
    )
    assert report.exit_status == 1
    assert "needs ONNX Runtime 1.24 or later, and this program has 1.22" in capfd.readouterr().err
