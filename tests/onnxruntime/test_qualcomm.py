"""Compiled models pass between htpsim's provider and Qualcomm's, which is the extra `qnn`."""

import subprocess
import sys

import pytest

from tests.native.building import run
from tests.support import rules

pytestmark = pytest.mark.qnn

# It opens a model, and compiles it if it is given a second path.
PROGRAM = """
import sys, numpy as np, onnxruntime as ort, onnxruntime_qnn as qnn
ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
options = ort.SessionOptions()
options.add_provider_for_devices(
    [each for each in ort.get_ep_devices() if each.ep_name == qnn.EP_NAME],
    {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "57", "vtcm_mb": "8"},
)
for path in sys.argv[2:]:
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", path)
session = ort.InferenceSession(sys.argv[1], options, enable_fallback=0)
if not sys.argv[2:]:
    session.run(None, {"x": np.ones(session.get_inputs()[0].shape, np.float32)})
"""
COMMAND = [sys.executable, "-c", PROGRAM]


def test_a_model_that_qualcomm_compiled_is_charged_its_real_size(models, tmp_path):
    compiled = tmp_path / "real.onnx"
    subprocess.run([*COMMAND, models / "product.onnx", compiled], check=True)
    (binary,) = tmp_path.glob("*.bin")
    size_bytes = binary.stat().st_size
    report = run(*COMMAND, compiled)
    assert (report.exit_status, rules(report.findings)) == (0, ["unsupported-call", "hidden-copy"])
    refused = run(*COMMAND, compiled, address_space_bytes=size_bytes - 4096)
    assert [each.data["asked_bytes"] for each in refused.findings] == [size_bytes]
    assert rules(run(*COMMAND, compiled, vtcm_bytes=2**22).findings) == ["target-mismatch"]


def test_qualcomms_provider_refuses_a_model_that_htpsim_compiled(models, tmp_path):
    compiled = tmp_path / "ours.onnx"
    assert run(*COMMAND, models / "product.onnx", compiled).exit_status == 0
    done = subprocess.run([*COMMAND, compiled], capture_output=True, text=True)
    assert (done.returncode, "EPContext" in done.stderr.splitlines()[-1]) == (1, True)
