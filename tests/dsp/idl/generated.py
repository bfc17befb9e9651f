"""Runs the IDL compiler for the tests, and keeps what it writes at a stable path."""

import functools

import tests.dsp.build  # noqa: F401  (It pins the cache's folder.)
from htpsim.toolchain.cache import cached, digest
from htpsim.toolchain.idl import generate


@functools.cache
def generated(idl_file):
    """Return a folder with the header, the stub and the skeleton of an IDL file."""
    files = generate(idl_file)

    def make(folder):
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)

    return cached(f"tests/idl-{digest(*files.values())}", make)
