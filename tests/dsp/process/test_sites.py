"""The functions, files and lines that findings give for DSP code."""

import re
import subprocess

import pytest

import htpsim
from tests.dsp.build import build_skel
from tests.dsp.process.skels import PROBE
from tests.support import refused

ROWS = PROBE.with_name("rows.cpp")


def dsp_sites(skel, method):
    with htpsim.Device(kernels=[skel]) as dev, refused("out-of-bounds") as caught:
        dev.kernel("rows").invoke([], [dev.alloc(10)], method=method)
    return [event.site for event in caught.value.finding.history if event.call in ("call", "store")]


@pytest.mark.parametrize(
    ("flags", "template"), [([], "fill"), (["-O0", "-gdwarf-4"], "fill<300>")], ids=["-O2", "-O0"]
)
def test_sites_name_cxx_functions_and_leave_out_the_skeleton_that_called_them(flags, template):
    skel = build_skel("rows", ROWS, flags=flags)
    assert dsp_sites(skel, 0) == [f"{template}() {ROWS}:13", f"set() {ROWS}:8"]
    assert dsp_sites(skel, 1) == [f"rows_skel_invoke() {ROWS}:22"]


def test_a_stripped_skel_gives_addresses_that_its_original_explains(tmp_path):
    original, stripped = build_skel("rows", ROWS), tmp_path / "stripped.so"
    subprocess.run(["strip", original, "-o", stripped], check=True)
    address = re.fullmatch(r"stripped\.so\+(0x\w+)", dsp_sites(stripped, 0)[-1])[1]
    explained = subprocess.check_output(["addr2line", "-e", original, address], text=True)
    assert "rows.cpp:8" in explained
