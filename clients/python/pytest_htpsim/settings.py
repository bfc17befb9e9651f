"""Finds a test's policy, and words what the policy has to say besides failures."""

from __future__ import annotations  # pytest 6 has no `pytest.Config`.

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pytest

from htpsim.gates import budgets
from htpsim.gates.locations import Location, own_site, shortened
from htpsim.gates.policy import Policy, known_rule, parse_budgets
from htpsim.gates.settings_file import naming, nearest_policy, read_policy
from htpsim.testing.checked import CheckedDevice
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import printable
from pytest_htpsim.remarks import Remarks

_MOST_PROPERTIES = 20


def policy_for(item: pytest.Item, fail_on: str | Iterable[str], budget: object) -> Policy:
    """Return the settings that are nearest to a test's file, as its marker overrides them."""
    with naming("the htp marker's budget"):
        limits = parse_budgets(budget)
    rules = map(known_rule, [fail_on] if isinstance(fail_on, str) else fail_on)
    from_file = _policy_in(item.config, Path(item.config.rootpath, item.location[0]).parent)
    return from_file.overridden(fail_on=rules, budgets=limits)


@cache
def _policy_in(config: pytest.Config, test_folder: Path) -> Policy:
    """Read the settings once in a run for each folder."""
    working_folder = config.invocation_params.dir
    if named := config.getoption("htp_settings"):
        return read_policy(working_folder / named)
    policy = nearest_policy(test_folder.resolve())
    return policy if policy.file else nearest_policy(working_folder)


def findings_as_properties(device: CheckedDevice, folder: Path) -> list[tuple[str, object]]:
    """Return a name and a text for each line with a warning or an allowed finding."""
    firsts: dict[tuple[str, str, Location | None], Finding] = {}
    counts: Counter[object] = Counter()
    for finding in device.unexpected_findings():
        allowed = bool(device.entries_for(finding))
        if allowed or finding.severity == "warning":
            name = "htpsim allowed" if allowed else "htpsim warning"
            key = name, finding.rule, Location.parse(own_site(finding), folder)
            firsts.setdefault(key, finding)
            counts[key] += finding.count
    properties: list[tuple[str, object]] = []
    # Leaks go last, since many tests leave their objects to the fixture.
    for key in sorted(firsts, key=lambda key: key[1] == "leak")[:_MOST_PROPERTIES]:
        name, rule, place = key
        repeats = f" ({counts[key]} times)" if counts[key] > 1 else ""
        text = f"{rule}{repeats}{f' at {place}' if place else ''}: {firsts[key].detail}"
        properties.append((name, printable(shortened(text, folder))))
    if (more := len(firsts) - _MOST_PROPERTIES) > 0:
        properties.append(("htpsim warning", f"and {more} more"))
    return properties


def remarks_on(device: CheckedDevice, policy: Policy) -> Remarks:
    """Say which `allow` entries a test did not need, and which budgets were not checked."""
    matched = {entry for finding in device.all_findings() for entry in device.entries_for(finding)}
    remarks = {printable(entry.unmatched_note()): entry not in matched for entry in policy.allow}
    why_missing = "the server is too old to measure it"
    unchecked = budgets.unchecked(policy.budgets, device.audit.figures(), why_missing)
    return remarks | {printable(sentence): True for _, sentence in unchecked}
