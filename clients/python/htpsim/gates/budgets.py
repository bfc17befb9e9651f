"""Compares figures with their budgets."""

from collections.abc import Iterator, Mapping

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.figures import Contributor, Figure
from htpsim_device.core.reporting.findings import Event, Finding
from htpsim_device.core.reporting.format import format_bytes, join_words
from htpsim_device.memory.usage_table import table

_MOST_CONTRIBUTORS_NAMED = 5
_ONLY_ESTIMATED = (
    "Only htpsim's estimate is past the budget, so this is a warning. To fail on it, name "
    "budget-exceeded in --fail-on or fail_on. "
)
_FACT_OF_VTCM = "VTCM is a fact for a graph that states it, by `vtcm_bytes` or in a compiled file."
_FACT_OF_SPILL_FILL = "`htpsim check --compiler qnn` gives spill-fill as a fact."


def exceeded(budgets: Mapping[str, int], figures: Mapping[str, Figure]) -> list[Finding]:
    """Return a `budget-exceeded` finding for each figure that is past its budget."""
    return [
        _finding(name, budget_bytes, figures[name])
        for name, budget_bytes in budgets.items()
        if name in figures and figures[name].size_bytes > budget_bytes
    ]


def unchecked(
    budgets: Mapping[str, int], figures: Mapping[str, Figure], why_missing: str
) -> Iterator[tuple[str, str]]:
    """Yield each budget that is neither exceeded nor shown to be kept, and a sentence on why.

    `why_missing` is the reason that a figure may be absent.
    """
    for name, budget_bytes in budgets.items():
        figure = figures.get(name)
        if figure is None:
            yield name, f"the budget for {name} was not checked, as {why_missing}"
        elif figure.unknown and figure.size_bytes <= budget_bytes:
            parts = join_words(figure.unknown, most=3)
            yield name, f"the budget for {name} was not fully checked: htpsim does not know {parts}"


def _finding(name: str, budget_bytes: int, figure: Figure) -> Finding:
    rule, top = catalogue.BUDGET_EXCEEDED, figure.contributors[:_MOST_CONTRIBUTORS_NAMED]
    is_fact = figure.size_bytes - figure.estimated_bytes > budget_bytes
    size = format_bytes(figure.size_bytes)
    if not is_fact:
        size = f"estimated at {size}"
    elif figure.estimated_bytes:
        size = f"{format_bytes(figure.size_bytes - figure.estimated_bytes)} without any estimate"
    how_to_know = _FACT_OF_VTCM if name == "vtcm_bytes" else _FACT_OF_SPILL_FILL
    rows = [(each.size_bytes, _describe(each)) for each in top]
    if rows and (rest_bytes := figure.size_bytes - sum(size for size, _ in rows)) > 0:
        rows.append((rest_bytes, "all the rest"))
    return Finding(
        id=f"budget-{name}",
        seq=0,
        rule=rule.id,
        severity="error" if is_fact else "warning",
        detail=f"{name} is {size}, past its budget of {format_bytes(budget_bytes)}.{table(rows)}",
        hint=rule.hint if is_fact else _ONLY_ESTIMATED + how_to_know,
        code=None,
        hardware=str(rule.hardware[0]),
        objects=[],
        data={
            "budget": name,
            "budget_bytes": budget_bytes,
            "size_bytes": figure.size_bytes,
            "estimated_bytes": figure.estimated_bytes,
            "contributors": [each.model_dump() for each in top],
        },
        count=1,
        injected=False,
        history=[Event(call=each.call, site=each.site, seq=0) for each in top[:1] if each.site],
    )


def _describe(part: Contributor) -> str:
    place = f", at {part.site}" if part.site else ""
    return f"{part.what}{' (estimated)' * part.estimated}{place}"
