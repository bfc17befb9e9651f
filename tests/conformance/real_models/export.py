"""Exports one model to ONNX: `python export.py NAME FOLDER`. It needs requirements.txt."""

import subprocess
import sys
from pathlib import Path

import torch
import transformers


def _save(module, example, folder):
    torch.onnx.export(
        module.eval(), (example,), folder / "model.onnx", input_names=["x"], dynamo=False
    )


def resnet18(folder):
    """The published architecture with random weights, on which placement does not depend."""
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    _save(transformers.ResNetForImageClassification(config), torch.zeros(1, 3, 224, 224), folder)


def whisper_encoder(folder):
    whisper = transformers.WhisperModel.from_pretrained("openai/whisper-tiny")
    _save(whisper.encoder, torch.zeros(1, 80, 3000), folder)


def smollm2_int4(folder):
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
    choices = ["-m", "HuggingFaceTB/SmolLM2-135M-Instruct", "-p", "int4", "-e", "cpu"]
    places = ["-o", folder, "-c", folder / "downloads", "--extra_options", "hf_token=false"]
    subprocess.run([*builder, *choices, *places], check=True)


if __name__ == "__main__":
    exports = {each.__name__: each for each in (resnet18, whisper_encoder, smollm2_int4)}
    exports[sys.argv[1]](Path(sys.argv[2]))
