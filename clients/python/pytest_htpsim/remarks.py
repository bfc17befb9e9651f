"""Gathers what can be said only of a whole run, such as an `allow` entry that no test needed.

Each test's remarks travel on its report, as plain data, so that they reach xdist's controller.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

ATTRIBUTE = "htpsim_remarks"
# Each sentence, and whether it holds for this test. One test for which it does not is enough to
# drop it.
Remarks = dict[str, bool]
_MOST_SHOWN = 20


class RemarkCollector:
    """Prints, at the end of a run, the remarks that no test has disproved."""

    def __init__(self) -> None:
        self._remarks: Remarks = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if remarks := vars(item).pop(ATTRIBUTE, None):
            setattr(outcome.get_result(), ATTRIBUTE, remarks)

    def pytest_runtest_logreport(self, report: object) -> None:
        for sentence, holds in getattr(report, ATTRIBUTE, {}).items():
            self._remarks[sentence] = holds and self._remarks.get(sentence, True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        sentences = sorted(sentence for sentence, holds in self._remarks.items() if holds)
        for sentence in sentences[:_MOST_SHOWN]:
            terminalreporter.write_line(f"htpsim: {sentence}", yellow=True)
        if (more := len(sentences) - _MOST_SHOWN) > 0:
            terminalreporter.write_line(f"htpsim: and {more} more", yellow=True)
