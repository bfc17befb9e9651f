"""A finding as a sanitizer would print it: with the user's own lines, the latest first."""

import linecache
from pathlib import Path

from htpsim_device.core.reporting.findings import Finding


def render(finding: Finding, within: Path | None = None) -> str:
    """Sites in the folder `within` are shown relative to it."""
    repeats = f" ({finding.count} times)" if finding.count > 1 else ""
    lines = [f"{finding.rule}{repeats}: {finding.detail}", ""]
    for event in reversed(finding.history):
        action = f"{event.call} {event.object}" if event.object else event.call
        lines += [f"  {action} at {event.place}", *source_of(event.site)]
    lines += ["", f"  on a device: {finding.hardware}", f"  hint: {finding.hint}"]
    text = "\n".join(lines)
    return text.replace(f"{within}/", "") if within and within.name else text


def source_of(site: str | None) -> list[str]:
    """Its line, indented, if it is Python that this machine has."""
    path, _, number = (site or "").rpartition(":")
    if not (path.endswith(".py") and number.isdecimal()):
        return []
    line = linecache.getline(path, int(number)).strip()
    return [f"      {line}"] if line else []
