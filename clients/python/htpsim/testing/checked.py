"""A device that knows which findings its test meant to cause."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from htpsim.device import Device
from htpsim.gates import budgets
from htpsim.gates.policy import AllowEntry, Policy, known_rule
from htpsim.link import Link
from htpsim.testing.audit import Audit
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.reporting.findings import Finding


class CheckedDevice(Device):
    """The device of the `htp` fixture and of `sweep`. It can `expect` or `allow` a finding."""

    audit: Audit
    _policy: Policy
    _folder: Path  # What relative sites start from, even if the test leaves it.
    _allowed: Counter[str]  # For each rule, how many calls of `allow` are in force.
    # For each finding, which of its occurrences are excused. Repeats merge into one finding.
    _excused: defaultdict[str, set[int]]

    @classmethod
    def around(
        cls, device: Device, fail_on: Iterable[str] = (), policy: Policy | None = None
    ) -> Self:
        """Wrap `device` and take over closing it. `fail_on` names warnings to count as errors."""
        audit = Audit(device._link.transport)
        checked = cls._over(Link(audit), owned=True)
        checked.audit, checked._folder = audit, Path.cwd()
        checked._policy = (policy or Policy()).overridden(fail_on=fail_on)
        checked._allowed, checked._excused = Counter(), defaultdict(set)
        return checked

    def process(self, name: str) -> "CheckedDevice":
        view = copy.copy(self)
        vars(view).update(vars(super().process(name)))
        return view

    def expect(self, rule: str) -> "Expectation":
        """Require a `with` block to break `rule`. The error is caught, and the finding excused."""
        return Expectation(self, known_rule(rule))

    def allow(self, rule: str) -> "Allowance":
        """Excuse `rule` for the whole test or, in a `with`, for that block."""
        self._allowed[known_rule(rule)] += 1
        return Allowance(self, rule)

    def take_unexcused(self) -> list[Finding]:
        """Return the findings that fail the test. Each occurrence is returned only once."""
        unexcused = [
            finding
            for finding in self.unexpected_findings()
            if self._policy.fails_on(finding) and not self.entries_for(finding)
        ]
        for finding in unexcused:
            self._excused[finding.id].update(range(finding.count))
        return unexcused

    def unexpected_findings(self) -> list[Finding]:
        """List the findings that the test neither injected, expected nor allowed."""
        return [
            finding
            for finding in self.all_findings()
            if not (finding.injected or self._allowed[finding.rule])
            and finding.count > len(self._excused[finding.id])
        ]

    def all_findings(self) -> list[Finding]:
        """List every finding so far, with those of the budgets that are exceeded."""
        limits = self._policy.budgets
        over = budgets.exceeded(limits, self.audit.figures()) if limits else []
        return [*self.audit.findings(), *over]

    def entries_for(self, finding: Finding) -> list[AllowEntry]:
        """List the settings' `allow` entries that accept a finding."""
        return self._policy.entries_for(finding, self._folder)


class _Excuse:
    """Excuses the occurrences of one rule that happen inside a `with` block."""

    def __init__(self, device: CheckedDevice, rule: str) -> None:
        self._device = device
        self._rule = rule
        self._before: dict[str, int] = {}
        self.findings: list[Finding] = []

    def __enter__(self) -> Self:
        self._before = {finding.id: finding.count for finding in self._device.all_findings()}
        return self

    def _excuse_the_block(self) -> None:
        for finding in self._device.all_findings():
            repeats = range(self._before.get(finding.id, 0), finding.count)
            if repeats and finding.rule == self._rule:
                self._device._excused[finding.id].update(repeats)
                self.findings.append(finding)


class Allowance(_Excuse):
    """The result of `allow`. Used in a `with`, it limits the allowance to that block."""

    def __exit__(self, *_: object) -> None:
        self._device._allowed[self._rule] -= 1
        self._excuse_the_block()


class Expectation(_Excuse):
    """The result of `expect`. After its block, `findings` lists those of the expected rule."""

    @property
    def finding(self) -> Finding:
        """The last finding of the expected rule."""
        return self.findings[-1]

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        __tracebackhide__ = True
        self._excuse_the_block()
        if error is None and not self.findings:
            raise AssertionError(f"expected {self._rule}, but the block did not break that rule")
        return isinstance(error, RuleBroken) and error.rule == self._rule
