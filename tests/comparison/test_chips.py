"""The built-in profiles, beside what Qualcomm's compiler accepts for each chip."""

import numpy as np
import onnx
import pytest

from htpsim_device.check.qnn_compiler import CompilerRefused
from htpsim_device.profiles.files import builtin_profiles
from tests.support import node, onnx_model, port

pytestmark = pytest.mark.qnn


def test_a_chip_has_fp16_where_the_compiler_takes_floating_point(qnn, tmp_path):
    ports = [port("x", (1, 8, 8, 8))], [port("y", (1, 8, 8, 8))]
    weights = {"w": np.ones((8, 8, 1, 1), np.float32)}
    onnx.save(onnx_model(*ports, [node("Conv", "x w", "y")], weights), tmp_path / "conv.onnx")

    def takes_float(chip):
        try:
            return not qnn.compile(tmp_path / "conv.onnx", chip).cpu_nodes
        except CompilerRefused as refusal:
            if "Conv" not in refusal.detail:
                raise
            return False

    differing = [
        profile.model
        for profile in builtin_profiles()
        if takes_float(profile.settings) != ("fp16" in profile.settings.features)
    ]
    assert differing == ["SM8350"]  # Qualcomm AI Hub says that the real chip has no fp16.
