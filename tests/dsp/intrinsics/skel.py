"""Builds the skel that the tests of intrinsics share."""

import functools
from pathlib import Path

from htpsim.toolchain.cache import cached, digest
from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.dsp.intrinsics import cases

HERE = Path(__file__).parent
SOURCE = HERE / "skel.c"


@functools.cache
def skel_path():
    text, interface = cases.source_for(cases.ALL), generated(HERE / "intrinsics.idl")
    uses = cached(f"tests/uses-{digest(text)}.c", lambda path: path.write_text(text))
    flags = ["-mv79", "-mhmx", "-Wno-unused-parameter", f"-I{HERE}", f"-I{interface}"]
    return build_skel("intrinsics", SOURCE, uses, interface / "intrinsics_skel.c", flags=flags)


def line_of(comment):
    """Return the file and line of skel.c that end with a comment."""
    lines = SOURCE.read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return f"{SOURCE.name}:{number}"
