"""Compares two reports: which findings are new or mended, and which figures have changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from htpsim.gates.fingerprints import outline
from htpsim.gates.locations import Location
from htpsim.gates.policy import BUDGET_NAMES
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim_device.core.reporting.figures import Contributor, Figure
from htpsim_device.core.reporting.format import format_size


class FigureChange(NamedTuple):
    name: str
    before_bytes: int
    after_bytes: int
    budget_bytes: int | None
    grew_most_at: Location | None


class Pair(NamedTuple):
    """One finding, as each of the reports has it."""

    before: ReportedFinding
    after: ReportedFinding


@dataclass(frozen=True)
class Comparison:
    new: list[ReportedFinding]
    mended: list[ReportedFinding]
    in_both: list[Pair]
    figures: list[FigureChange]
    caveats: list[str]

    @property
    def newly_failing(self) -> list[ReportedFinding]:
        return [finding for finding in self.new if finding.failing]


def compare(before: Verdict, after: Verdict, folder: Path) -> Comparison:
    """Match findings by fingerprint, and those that lack a line's text by their outlines."""
    mended, new = before.by_line(), after.by_line()
    in_both = _take_pairs(mended, new, lambda each: each.fingerprint or object())
    vague = {outline(each) for each in (*mended, *new) if each.line_digest is None}
    for key in (lambda each: (outline(each), _line(each)), outline):  # Unmoved lines pair first.
        in_both += _take_pairs(mended, new, key, among=lambda each: outline(each) in vague)
    changes = [
        FigureChange(
            name,
            before.figures[name].size_bytes,
            after.figures[name].size_bytes,
            after.budgets.get(name),
            _grew_most_at(before.figures[name], after.figures[name], folder),
        )
        for name in BUDGET_NAMES
        if name in before.figures and name in after.figures
        if before.figures[name].size_bytes != after.figures[name].size_bytes
    ]
    new.sort(key=lambda finding: not finding.failing)
    return Comparison(new, mended, in_both, changes, list(_caveats(before, after)))


def _take_pairs(
    earlier: list[ReportedFinding],
    later: list[ReportedFinding],
    key: Callable[[ReportedFinding], Hashable],
    among: Callable[[ReportedFinding], bool] = lambda _: True,
) -> list[Pair]:
    """Remove from both lists the findings that pair off by `key`, and return the pairs."""
    waiting: defaultdict[Hashable, list[ReportedFinding]] = defaultdict(list)
    for finding in sorted(filter(among, earlier), key=_line, reverse=True):
        waiting[key(finding)].append(finding)
    pairs = [
        Pair(partners.pop(), finding)
        for finding in sorted(later, key=_line)
        if (partners := waiting.get(key(finding)))
    ]
    taken = {id(finding) for pair in pairs for finding in pair}
    for findings in (earlier, later):
        findings[:] = [finding for finding in findings if id(finding) not in taken]
    return pairs


def _line(finding: ReportedFinding) -> int:
    return (finding.location and finding.location.line) or 0


def _grew_most_at(before: Figure, after: Figure, folder: Path) -> Location | None:
    """Return the line that adds most to a figure that has grown, if both reports tell."""

    def identity(part: Contributor) -> Hashable:
        place = Location.parse(part.site, folder) or Location("")
        return part.what, place.file_name, place.function

    if after.size_bytes <= before.size_bytes or (before.size_bytes and not before.contributors):
        return None
    growth: Counter[Hashable] = Counter()
    for sign, figure in ((-1, before), (1, after)):
        for part in figure.contributors:
            growth[identity(part)] += sign * part.size_bytes
    as_before = {(identity(part), part.size_bytes) for part in before.contributors}
    part_that_grew = max(
        (part for part in after.contributors if growth[identity(part)] > 0),
        key=lambda part: (
            growth[identity(part)],
            (identity(part), part.size_bytes) not in as_before,
        ),
        default=None,
    )
    return Location.parse(part_that_grew.site, folder) if part_that_grew else None


def _caveats(before: Verdict, after: Verdict) -> Iterator[str]:
    """Yield what a reader must know before trusting the comparison."""
    if before.command != after.command:
        yield f"The earlier report is of {before.command}, and the later one of {after.command}"
    for which, verdict, other in (("earlier", before, after), ("later", after, before)):
        for problem in verdict.problems:
            yield f"The {which} report may lack findings: {problem}"
        if missing := sorted(other.figures.keys() - verdict.figures.keys()):
            yield f"The {which} report did not measure {', '.join(missing)}"
    for name, was_bytes in before.budgets.items():  # Or a looser budget would pass for a fix.
        now_bytes = after.budgets.get(name)
        if now_bytes is None:
            yield f"The budget for {name} is gone"
        elif now_bytes != was_bytes:
            sizes = f"{format_size(was_bytes)} to {format_size(now_bytes)}"
            yield f"The budget for {name} went from {sizes}"
    for reason in after.unchecked_budgets.values():
        yield f"In the later report, {reason}"
