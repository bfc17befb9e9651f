import importlib.util
import os

import pytest

from htpsim_device.check.qnn_compiler import QnnCompiler


@pytest.fixture(scope="session")
def qnn():
    """Qualcomm's compiler. Without the extra `qnn` a test skips, except in CI."""
    if not importlib.util.find_spec("onnxruntime_qnn") and not os.environ.get("CI"):
        pytest.skip("needs htpsim[qnn]")
    with QnnCompiler() as compiler:
        yield compiler
