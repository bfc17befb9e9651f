"""A client that others wrote. Its package is the optional extra `qnn`."""

import sys
from pathlib import Path

import pytest

from htpsim.native.library import NAME, built_library
from tests.native.building import run
from tests.support import node, onnx_model, port, rules


@pytest.mark.qnn
def test_the_qnn_provider_loads_it_for_its_shared_memory_allocator(tmp_path, capfd):
    model = tmp_path / "relu.onnx"
    model.write_bytes(
        onnx_model([port("x")], [port("y")], [node("Relu", "x", "y")]).SerializeToString()
    )
    report = run(sys.executable, Path(__file__).with_name("onnxruntime_client.py"), model)
    output = capfd.readouterr()
    assert (report.exit_status, rules(report.findings)) == (0, ["nothing-observed"]), output.err
    assert "result QNNExecutionProvider [0.0, 2.0, 0.0, 4.0]" in output.out
    assert str(built_library() / NAME) in output.out
