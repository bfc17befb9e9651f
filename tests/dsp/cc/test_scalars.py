"""Scalar code that x86 would treat otherwise than Hexagon does gets a warning, and runs on."""

from pathlib import Path

import pytest

import htpsim
from tests.dsp.build import build_skel
from tests.dsp.process.skels import place_of, replayed
from tests.support import filled

SOURCE = Path(__file__).with_name("programs") / "scalars.c"
METHODS = {"load": 2, "store": 3, "quotient": 4, "remainder": 5}


@pytest.fixture
def dev():
    with htpsim.Device(kernels=[build_skel("scalars", SOURCE)]) as device:
        yield device


@pytest.mark.parametrize(
    ("method", "right", "result", "wrong", "rule", "message"),
    [
        ("load", 4, 3, 2, "misaligned-scalar", "a load of 4 bytes at offset 10 of output 0"),
        ("store", 0, -1, 4, "misaligned-scalar", "is 4 bytes past a multiple of 8"),
        ("quotient", -7, -14, 0, "division-by-zero", "divides an integer by zero"),
        ("remainder", 64, 36, 0, "division-by-zero", "divides an integer by zero"),
    ],
)
def test_the_mistake_is_a_warning_at_its_line(
    dev, tmp_path, method, right, result, wrong, rule, message
):
    kernel, out = dev.kernel("scalars"), filled(dev, range(8), "int32")

    def findings(operand):
        inputs = [filled(dev, [operand], "int32")]
        return kernel.invoke(inputs, [out], method=METHODS[method]).findings

    assert (findings(right), out.read()[0]) == ([], result)
    (finding,) = findings(wrong)
    line = SOURCE.read_text().partition(f"/* {method} */")[0].count("\n") + 1
    assert (finding.rule, finding.severity) == (rule, "warning")
    assert place_of(finding) == f"{SOURCE}:{line}"
    assert message in finding.detail
    replayed(dev, tmp_path)
