"""htpsim's estimate beside Qualcomm's compiler, on models that their own tools make."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

from htpsim_device.check.qnn_compiler import QnnCompiler
from htpsim_device.profiles.files import find_profile
from tests.comparison.node_tests import quantized
from tests.conformance.cache import cached, python_with
from tests.device.qnn.checking import report

pytestmark = pytest.mark.qnn
EXPORT, REQUIREMENTS = (
    Path(__file__).with_name(name) for name in ("export.py", "requirements.txt")
)
SENTENCE = {"batch_size": 1, "sequence_length": 128}
NEXT_TOKEN = {
    "batch_size": 1,
    "sequence_length": 1,
    "past_sequence_length": 127,
    "total_sequence_length": 128,
    "kv_cache_dim": 64,
}


def minilm(file):
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"))


def exported(name):
    def export(folder):
        command = [python_with("exporters", REQUIREMENTS), EXPORT, name, folder]
        subprocess.run(command, check=True, timeout=900)

    return cached(name, [EXPORT, REQUIREMENTS], export) / "model.onnx"


def resnet18_w8a16():
    def quantize(folder):
        image = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
        model = quantized(onnx.load(exported("resnet18")), {"x": image}, "w8a16")
        onnx.save(model, folder / "model.onnx")

    return cached("resnet18_w8a16", [EXPORT, REQUIREMENTS], quantize) / "model.onnx"


# For each model: how to get its file, its fixed dimensions, and its bounded ones.
MODELS = {
    "MiniLM": (lambda: minilm("model"), SENTENCE, {}),
    "MiniLM, quantized": (lambda: minilm("model_quantized"), SENTENCE, {}),
    "MiniLM, any length": (lambda: minilm("model"), {"batch_size": 1}, {"sequence_length": 128}),
    "ResNet-18, w8a16": (resnet18_w8a16, {}, {}),
    "Whisper-tiny's encoder": (lambda: exported("whisper_encoder"), {}, {}),
    "SmolLM2-135M, int4": (lambda: exported("smollm2_int4"), NEXT_TOKEN, {}),
}


def compiled(path, dims):
    with QnnCompiler() as qnn:
        return qnn.compile(path, find_profile("SM8650").settings, dims=dims)


@cache
def both_answers(name):
    """The plan from `htpsim check`, which must give no error, and the compiler's result."""
    find, dims, bounds = MODELS[name]
    flags = [f"--dim={key}={size}" for key, size in dims.items()]
    flags += [f"--bound={key}={size}" for key, size in bounds.items()]
    (chip,) = report(find(), *flags, status=0)
    return chip["models"][0]["plan"], compiled(find(), dims)


def weights_on_htp(plan):
    return plan["weights_bytes"] - plan["cpu_weights_bytes"]


@pytest.mark.parametrize("name", MODELS)
def test_partitions_and_cpu_nodes_equal_the_compilers(name):
    plan, result = both_answers(name)
    assert plan["partitions"] == result.partitions
    assert sorted(plan["cpu_nodes"]) == sorted(node.name for node in result.cpu_nodes)
    assert plan["unsized_nodes"] == []


@pytest.mark.parametrize(
    "name", ["MiniLM", "MiniLM, quantized", "ResNet-18, w8a16", "SmolLM2-135M, int4"]
)
def test_weights_are_within_5_percent_of_the_binary(name):
    plan, result = both_answers(name)
    assert weights_on_htp(plan) == pytest.approx(result.binary_bytes, rel=0.05)


def test_whispers_weights_are_within_5_percent_of_what_they_add_to_the_binary(tmp_path):
    """The compiled program is a twelfth of this binary, and htpsim does not estimate that."""
    plan, result = both_answers("Whisper-tiny's encoder")
    model = onnx.load(exported("whisper_encoder"))
    for weight in [each for each in model.graph.initializer if len(each.dims) > 1]:
        model.graph.initializer.remove(weight)
        port = onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        model.graph.input.append(port)
    onnx.save(model, tmp_path / "program.onnx")
    program_bytes = compiled(tmp_path / "program.onnx", {}).binary_bytes
    assert weights_on_htp(plan) == pytest.approx(result.binary_bytes - program_bytes, rel=0.05)
