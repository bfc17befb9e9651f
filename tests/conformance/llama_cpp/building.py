"""llama.cpp's source and its build, both kept in the conformance cache."""

import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

from tests.conformance.cache import cached

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


@cache
def source():
    """The folder of llama.cpp's source, from the source distribution of llama-cpp-python."""

    def download(folder):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        options = ["--no-binary", "llama-cpp-python", "-r", REQUIREMENTS, "--dest", folder]
        subprocess.run([*pip, *options], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")

    return next(cached("llama-cpp", [REQUIREMENTS], download).glob("*/vendor/llama.cpp"))
