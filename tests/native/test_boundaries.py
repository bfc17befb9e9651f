"""The C program checks the code on each side of a limit, and this test checks the findings."""

import pytest

from tests.native.building import PROGRAMS, rules_and_lines, run, scenarios

SOURCE = PROGRAMS / "boundaries.c"
SCENARIOS = scenarios(SOURCE)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(built, name):
    report = run(built(SOURCE), name)
    assert (report.exit_status, rules_and_lines(report)) == (0, SCENARIOS[name])
