"""Code sees Hexagon's types and macros, and the C library still works."""

import re
import subprocess
from pathlib import Path

import pytest

from htpsim.toolchain import zig
from tests.dsp.build import build_program

PROGRAMS = Path(__file__).with_name("programs")
HEADERS = "#include <hexagon_types.h>\n#include <hvx_hexagon_protos.h>\n"


def test_types_are_laid_out_as_clang_does_for_hexagon(cc):
    source = PROGRAMS / "layouts.c"
    real = zig.output("clang", "--target=hexagon", "-mv73", "-mhvx", "-S", source, "-o", "-")
    Path("a.c").write_text(source.read_text())
    _, ours = cc("-mv73 -mhvx -S a.c -o -")
    numbers = re.findall(r"\.word\s+(\d+)", real)
    assert len(numbers) == 20
    assert re.findall(r"\.long\s+(\d+)", ours.partition("layouts:")[2])[:20] == numbers


@pytest.mark.parametrize("options", ["-mv68", "-mv73 -mhvx -mhvx-ieee-fp", "-mv79 -mhvx=v75"])
def test_the_macros_of_the_architecture_are_those_of_clang_for_hexagon(cc, options):
    def of_hexagon(macros):
        return set(re.findall(r"#define (__(?:HEXAGON|HVX|hexagon|qdsp6).*)", macros))

    _, ours = cc(f"{options} -dM -E a.c", a_c="")
    real = zig.output("clang", "--target=hexagon", *options.split(), "-dM", "-E", "a.c")
    assert of_hexagon(ours) == of_hexagon(real) != set()


def test_the_c_library_works(tmp_path):
    (tmp_path / "file").write_text("12345")
    program = build_program(PROGRAMS / "libc.c", flags=["-std=c11"])
    printed = subprocess.check_output([program, tmp_path / "file"], text=True)
    assert printed == "5 5.414 %Lf end 1\n"


@pytest.mark.parametrize(
    ("options", "intrinsic", "note"),
    [
        ("-mv69 -mhvx", "Q6_Vsf_equals_Vw", "needs -mv73 or later, and this is for v69"),
        ("-mv73 -mhvx", "Q6_Vhf_vabs_Vhf", "needs -mhvx-ieee-fp"),
        ("-mv73 -mhvx", "Q6_V_invented_V", "is in none of clang's headers for Hexagon"),
        ("-mv73", "Q6_Vsf_equals_Vw", "needs -mhvx"),
    ],
)
def test_an_intrinsic_that_the_target_lacks_is_an_error_at_its_line(cc, options, intrinsic, note):
    source = f"{HEADERS}void f(void) {{ {intrinsic}(Q6_V_vzero()); }}"
    status, printed = cc(f"{options} -c a.c", a_c=source)
    assert status == 1
    assert re.search(rf"a\.c:3:\d+: error: .*{intrinsic}", printed)
    assert f"htpsim cc: note: {intrinsic} {note}\n" in printed


def test_an_intrinsic_that_htpsim_lacks_is_an_error_at_its_line(cc):
    source = "#include <hexagon_protos.h>\nint f(void) { return Q6_P_vcnegh_PR(1, 2); }"
    status, printed = cc("-c a.c", a_c=source)
    assert (status, "a.c:2:" in printed) == (1, True)
    assert "note: htpsim does not model __builtin_HEXAGON_S2_vcnegh" in printed
