"""htpsim's headers build what the real ones build, in C and in C++."""

import re
import subprocess

import pytest

from htpsim.native.library import HEADERS, built_library
from htpsim_device.core.api.aee_codes import AEE_CODES
from htpsim_device.kernels.discovery import load_kernels
from tests.native.building import NATIVE_EXAMPLES, PROGRAMS, WARNINGS, needs_cpp, run

each_language = pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(["cc", "-std=c99", "-x", "c"], id="C"),
        pytest.param(["c++", "-std=c++11", "-x", "c++"], id="C++", marks=needs_cpp),
    ],
)


@each_language
def test_a_stub_and_its_caller_build_and_run(compiler, tmp_path, capfd):
    program, sources = tmp_path / "caller", sorted((PROGRAMS / "stub").glob("*.c"))
    flags = [*WARNINGS, "-pedantic", f"-I{HEADERS}", f"-L{built_library()}", "-lcdsprpc"]
    subprocess.run([*compiler, *sources, *flags, "-o", program], check=True)
    report = run(program, kernels=load_kernels([str(NATIVE_EXAMPLES / "calculator.py")]))
    assert (report.exit_status, report.findings) == (0, [])
    assert report.stats.zero_copy_bytes == 4000
    assert capfd.readouterr().err.splitlines() == [
        "caller:1: summed 1, total 499500",
        "caller:3: the DSP cannot clear",
    ]


@each_language
def test_each_header_stands_alone(compiler):
    subprocess.run([*compiler, *WARNINGS, "-fsyntax-only", *HEADERS.glob("*.h")], check=True)


@pytest.mark.parametrize(("side", "flags"), [("on_host", []), ("on_dsp", ["-D__hexagon__"])])
def test_the_header_has_exactly_the_codes_that_python_has(side, flags):
    values = {name: getattr(code, side) for name, code in AEE_CODES.items()}
    values = {name: value for name, value in values.items() if value is not None}
    compiler = ["cc", *flags, "-include", HEADERS / "AEEStdErr.h", "-x", "c", "-"]
    macros = subprocess.check_output([*compiler, "-E", "-dM"], input="", text=True)
    assert set(re.findall(r"#define ((?:AEE|E)_\w+)", macros)) == {*values, "AEE_EOFFSET"}
    checks = (f'_Static_assert({name} == {value}, "{name}");' for name, value in values.items())
    subprocess.run([*compiler, "-fsyntax-only"], input="\n".join(checks), text=True, check=True)
