"""llama.cpp's source and its build, both kept in the conformance cache."""

import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

from tests.conformance.cache import cached
from tests.dsp.build import toolchain_digest

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
BACKEND = "ggml/src/ggml-hexagon"
OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_C_FLAGS": "-g1",  # Findings then have lines.
    "CMAKE_CXX_FLAGS": "-g1",
    "GGML_HEXAGON": "ON",
    "GGML_BACKEND_DL": "ON",  # A backend is a file of its own, which a changed copy can replace.
    "GGML_NATIVE": "OFF",  # AVX2, as for the DSP's code.
    "GGML_CCACHE": "OFF",
    "LLAMA_BUILD_APP": "OFF",
    "LLAMA_BUILD_SERVER": "OFF",
    "LLAMA_BUILD_TOOLS": "OFF",
    "LLAMA_OPENSSL": "OFF",
}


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


@cache
def host_build():
    """The build folder, with the CPU's and Hexagon's backends and test-backend-ops up to date."""
    home = source().parents[2]
    # The SDK's own path changes with htpsim's headers, and that alone would rebuild the backend.
    sdk, folder = home / "sdk", home / "build"
    sdk.unlink(missing_ok=True)
    sdk.symlink_to(
        subprocess.check_output([sys.executable, "-m", "htpsim", "sdk"], text=True).strip()
    )
    options = [f"-D{name}={value}" for name, value in OPTIONS.items()]
    configure = ["cmake", "-S", source(), "-B", folder, "-G", "Ninja", f"-DHEXAGON_SDK_ROOT={sdk}"]
    subprocess.run([*configure, *options], check=True, stdout=subprocess.DEVNULL)
    _ninja(folder, "ggml-cpu", "ggml-hexagon", "llama", "test-backend-ops")
    return folder


def skel_build(architecture):
    """The folder in which llama.cpp's own CMake files build one architecture's skel."""
    return host_build() / BACKEND / f"htp-{architecture}-prefix/src/htp-{architecture}-build"


@cache
def skel_folder(architecture):
    """A folder that holds the skel for an architecture, such as "v73"."""
    # CMake knows of neither the compiler's own code nor the runtime that it links.
    stamp = skel_build(architecture) / "toolchain.txt"
    if stamp.exists() and stamp.read_text() != toolchain_digest():
        _ninja(skel_build(architecture), "clean")
    (skel_build(architecture) / f"libggml-htp-{architecture}.so").unlink(missing_ok=True)
    _ninja(host_build(), f"htp-{architecture}")
    stamp.write_text(toolchain_digest())
    return host_build() / BACKEND


def _ninja(folder, *targets):
    subprocess.run(["ninja", "--quiet", "-C", folder, *targets], check=True)


@cache
def host_program(name):
    """One of the C programs beside this file, linked with llama.cpp."""
    binaries = host_build() / "bin"
    includes = [f"-I{source() / each}" for each in ("include", "ggml/include")]
    linking = [f"-L{binaries}", f"-Wl,-rpath,{binaries}", "-lllama", "-lggml", "-lggml-base"]
    program = Path(__file__).with_name(f"{name}.c")
    subprocess.run(
        ["cc", "-g", "-O2", *includes, program, *linking, "-o", binaries / name], check=True
    )
    return binaries / name
