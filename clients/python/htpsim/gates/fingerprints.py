"""Gives each finding an identity that stays the same when lines or files move."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from htpsim.gates.locations import Location, other_lines
from htpsim.gates.report import ReportedFinding
from htpsim_device.core.reporting.format import MIB

_MOST_SOURCE_BYTES = 16 * MIB


def outline(finding: ReportedFinding) -> tuple[object, ...]:
    """Return the part of a finding's identity that needs no source file.

    A budget's finding is the same one whichever line contributes most.
    """
    if finding.is_about_budget:
        return finding.rule, finding.severity, str(finding.data.get("budget"))
    place = finding.location or Location("")
    kind = finding.rule, finding.severity, finding.injected
    return *kind, finding.profile, place.file_name, place.function


def add_fingerprints(findings: Sequence[ReportedFinding], folder: Path) -> None:
    """Set each finding's `fingerprint`, and its digests of source lines.

    The fingerprint covers the outline and the text of the line. Findings that are alike in both
    are numbered in the order of their lines, and then of the other lines of their histories. So
    the findings that a loop makes share a fingerprint.
    """
    source = _Source(folder)
    alike: defaultdict[object, list[ReportedFinding]] = defaultdict(list)
    for finding in findings:
        place = finding.location
        if place and not finding.is_about_budget and (text := source.text(place)):
            finding.line_digest = _digest([text])
            finding.neighbours_digest = _digest(source.text(place, step) for step in (-1, 1))
            finding.history_digest = _digest(sorted(map(source.text, source.history(finding))))
        alike[outline(finding), finding.line_digest].append(finding)
    for identity, group in alike.items():
        orders = [
            (_order(each.location or Location("")), *sorted(map(_order, source.history(each))))
            for each in group
        ]
        numbers = {order: number for number, order in enumerate(sorted(set(orders)), 1)}
        digest = _digest([ascii(identity).encode()])
        for finding, order in zip(group, orders, strict=True):
            finding.fingerprint = f"{digest}:{numbers[order]}"


class _Source:
    """The user's source files, each of which is read once."""

    def __init__(self, folder: Path) -> None:
        self._lines_of = cache(lambda path: _read_lines(folder / path))
        self._parse = cache(partial(Location.parse, folder=folder))

    def history(self, finding: ReportedFinding) -> list[Location]:
        """List the other lines that led to a finding."""
        return list(filter(None, map(self._parse, other_lines(finding))))

    def text(self, place: Location, step: int = 0) -> bytes:
        """Return the line that is `step` after a place, without spaces, if it can be read."""
        lines = self._lines_of(place.path) if place.line else []
        index = (place.line or 0) + step - 1
        return b"".join(lines[index].split()) if 0 <= index < len(lines) else b""


def _order(place: Location) -> tuple[str, int, int, str]:
    return place.path, place.line or 0, len(place.offset), place.offset


def _read_lines(file: Path) -> list[bytes]:
    """Return a source file's lines, or none if it is not at hand."""
    try:
        if file.is_file() and file.stat().st_size <= _MOST_SOURCE_BYTES:
            return file.read_bytes().splitlines()
    except OSError:
        pass
    return []


def _digest(lines: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16]
