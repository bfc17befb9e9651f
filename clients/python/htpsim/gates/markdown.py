"""Formats a comparison as Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterable, Sequence

from htpsim.gates.comparison import Comparison, FigureChange, Pair
from htpsim.gates.report import ReportedFinding
from htpsim_device.core.reporting.format import format_size, plural, printable

_MOST_ROWS = 15  # For each kind of change.
_LONGEST_TEXT = 160


def markdown_text(comparison: Comparison) -> str:
    blocks = [_headline(comparison)]
    grown = [(state, pair.after) for pair in comparison.in_both if (state := _growth(pair))]
    rows = [
        *_finding_rows([(_new_state(each), each) for each in comparison.new]),
        *_finding_rows(grown),
        *_finding_rows([("mended", each) for each in comparison.mended]),
    ]
    if rows:
        blocks.append(_table(("Finding", "Rule", "Where", "What"), rows))
    if comparison.figures:
        headings = ("Figure", "Before", "After", "Change", "Budget", "Grew most at")
        blocks.append(_table(headings, map(_figure_row, comparison.figures)))
    if comparison.caveats:
        blocks.append("\n".join(f"- {_caveat(each)}" for each in comparison.caveats[:_MOST_ROWS]))
    return "\n\n".join(blocks)


def _headline(comparison: Comparison) -> str:
    still_failing = sum(pair.after.failing for pair in comparison.in_both)
    return (
        f"**htpsim: {plural(len(comparison.new), 'new finding')}"
        + (f" ({len(comparison.newly_failing)} failing)" if comparison.new else "")
        + f", {len(comparison.mended)} mended, {len(comparison.in_both)} in both"
        + (f" ({still_failing} failing)" if still_failing else "")
        + f"; {plural(len(comparison.figures), 'figure')} changed.**"
    )


def _new_state(finding: ReportedFinding) -> str:
    return "**new, failing**" if finding.failing else "new, allowed" if finding.allowed else "new"


def _growth(pair: Pair) -> str | None:
    """Say how a finding has grown, if its line is reached more often or it covers more nodes."""
    was, now = pair
    if now.count > was.count:
        return f"{now.count} times, was {was.count}"
    match was.data.get("node_count"), now.data.get("node_count"):
        case int(nodes_before), int(nodes) if nodes > nodes_before:
            return f"{nodes} nodes, was {nodes_before}"
    return None


def _finding_rows(findings: Sequence[tuple[str, ReportedFinding]]) -> list[Sequence[str]]:
    """Make a row of each finding and what has become of it."""
    rows: list[Sequence[str]] = []
    for state, finding in findings[:_MOST_ROWS]:
        where = " on ".join(str(each) for each in (finding.location, finding.profile) if each)
        rows.append((state, _code(finding.rule), _code(where), _code(_first_line(finding))))
    if (more := len(findings) - _MOST_ROWS) > 0:
        rows.append((f"and {more} more", "", "", ""))
    return rows


def _figure_row(change: FigureChange) -> Sequence[str]:
    growth_bytes = change.after.size_bytes - change.before.size_bytes
    return (
        _code(change.name),
        change.before.size_text,
        change.after.size_text,
        f"{'+' if growth_bytes > 0 else '-'}{format_size(abs(growth_bytes))}",
        "" if change.budget_bytes is None else format_size(change.budget_bytes),
        _code(str(change.grew_most_at or "")),
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def _caveat(sentence: str) -> str:
    """Format a sentence. What follows its colon may be a user's text."""
    ours, colon, theirs = sentence.partition(": ")
    is_plain = re.fullmatch(r"[\w ,]*(?:\.\d[\w ,]*)*", ours)
    return f"{ours}{colon}{_code(theirs)}." if is_plain else _code(sentence)


def _first_line(finding: ReportedFinding) -> str:
    """Return the first line of a finding, with absolute paths shortened to their files' names."""
    text = finding.detail.partition("\n")[0].removesuffix(":")
    for site in filter(None, (event.site for event in finding.history)):
        text = text.replace(site, re.sub(r"(?<!\S)/.*/", "", site))  # Its folders may have spaces.
    return re.sub(r"(?<![^\s(])/(?:[^\s/]+/)+", "", text)


def _code(text: str) -> str:
    """Put a text in a code span, where it can be no link, mention or HTML."""
    text = " ".join(printable(text).split())
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT - 1]}…"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""
