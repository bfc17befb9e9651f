"""Virtual environments and other slow results that the conformance tests keep between runs."""

import hashlib
import os
import shutil
import subprocess
import venv
from pathlib import Path


def cached(name, sources, make):
    """The folder that `make(folder)` fills. It is made again when one of `sources` changes."""
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "htpsim" / "conformance" / f"{name}-{digest}"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "complete").touch()
    return folder


def python_with(name, requirements):
    """The interpreter of a virtual environment that has what a requirements file lists."""

    def install(folder):
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "-r", requirements], check=True)

    return cached(name, [requirements], install) / "bin/python"
