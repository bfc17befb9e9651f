"""htpsim's placement beside that of Qualcomm's provider."""

import re
from itertools import islice
from pathlib import Path

import pytest

from tests.comparison import node_tests
from tests.comparison.comparing import compare, compiled
from tests.comparison.random_models import random_models
from tests.device.qnn.placement_cases import CASES

pytestmark = pytest.mark.qnn
PAGE = Path(__file__).parents[2] / "docs" / "figures.md"
LEAST_SHARE_ALIKE = 0.97


def listed_in_the_manual(title):
    """The tests that the table of differences names for one set of models."""
    section = PAGE.read_text().partition("### Where they differ")[2]
    rows = [line for line in section.splitlines() if line.startswith(f"| {title} |")]
    return sorted(name for row in rows for name in re.findall(r"`(test_\w+)`", row))


@pytest.mark.parametrize(
    ("title", "models"),
    [("Node tests", node_tests.as_they_are), ("Node tests in QDQ", node_tests.in_qdq_form)],
    ids=["float", "qdq"],
)
def test_onnxs_node_tests_are_placed_alike_and_the_manual_lists_the_rest(qnn, title, models):
    agreement = compare(qnn, models())
    assert agreement.alike >= LEAST_SHARE_ALIKE * agreement.answered > 0
    assert (sorted(agreement.unlike), f"| {title} {agreement.row()}" in PAGE.read_text()) == (
        listed_in_the_manual(title),
        True,
    ), agreement.row()


def test_random_attributes_ranks_and_types_are_placed_alike(qnn):
    agreement = compare(qnn, islice(random_models(seed=2026), 250))
    assert agreement.alike >= LEAST_SHARE_ALIKE * agreement.answered > 150, agreement.unlike


@pytest.mark.parametrize("name", CASES)
def test_the_provider_places_each_case_as_the_unit_tests_expect(qnn, name):
    case = CASES[name]
    result = compiled(qnn, case.model, case.profile)
    assert (sorted(node.op for node in result.cpu_nodes), result.partitions) == case[1:3]
