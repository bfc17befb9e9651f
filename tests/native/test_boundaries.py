"""The C program checks the code on each side of a limit, and this test checks the findings."""

import pytest

from tests.native.building import PROGRAMS, rules_and_lines, run, scenarios

SOURCE = PROGRAMS / "boundaries.c"
SCENARIOS = scenarios(SOURCE)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(built, name):
    report = run(built(SOURCE), name)
    assert (report.exit_status, rules_and_lines(report)) == (0, SCENARIOS[name])


def test_a_copy_is_of_mapped_memory_only_if_its_first_byte_is(built):
    findings = run(built(SOURCE), "copies_in_and_after_a_mapped_buffer").findings
    assert ["is mapped, but" in each.detail for each in findings] == [True, True, False]
