"""Every rule of the catalogue has a failing example and a legal twin, and the page shows them."""

import pytest

from htpsim_device.core.reporting.catalogue import RULES
from tests.docs import rules_page
from tests.support import rules

pytestmark = pytest.mark.usefixtures("own_cache")  # Some examples are in C.
each_rule = pytest.mark.parametrize("rule", RULES)


@each_rule
def test_the_example_breaks_the_rule(rule):
    assert rule in rules(rules_page.findings_of(rule, fixed=False))


@each_rule
def test_its_twin_breaks_none(rule):
    assert rules_page.findings_of(rule, fixed=True) == []


def test_the_page_shows_todays_messages():
    assert rules_page.page() == rules_page.PAGE.read_text(), "run `make docs`"
