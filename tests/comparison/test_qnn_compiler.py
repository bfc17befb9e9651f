"""The process that runs Qualcomm's compiler: its answers, and each way in which it can fail."""

import signal
import sys

import numpy as np
import onnx
import pytest

from htpsim_device.check import qnn_compiler
from htpsim_device.check.qnn_compiler import QnnCompiler
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import KIB, MIB
from htpsim_device.profiles.files import find_profile
from tests.support import node, onnx_model, port

pytestmark = pytest.mark.qnn
CHIP = find_profile("SM8650").settings


@pytest.fixture
def model(tmp_path):
    """2 MiB of float32 weights in a file of their own, and then a node that HTP lacks."""
    weights = np.random.default_rng(0).random((512, 1024), np.float32)
    nodes = [node("MatMul", "x w", "a"), node("Erf", "a", "b"), node("Relu", "b", "y")]
    ports = [port("x", ("rows", 512))], [port("y", ("rows", 1024))]
    path = tmp_path / "model.onnx"
    onnx.save(onnx_model(*ports, nodes, {"w": weights}), path, save_as_external_data=True)
    return path


def test_it_gives_the_placement_the_reasons_and_the_size(qnn, model, capfd):
    result = qnn.compile(model, CHIP, dims={"rows": 4})
    assert (result.partitions, result.htp_ops) == (2, {"MatMul": 1, "Relu": 1})
    (erf,) = result.cpu_nodes
    assert (erf.name, erf.op) == ("Erf_1", "Erf")
    assert "not supported" in erf.reason
    assert MIB < result.binary_bytes < 1.2 * MIB
    assert capfd.readouterr() == ("", "")


def test_a_dimension_that_is_not_fixed_leaves_every_node_on_the_cpu(qnn, model):
    result = qnn.compile(model, CHIP)
    assert (result.partitions, result.binary_bytes, len(result.cpu_nodes)) == (0, 0, 3)
    assert "shape" in result.cpu_nodes[0].reason


def test_the_spill_fill_follows_the_vtcm(qnn, tmp_path):
    shape = (1, 1024, 1024)
    nodes = [node("MatMul", "x x", "a"), node("MatMul", "a a", "y")]
    path = tmp_path / "squares.onnx"
    onnx.save(onnx_model([port("x", shape)], [port("y", shape)], nodes), path)
    small, large = (qnn.compile(path, CHIP, vtcm_bytes=n * MIB).spill_fill_bytes for n in (2, 8))
    assert small > large


def test_a_chip_that_it_does_not_know_is_an_error_and_not_a_model_on_the_cpu(qnn, model):
    with pytest.raises(qnn_compiler.CompilerRefused, match="Failed to create device"):
        qnn.compile(model, CHIP.model_copy(update={"soc_model": 9999}), dims={"rows": 4})


def test_a_file_that_is_no_model_is_refused_and_the_next_one_compiles(qnn, model, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(qnn_compiler.CompilerRefused, match="parsing"):
        qnn.compile(tmp_path / "notes.onnx", CHIP)
    assert qnn.compile(model, CHIP, dims={"rows": 1}).partitions == 2


def test_vtcm_must_be_whole_mebibytes(qnn, model):
    with pytest.raises(InvalidRequest, match="whole MiB"):
        qnn.compile(model, CHIP, vtcm_bytes=512 * KIB)


@pytest.mark.usefixtures("qnn")
def test_it_is_stopped_at_its_time_limit(model):
    with QnnCompiler(0.01) as hasty, pytest.raises(qnn_compiler.CompilerTimedOut, match=r"0\.01 s"):
        hasty.compile(model, CHIP)


def test_a_crash_names_the_signal_and_the_next_model_gets_a_new_process(qnn, model):
    qnn.compile(model, CHIP)
    qnn._child.send_signal(signal.SIGKILL)
    with pytest.raises(qnn_compiler.CompilerCrashed, match=r"signal 9 .* memory runs out"):
        qnn.compile(model, CHIP)
    assert len(qnn.compile(model, CHIP).cpu_nodes) == 3


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_qnn", None)
    with pytest.raises(qnn_compiler.CompilerMissing, match=r"htpsim\[qnn\]"):
        QnnCompiler()
