"""Writes a verdict as SARIF 2.1.0, which code hosts and editors show beside the code."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from htpsim.gates.locations import Location, shortened
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.format import format_size, printable
from htpsim_device.core.reporting.rules import Rule

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"
_Json = dict[str, Any]


def sarif_text(verdict: Verdict, folder: Path) -> str:
    """Return the SARIF of a verdict that was reached in `folder`."""
    findings = verdict.distinct()
    # A journal of a later release may hold a rule that this one cannot describe.
    rules = [rule for rule in catalogue.RULES.values() if any(f.rule == rule.id for f in findings)]
    notifications = [
        {"level": level, "message": _message(text)}
        for level, texts in (("error", verdict.problems), ("warning", verdict.notes))
        for text in texts
    ]
    driver = {"name": "htpsim", "version": version("htpsim"), "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": verdict.complete, "toolExecutionNotifications": notifications}
        ],
        "originalUriBaseIds": {_ROOT: {"uri": folder.as_uri().removesuffix("/") + "/"}},
        "results": [_result(finding, verdict.subject, folder) for finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> _Json:
    cases = [f"- {entry.when}: {entry}" for entry in rule.hardware]
    paragraphs = [rule.summary, rule.hint, "On a device:", "\n".join(cases)]
    help_text = "\n\n".join([*paragraphs, f"`htpsim explain {rule.id}` says more."])
    return {
        "id": rule.id,
        "name": rule.id.title().replace("-", ""),
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary} {rule.hint}"},
        "help": {"text": help_text, "markdown": help_text},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: ReportedFinding, subject: str, folder: Path) -> _Json:
    related = [
        {"id": number, "message": _message(what), **_location(place)}
        for number, (what, place) in enumerate(_related(finding, folder), 1)
    ]
    lines = [
        f"On {finding.profile}: {finding.detail}" if finding.profile else finding.detail,
        f"On a device: {finding.hardware}",
        f"Hint: {finding.hint}",
    ]
    text = _message(shortened("\n".join(lines), folder))
    if related:  # GitHub shows a related location only where the message links to it.
        links = (f"[{_link_text(each['message']['text'])}]({each['id']})" for each in related)
        text["text"] += f"\nSee {', '.join(links)}."
    result: _Json = {
        "ruleId": finding.rule,
        "level": _level(finding),
        "message": text,
        # GitHub refuses a result that has no location.
        "locations": [_location(finding.location or Location(subject))],
        "relatedLocations": related,
        "partialFingerprints": {"htpsim/v1": finding.fingerprint},
        "occurrenceCount": finding.count,
    }
    if finding.allowed:
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": finding.allowance}
        ]
    return result


def _level(finding: ReportedFinding) -> str:
    if finding.failing:
        return "error"
    return "note" if finding.allowed or finding.injected else "warning"


def _related(finding: ReportedFinding, folder: Path) -> Iterator[tuple[str, Location]]:
    """Yield a finding's history or, for a budget, its contributors."""
    if finding.is_about_budget:
        parts = finding.data.get("contributors", [])
        steps = [(f"{format_size(p['size_bytes'])}: {p['what']}", p["site"]) for p in parts]
    else:
        steps = [(f"{e.call} {e.object or ''}".strip(), e.site) for e in finding.history]
    for what, site in steps:
        if place := Location.parse(site, folder):
            yield what, place


def _location(place: Location) -> _Json:
    path = Path(place.path)
    artifact = (
        {"uri": path.as_uri()}
        if path.is_absolute()
        else {"uri": quote(place.path), "uriBaseId": _ROOT}
    )
    region = {"region": {"startLine": place.line}} if place.line else {}
    location: _Json = {"physicalLocation": {"artifactLocation": artifact, **region}}
    if place.function:
        location["logicalLocations"] = [{"name": place.function, "kind": "function"}]
    return location


def _message(text: str) -> dict[str, str]:
    """Make a message in which a user's text cannot act as a link."""
    return {"text": printable(text).replace("](", "] (")}


def _link_text(text: str) -> str:
    return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
