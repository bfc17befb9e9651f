"""Writes a verdict as JUnit XML, which most CI services show as a list of tests."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from htpsim.gates.locations import shortened
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim_device.core.reporting.format import format_size, printable


def junit_text(verdict: Verdict, folder: Path) -> str:
    """Return a suite with a case for the command, one for each budget and one for each finding."""
    suite = Element("testsuite", name=f"htpsim {verdict.command}")
    case = _add_case(suite, verdict.command, verdict.subject)
    if verdict.problems:
        kind = "failure" if verdict.complete else "error"
        _add_text(case, kind, "\n".join(verdict.problems), message=verdict.problems[0])
    _add_text(case, "system-out", "\n".join([verdict.counts, *verdict.notes]))

    findings = verdict.distinct()
    for name, budget_bytes in verdict.budgets.items():
        case = _add_case(suite, "budget", name)
        if over := [
            each for each in findings if each.is_about_budget and each.data.get("budget") == name
        ]:
            _add_outcome(case, over[0], folder)
        elif reason := verdict.unchecked_budgets.get(name):
            _add_text(case, "skipped", reason, message=reason)
        else:
            used = verdict.figures[name].size_text
            _add_text(case, "system-out", f"{used} of {format_size(budget_bytes)}")
    namesakes: Counter[tuple[str, str]] = Counter()  # Some services keep one case of a name.
    for finding in findings:
        if not finding.is_about_budget:
            chip = f" on {finding.profile}" if finding.profile else ""
            name = f"{finding.location or verdict.subject}{chip}"
            namesakes[finding.rule, name] += 1
            if (number := namesakes[finding.rule, name]) > 1:
                name += f" ({number})"
            _add_outcome(_add_case(suite, finding.rule, name), finding, folder)

    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {name: str(len(list(suite.iter(tag)))) for name, tag in tags.items()}
    suite.attrib |= counts
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_case(suite: Element, group: str, name: str) -> Element:
    return SubElement(
        suite, "testcase", classname=printable(f"htpsim.{group}"), name=printable(name)
    )


def _add_outcome(case: Element, finding: ReportedFinding, folder: Path) -> None:
    """Make a case fail for a failing finding, be skipped for an allowed one, and else pass."""
    text = shortened(str(finding), folder)
    if finding.failing:
        _add_text(case, "failure", text, message=text.partition("\n")[0], type=finding.rule)
    elif finding.allowed:
        _add_text(case, "skipped", text, message=finding.allowance)
    else:
        _add_text(case, "system-out", text)


def _add_text(case: Element, tag: str, text: str, **attributes: str) -> None:
    """Add an element. XML cannot hold control characters, so they are escaped."""
    escaped = {name: printable(value) for name, value in attributes.items()}
    SubElement(case, tag, escaped).text = printable(text)
