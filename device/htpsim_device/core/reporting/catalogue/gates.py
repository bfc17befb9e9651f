"""The rule about the budgets that a project sets for itself."""

from htpsim_device.core.reporting.catalogue.registry import rule
from htpsim_device.core.reporting.rules import silent

BUDGET_EXCEEDED = rule(
    "budget-exceeded",
    "error",
    "A figure went past its budget.",
    "Shrink the largest contributors or, if the growth is meant, raise the budget.",
    silent("a figure is past a limit that only the project sets", "by definition"),
)
