"""One row of the table in docs/figures.md, measured again. The whole table takes a minute."""

import pytest

from tests.support import ROOT
from tools.memory_plan.cases import KNOWN
from tools.memory_plan.measuring import compiled_bytes, estimated_bytes, first_cells, in_mib

pytestmark = pytest.mark.qnn


def test_the_manual_shows_what_the_compiler_spills(qnn):
    (case,) = (each for each in KNOWN if each.name == "Squeeze-and-excite")
    figures = f"{in_mib(estimated_bytes(case))} | {in_mib(compiled_bytes(case, qnn))}"
    page = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    assert f"{first_cells(case)} {figures} |" in page
