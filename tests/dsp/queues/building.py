"""Builds the module `relay`, and the host programs that talk to it."""

from pathlib import Path

from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.native.building import PROGRAMS, compile_c

HERE = Path(__file__).parent


def relay_skel():
    folder = generated(HERE / "relay.idl")
    return build_skel("relay", HERE / "relay.c", folder / "relay_skel.c", flags=[f"-I{folder}"])


def relay_client(source, folder):
    stubs = generated(HERE / "relay.idl")
    includes = [f"-I{each}" for each in (HERE, PROGRAMS, stubs)]
    return compile_c(source, folder, *includes, stubs / "relay_stub.c")
