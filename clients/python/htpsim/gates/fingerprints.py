"""Gives each finding an identity that stays the same when lines or files move."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from htpsim.gates.locations import Location
from htpsim.gates.report import ReportedFinding
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.format import MIB

_MOST_SOURCE_BYTES = 16 * MIB


def outline(finding: ReportedFinding) -> tuple[object, ...]:
    """Return the part of a finding's identity that needs no source file.

    A budget's finding is the same one whichever line contributes most.
    """
    if finding.rule == catalogue.BUDGET_EXCEEDED.id:
        return finding.rule, finding.severity, str(finding.data.get("budget"))
    place = finding.location or Location("")
    kind = finding.rule, finding.severity, finding.injected
    return *kind, finding.profile, place.file_name, place.function


def add_fingerprints(findings: Sequence[ReportedFinding], folder: Path) -> None:
    """Set each finding's `fingerprint` and `line_digest`.

    The fingerprint covers the outline and the text of the line. Lines that are alike in both are
    numbered in their order, so the findings of one rule on one line share a fingerprint.
    """
    lines_of = cache(_read_lines)
    alike: defaultdict[object, list[ReportedFinding]] = defaultdict(list)
    for finding in findings:
        place = finding.location
        if place and place.line and finding.rule != catalogue.BUDGET_EXCEEDED.id:
            text = lines_of(folder / place.path)[place.line - 1 : place.line]
            finding.line_digest = _digest(b"".join(text[0].split())) if text else None
        alike[outline(finding), finding.line_digest].append(finding)
    for identity, group in alike.items():
        numbers = {place: n for n, place in enumerate(sorted(set(map(_order, group))), 1)}
        digest = _digest(ascii(identity).encode())
        for finding in group:
            finding.fingerprint = f"{digest}:{numbers[_order(finding)]}"


def _order(finding: ReportedFinding) -> tuple[str, int, int, str]:
    place = finding.location or Location("")
    return place.path, place.line or 0, len(place.offset), place.offset


def _read_lines(file: Path) -> list[bytes]:
    """Return a source file's lines, or none if it is not at hand."""
    try:
        if file.is_file() and file.stat().st_size <= _MOST_SOURCE_BYTES:
            return file.read_bytes().splitlines()
    except OSError:
        pass
    return []


def _digest(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:16]
