"""SmolLM2-135M-Instruct as GGUF, converted and quantized by llama.cpp's own code."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download

from tests.conformance.cache import cached, python_with
from tests.conformance.llama_cpp import building

QUANTIZATIONS = ("Q8_0", "Q4_0")
EXPORTERS = Path(__file__).parents[1] / "real_models" / "requirements.txt"


def smollm2(quantization):
    return cached("smollm2-gguf", [building.REQUIREMENTS], _convert) / f"{quantization}.gguf"


def _convert(folder):
    files = ["*.json", "*.safetensors", "merges.txt"]
    weights = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    python = python_with("exporters", EXPORTERS)  # It has PyTorch and Transformers.
    with TemporaryDirectory() as scratch:
        install = [python, "-m", "pip", "install", "--quiet", "--target", scratch, "sentencepiece"]
        subprocess.run(install, check=True)
        halves = Path(scratch, "f16.gguf")
        convert = [python, building.source() / "convert_hf_to_gguf.py", weights]
        subprocess.run(
            [*convert, "--outtype", "f16", "--outfile", halves],
            env=os.environ | {"PYTHONPATH": scratch},
            check=True,
        )
        for each in QUANTIZATIONS:
            quantize = [building.host_program("quantize"), halves, folder / f"{each}.gguf", each]
            subprocess.run(quantize, check=True)
