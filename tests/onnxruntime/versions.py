"""The builds of ONNX Runtime that the tests use: this environment's, and those beside it."""

import subprocess
from pathlib import Path

from tests.native.building import WARNINGS
from tests.support import EXAMPLES, ROOT

PROGRAMS = Path(__file__).parent / "programs"
ORT_EXAMPLES = EXAMPLES / "onnxruntime"

# `make test-onnxruntime` installs these, and runs the tests that are marked `other_onnxruntime`.
CPP = ROOT / ".venv/onnxruntime/cpp"
HEADERS = CPP / "include/onnxruntime/core/session"
OLDEST_PYTHON = ROOT / ".venv/onnxruntime/1.24/bin/python"
TOO_OLD_PYTHON = ROOT / ".venv/onnxruntime/1.22/bin/python"


def compile_program(source, program, *flags, linked=True):
    """Build a C or C++ program against conda-forge's ONNX Runtime."""
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    linking = [f"-L{CPP}/lib", f"-Wl,-rpath,{CPP}/lib", "-lonnxruntime"] if linked else ["-ldl"]
    command = [compiler, "-g", "-pthread", *WARNINGS, *flags, "-isystem", HEADERS, source, *linking]
    subprocess.run([*command, "-o", program], check=True)
    return program


def float_minilm():
    """The path of MiniLM in float32, which is downloaded once and then cached."""
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
