"""`htpsim explain`, which looks up a rule or an error code from a device's log."""

import re
from typing import Annotated, NamedTuple

import typer

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.terminal import out, table
from htpsim_device.core.api.aee_codes import AEE_CODES, DSP_OFFSET
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.catalogue import INJECTED_FAULT, RULES
from htpsim_device.core.reporting.catalogue.other_causes import OTHER_CAUSES
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.core.reporting.rules import UNKNOWN, Rule

# As logs print a number: 46, 0x0000002e, 2e, -2147482618, or 0xffffffff80000406.
_NUMBER = re.compile(r"(?P<sign>-?)(?P<prefix>0x)?(?P<digits>[0-9a-f]{1,20})", re.IGNORECASE)


class _KnownCode(NamedTuple):
    """One name for one number, with a sentence or two about it."""

    name: str
    value: int  # As an unsigned 32-bit number.
    remark: str = ""

    def __str__(self) -> str:
        heading = f"{self.value} ({self.value:#x}, {self.name})"
        return f"{heading}: {self.remark}" if self.remark else heading


def explain(
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="[RULE|CODE]", help="Such as use-after-free, 1002, 0x1f42, EALREADY."
        ),
    ] = None,
) -> None:
    """Explain a rule, or list the possible causes of a device's error code."""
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
        situation = "" if rule.hardware == (UNKNOWN,) else f"{entry.when}: "
        out.print(f"  {situation}{entry}", soft_wrap=True)


def _explain_code(topic: str) -> None:
    known = _known_codes()
    word = topic.strip(" .,:;()[]")  # What surrounds a code in a log is easily copied with it.
    readings = _codes_numbered(word, known) or [_codes_named(word, known)]
    if not readings[0]:
        raise InvalidRequest(
            f"{topic!r} is neither a rule nor a code that htpsim knows; "
            f"the nearest rules are {quoted(nearest(topic, RULES))}"
        )
    for code in readings[0]:
        out.print(str(code), style="bold", soft_wrap=True)
    _list_causes({code.value for code in readings[0]})
    for code, *_ in readings[1:]:
        out.print(
            f"\nIf the log is in hexadecimal, see `htpsim explain {code.value:#x}` ({code.name}).",
            soft_wrap=True,
        )


def _known_codes() -> list[_KnownCode]:
    """Return every code of FastRPC, on both sides, and the codes of QNN that rules name."""
    known = []
    for name, on_host, on_dsp, meaning in AEE_CODES.values():
        if on_host is not None:
            differs = on_dsp not in (None, on_host)
            note = f" From the DSP it is {on_dsp:#x}." if differs else ""
            known.append(_KnownCode(name, on_host % 2**32, f"{meaning}.{note}"))
        if on_dsp is not None and on_dsp != on_host:
            note = f"It was raised on the DSP, which adds {DSP_OFFSET:#x} to its codes."
            known.append(_KnownCode(name, on_dsp, f"{meaning}. {note}"))
    in_rules = (entry.code for rule in RULES.values() for entry in rule.hardware if entry.code)
    of_qnn = {code.name: code.value for code in in_rules if code.name not in AEE_CODES}
    return known + [_KnownCode(name, value) for name, value in of_qnn.items()]


def _codes_numbered(word: str, known: list[_KnownCode]) -> list[list[_KnownCode]]:
    """Return the codes for each way to read `word` as a number, the likelier way first.

    FastRPC logs some codes in hexadecimal with no 0x, so plain digits can be read in two ways.
    """
    number = _NUMBER.fullmatch(word)
    if number is None:
        return []
    bases = (10, 16) if number["digits"].isdecimal() and not number["prefix"] else (16,)
    values = dict.fromkeys(int(number["sign"] + number["digits"], base) for base in bases)
    readings = (_codes_with_value(value % 2**32, known) for value in values)
    return [codes for codes in readings if codes]


def _codes_with_value(value: int, known: list[_KnownCode]) -> list[_KnownCode]:
    """Return the codes that have this value, or else those that do with the DSP's offset."""
    if exact := [code for code in known if code.value == value]:
        return exact
    # A few codes take no offset on the DSP, but a program may have added it all the same.
    return [
        code._replace(remark=f"{code.remark} {value:#x} is this plus the DSP's offset.")
        for code in known
        if code.name in AEE_CODES and 0 < code.value == value - DSP_OFFSET
    ]


def _codes_named(word: str, known: list[_KnownCode]) -> list[_KnownCode]:
    """Return the codes whose name is `word`, or else those whose name ends with it."""
    # QNN and QAIRT name the same codes, each under its own prefix.
    name = word.upper().removeprefix("QNN_").removeprefix("QAIRT_")
    exact = [code for code in known if code.name in (name, f"AEE_{name}")]
    return exact or [code for code in known if code.name.endswith(f"_{name}")]


def _listing_order(rule: Rule) -> tuple[bool, bool]:
    """Put errors before warnings, and a test's injected fault last."""
    return rule is INJECTED_FAULT, rule.severity == "warning"


def _list_causes(values: set[int]) -> None:
    """Print what makes a device give one of these codes."""
    others = [cause for cause in OTHER_CAUSES if cause.code.value in values]
    by_rule = [
        (rule, entries)
        for rule in sorted(RULES.values(), key=_listing_order)
        if (entries := [each for each in rule.hardware if each.code and each.code.value in values])
    ]
    if not (others or by_rule):
        out.print("\nhtpsim knows of no particular cause: none of its rules gives this code.")
        return
    out.print("\nIt can mean:")
    for cause in others:
        out.print(f"\n{cause.summary} htpsim does not model this.", soft_wrap=True)
        out.print(f"  source: {cause.source}\n  way out: {cause.hint}", soft_wrap=True)
    for rule, entries in by_rule:
        out.print(f"\n{rule.id}: {rule.summary}", soft_wrap=True)
        for entry in entries:
            out.print(f"  when: {entry.when} ({entry.source})", soft_wrap=True)
        out.print(f"  way out: {rule.hint}", soft_wrap=True)
