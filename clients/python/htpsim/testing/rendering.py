"""Formats a finding as a sanitizer would, with the user's own source lines."""

import linecache
from pathlib import Path

from htpsim_device.core.reporting.findings import Finding


def render(finding: Finding, within: Path | None = None) -> str:
    """Format a finding and its history, latest first. Paths under `within` are made relative."""
    repeats = f" ({finding.count} times)" if finding.count > 1 else ""
    lines = [f"{finding.rule}{repeats}: {finding.detail}", ""]
    for event in reversed(finding.history):
        action = f"{event.call} {event.object}" if event.object else event.call
        lines += [f"  {action} at {event.place}", *source_of(event.site)]
    lines += ["", f"  on a device: {finding.hardware}", f"  hint: {finding.hint}"]
    text = "\n".join(lines)
    return text.replace(f"{within}/", "") if within and within.name else text


def source_of(site: str | None) -> list[str]:
    """Return a site's source line in a list, which is empty unless it is a readable Python file."""
    path, _, number = (site or "").rpartition(":")
    if not (path.endswith(".py") and number.isdecimal()):
        return []
    line = linecache.getline(path, int(number)).strip()
    return [f"      {line}"] if line else []
