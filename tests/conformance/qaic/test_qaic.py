"""A stub from qaic or from `htpsim idl` works with a skeleton from either.

Halide's source holds an IDL file, with the header, the stub and the skeleton that qaic made of it.
"""

from pathlib import Path

import pytest

from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.dsp.intrinsics.debian import unpacked
from tests.native.building import compile_c, run

HERE = Path(__file__).parent
NAME = "halide_hexagon_remote"


@pytest.fixture(scope="module")
def folders():
    source = unpacked("halide", source=True, release="bookworm")
    [remote] = source.glob("*/src/runtime/hexagon_remote")
    return {"qaic": remote / "bin/src", "htpsim": generated(remote / f"{NAME}.idl")}


@pytest.mark.parametrize("skeleton", ["qaic", "htpsim"])
@pytest.mark.parametrize("stub", ["qaic", "htpsim"])
def test_every_method_gets_its_arguments(stub, skeleton, folders, tmp_path, monkeypatch):
    dsp, host = folders[skeleton], folders[stub]
    skel = build_skel(NAME, HERE / "methods.c", dsp / f"{NAME}_skel.c", flags=["-w", f"-I{dsp}"])
    monkeypatch.setenv("ADSP_LIBRARY_PATH", str(skel.parent))
    caller = compile_c(HERE / "caller.c", tmp_path, "-w", f"-I{host}", host / f"{NAME}_stub.c")
    report = run(caller, kernels=())
    assert (report.exit_status, report.findings) == (0, [])
