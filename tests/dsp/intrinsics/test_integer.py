"""Each integer intrinsic gives the same bytes as the real instruction under qemu-hexagon."""

import re

import numpy as np
import pytest

from tests.dsp.intrinsics import cases, qemu
from tests.dsp.intrinsics.prototypes import CLANG_HEADERS, FLOATING, INTEGER, declared_in
from tests.dsp.intrinsics.skel import HERE


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qemu")
    (folder / "uses.c").write_text(cases.source_for(INTEGER))
    return qemu.command_for([folder / "uses.c", HERE / "records_on_qemu.c"], folder)


@pytest.mark.qemu
@pytest.mark.parametrize("intrinsic", INTEGER, ids=lambda each: each.name)
def test_an_integer_intrinsic_equals_qemu(run, oracle, intrinsic):
    given = cases.integer_records(intrinsic)
    expected = np.frombuffer(qemu.output_of(oracle, given.tobytes()), cases.RECORD)
    assert "vzero" in intrinsic.name or expected.tobytes() != given.tobytes()
    actual = run(given)
    for field in ("result", "operands", "memory"):
        np.testing.assert_array_equal(actual[field], expected[field], err_msg=field)


def test_every_intrinsic_of_the_header_up_to_v79_has_a_test():
    header = "hvx_hexagon_protos.h"
    defined = set(re.findall(r"^#define (Q6_\w+)", (CLANG_HEADERS / header).read_text(), re.M))
    too_new = {each.name for each in declared_in(header) if each.architecture > 79}
    tested = {each.name for each in INTEGER + FLOATING}
    assert defined - too_new - tested == set()
    assert len(defined - too_new) >= 505
