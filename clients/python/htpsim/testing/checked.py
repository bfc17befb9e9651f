"""A device that knows which findings its test meant to cause."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Self

from htpsim.device import Device
from htpsim.link import Link
from htpsim.testing.audit import Audit
from htpsim_device.core.api.errors import InvalidRequest, RuleBroken
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import nearest, quoted


def known_rule(rule: str) -> str:
    if rule not in RULES:
        guesses = quoted(nearest(str(rule), RULES))
        raise InvalidRequest(f"there is no rule {rule!r}; the nearest are {guesses}")
    return rule


class CheckedDevice(Device):
    """What the `htp` fixture gives."""

    audit: Audit
    _fail_on: frozenset[str]
    _allowed: Counter[str]  # By rule.
    _excused: defaultdict[str, set[int]]  # Repeats merge, so this has each finding's occurrences.

    @classmethod
    def around(cls, device: Device, fail_on: Iterable[str] = ()) -> Self:
        """Takes `device` over. `fail_on` names the warnings that are to count as errors."""
        audit = Audit(device._link.transport)
        checked = cls._over(Link(audit), owned=True)
        checked.audit, checked._fail_on = audit, frozenset(fail_on)
        checked._allowed, checked._excused = Counter(), defaultdict(set)
        return checked

    def process(self, name: str) -> "CheckedDevice":
        view = copy.copy(self)
        vars(view).update(vars(super().process(name)))
        return view

    def expect(self, rule: str) -> "Expectation":
        """In a `with`: the block must break `rule`. Its refusal is caught, and it is excused."""
        return Expectation(self, known_rule(rule))

    def allow(self, rule: str) -> "Allowance":
        """Excuse `rule` for the whole test or, in a `with`, for that block."""
        self._allowed[known_rule(rule)] += 1
        return Allowance(self, rule)

    def take_unexcused(self) -> list[Finding]:
        """The findings that count against the test, and that were not returned before."""
        guilty = [
            finding
            for finding in self.audit.findings()
            if (finding.severity == "error" or finding.rule in self._fail_on)
            and not (finding.injected or self._allowed[finding.rule])
            and finding.count > len(self._excused[finding.id])
        ]
        for finding in guilty:
            self._excused[finding.id].update(range(finding.count))
        return guilty


class _Excuse:
    def __init__(self, device: CheckedDevice, rule: str) -> None:
        self._device = device
        self._rule = rule
        self._before: dict[str, int] = {}
        self.findings: list[Finding] = []

    def __enter__(self) -> Self:
        self._before = {finding.id: finding.count for finding in self._device.audit.findings()}
        return self

    def _excuse_the_block(self) -> None:
        for finding in self._device.audit.findings():
            repeats = range(self._before.get(finding.id, 0), finding.count)
            if repeats and finding.rule == self._rule:
                self._device._excused[finding.id].update(repeats)
                self.findings.append(finding)


class Allowance(_Excuse):
    def __exit__(self, *_: object) -> None:
        self._device._allowed[self._rule] -= 1
        self._excuse_the_block()


class Expectation(_Excuse):
    """After its block, it has the `findings` of its rule."""

    @property
    def finding(self) -> Finding:
        return self.findings[-1]

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        __tracebackhide__ = True
        self._excuse_the_block()
        if error is None and not self.findings:
            raise AssertionError(f"expected {self._rule}, but the block did not break that rule")
        return isinstance(error, RuleBroken) and error.rule == self._rule
