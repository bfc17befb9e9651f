"""Builds this folder's skels, and the host programs that talk to `relay`."""

from pathlib import Path

from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.native.building import PROGRAMS, compile_c

HERE = Path(__file__).parent


def place_of(file, text):
    """Return `file:line` for the first line that holds `text`."""
    lines = (HERE / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def skel(name):
    folder = generated(HERE / f"{name}.idl")
    return build_skel(name, HERE / f"{name}.c", folder / f"{name}_skel.c", flags=[f"-I{folder}"])


def relay_client(source, folder):
    stubs = generated(HERE / "relay.idl")
    includes = [f"-I{each}" for each in (HERE, PROGRAMS, stubs)]
    return compile_c(source, folder, *includes, stubs / "relay_stub.c")
