"""`htpsim explain`."""

from itertools import groupby
from typing import Annotated

import typer

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.terminal import out, table
from htpsim_device.core.api.codes import Code
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.core.reporting.rules import Rule


def explain(
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="[RULE|CODE]", help="Such as use-after-free, 1002, 0x1f42, EALREADY."
        ),
    ] = None,
) -> None:
    """Explain a rule, or list what can lie behind a device's error code."""
    if topic is None:
        rows = table("Rule", "Severity", "Meaning")
        rows.columns[0].no_wrap = True
        for rule in RULES.values():
            rows.add_row(rule.id, rule.severity, rule.summary)
        out.print(rows)
    elif named := RULES.get(topic.lower().replace("_", "-")):
        _explain_rule(named)
    else:
        with reporting_wrong_use():
            _explain_code(topic)


def _explain_rule(rule: Rule) -> None:
    out.print(f"{rule.id} ({rule.severity})", style="bold")
    out.print(f"{rule.summary}\n\nWay out: {rule.hint}\n\nOn a device:")
    for entry in rule.hardware:
        situation = f"{entry.when}: " if len(rule.hardware) > 1 or entry.code else ""
        out.print(f"  {situation}{entry}", soft_wrap=True)


def _explain_code(topic: str) -> None:
    causes = [
        (rule, entry)
        for rule in RULES.values()
        for entry in rule.hardware
        if entry.code and _means(topic, entry.code)
    ]
    if not causes:
        raise InvalidRequest(
            f"{topic!r} is no rule, and no code that htpsim gives; "
            f"the nearest rules are {quoted(nearest(topic, RULES))}"
        )
    out.print(f"{causes[0][1].code} can mean:", style="bold")
    for rule, alike in groupby(causes, key=lambda cause: cause[0]):
        out.print(f"\n{rule.id}: {rule.summary}", soft_wrap=True)
        for _, entry in alike:
            out.print(f"  when: {entry.when} ({entry.source})", soft_wrap=True)
        out.print(f"  way out: {rule.hint}", soft_wrap=True)


def _means(topic: str, code: Code) -> bool:
    try:
        return int(topic, 16 if "x" in topic.lower() else 10) % 2**32 == code.value
    except ValueError:
        # QNN and QAIRT name the same codes, under their own prefixes.
        name = topic.upper().removeprefix("QNN_").removeprefix("QAIRT_")
        return f"_{code.name}".endswith(f"_{name}")
