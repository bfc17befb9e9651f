"""The one policy that says which findings fail a command or a test."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self, get_args

from htpsim.gates.locations import Location, own_site
from htpsim.gates.sizes import parse_size
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.figures import FigureName
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import nearest, quoted

BUDGET_NAMES: tuple[str, ...] = get_args(FigureName)


@dataclass(frozen=True)
class AllowEntry:
    """Accepts the findings of one rule, everywhere or in some files."""

    rule: str
    source: str  # Where it was given: `--allow`, or a settings file's name.
    path: str | None = None
    reason: str | None = None
    folder: Path = Path()  # Where `path` starts from.

    def matches(self, finding: Finding, working_folder: Path) -> bool:
        if finding.rule != self.rule or self.path is None:
            return finding.rule == self.rule
        location = Location.parse(own_site(finding), working_folder)
        if location is None:
            return False
        file = working_folder / location.path
        pattern = self.path.replace("\\", "/")
        if "/" not in pattern and fnmatchcase(file.name, pattern):
            return True  # A bare name may be in any folder.
        relative = file if pattern.startswith("/") else os.path.relpath(file, self.folder)
        return _glob_matches(Path(pattern).parts, Path(relative).parts)

    def unmatched_note(self) -> str:
        """Say that it matched no finding, as it may then be out of date."""
        where = f" in {self.path!r}" if self.path else ""
        return f"{self.rule}{where} is allowed by {self.source}, but that matched no finding"


@dataclass(frozen=True)
class Policy:
    """The warnings that fail, the findings that are accepted, and the budgets in bytes."""

    fail_on: frozenset[str] = frozenset()
    allow: tuple[AllowEntry, ...] = ()
    budgets: Mapping[str, int] = field(default_factory=dict)
    file: Path | None = None  # The settings file that it started from.

    @property
    def is_default(self) -> bool:
        """Tell whether it fails on errors, and on nothing else."""
        return not (self.fail_on or self.allow or self.budgets)

    def overridden(
        self,
        *,
        fail_on: Iterable[str] = (),
        allow: Iterable[str] = (),
        budgets: Mapping[str, int] | None = None,
    ) -> Self:
        """Apply a command's flags or a test's marker, which win over the file."""
        failing, allowed = frozenset(fail_on), dict.fromkeys(allow)
        kept = [entry for entry in self.allow if entry.rule not in failing]
        return replace(
            self,
            fail_on=self.fail_on | failing,
            allow=(*kept, *(AllowEntry(rule, "--allow") for rule in allowed)),
            budgets={**self.budgets, **(budgets or {})},
        )

    def entries_for(self, finding: Finding, working_folder: Path) -> list[AllowEntry]:
        """List the entries that accept a finding."""
        return [entry for entry in self.allow if entry.matches(finding, working_folder)]

    def fails_on(self, finding: Finding) -> bool:
        """Tell whether a finding fails unless it is allowed. An injected error is no mistake."""
        is_mistake = finding.severity == "error" and not finding.injected
        return is_mistake or finding.rule in self.fail_on


def known_rule(rule: object) -> str:
    """Return `rule`, or raise an error that suggests similar ids if there is no such rule."""
    if not isinstance(rule, str) or rule not in RULES:
        guesses = quoted(nearest(str(rule)[:80], RULES))
        raise InvalidRequest(f"there is no rule {rule!r:.80}; the nearest are {guesses}")
    return rule


def parse_budgets(sizes: object) -> dict[str, int]:
    """Check the names in a table of budgets, and turn its sizes into bytes."""
    if not isinstance(sizes, Mapping):
        raise InvalidRequest(f"it must give sizes by name, such as {BUDGET_NAMES[0]!r}")
    budgets = {}
    for name, size in sizes.items():
        if name not in BUDGET_NAMES:
            guess = nearest(str(name)[:80], BUDGET_NAMES, most=1)[0]
            raise InvalidRequest(f"there is no budget {name!r:.80}; the nearest is {guess!r}")
        try:
            budgets[name] = parse_size(size)
        except InvalidRequest as error:
            raise InvalidRequest(f"{name}: {error}") from None
    return budgets


def _glob_matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Tell whether a glob matches a file, or a folder above it. `**` stands for any folders."""
    ends = {0}  # How many of the parts the pattern so far can have matched.
    for piece in pattern:
        if piece == "**":
            ends = set(range(min(ends, default=len(parts) + 1), len(parts) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(parts) and fnmatchcase(parts[end], piece)}
    return bool(ends)
