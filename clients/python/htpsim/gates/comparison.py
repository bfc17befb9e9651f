"""Compares two reports: which findings are new or mended, and which figures have changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from htpsim.gates.fingerprints import outline
from htpsim.gates.locations import Location
from htpsim.gates.policy import BUDGET_NAMES
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim_device.core.reporting.figures import Contributor, Figure
from htpsim_device.core.reporting.format import format_size

_Clue = Callable[[ReportedFinding], Hashable]
# What may tell like findings apart, the surest first. A bare `object()` matches nothing.
_CLUES: tuple[_Clue, ...] = (
    lambda each: (each.line_digest or object(), each.history_digest, each.neighbours_digest),
    lambda each: (each.line_digest or object(), each.history_digest, _line(each)),
    lambda each: (each.line_digest or object(), each.history_digest),
    lambda each: each.line_digest or object(),
    lambda each: each.location and each.location.line,
    lambda _: None,
)


class FigureChange(NamedTuple):
    name: str
    before: Figure
    after: Figure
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
    """Match the findings of two reports, and list the figures that differ."""
    mended, new = before.distinct(), after.distinct()
    in_both = _take_matches(mended, new, unmoved_models={*before.models} & {*after.models})
    changes = [
        FigureChange(
            name,
            before.figures[name],
            after.figures[name],
            after.budgets.get(name),
            _grew_most_at(before.figures[name], after.figures[name], folder),
        )
        for name in BUDGET_NAMES
        if name in before.figures and name in after.figures
        if before.figures[name].size_bytes != after.figures[name].size_bytes
    ]
    new.sort(key=lambda finding: not finding.failing)
    return Comparison(new, mended, in_both, changes, list(_caveats(before, after)))


def _take_matches(
    earlier: list[ReportedFinding], later: list[ReportedFinding], unmoved_models: Container[str]
) -> list[Pair]:
    """Remove from both lists the findings that match, and return the pairs.

    Findings match if their outlines and their lines' text do, or their outlines alone where a
    text is lacking. Of several that are alike, those with the most else in common pair off first,
    so that the one left over is the one that is new or mended.
    """
    vague = {outline(each) for each in (*earlier, *later) if each.line_digest is None}

    def key(finding: ReportedFinding, same_file: bool, clue: _Clue) -> Hashable:
        path, identity = (finding.location or Location("")).path, outline(finding)
        # Two models of one name in different folders are not one model that has moved.
        stays = same_file or (finding.profile and path in unmoved_models)
        text = None if identity in vague else finding.line_digest
        return identity, text, path if stays else None, clue(finding)

    return [
        pair
        for same_file, clue in product((True, False), _CLUES)
        for pair in _take_pairs(earlier, later, partial(key, same_file=same_file, clue=clue))
    ]


def _take_pairs(
    earlier: list[ReportedFinding], later: list[ReportedFinding], key: _Clue
) -> list[Pair]:
    """Remove from both lists the findings that pair off by `key`, and return the pairs."""
    waiting: defaultdict[Hashable, list[ReportedFinding]] = defaultdict(list)
    for finding in sorted(earlier, key=_line, reverse=True):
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
    for reason in after.gaps:
        yield f"In the later report, {reason}"
