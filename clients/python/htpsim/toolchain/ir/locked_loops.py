"""Recognizes the loop with which Hexagon code adds to a word atomically."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ATOMIC_ADDITION = re.compile(
    r"""(?P<label>\d+):;?\$(?P<old>\d+)=memw_locked\(\$(?P<address>\d+)\);
    \$(?P<new>\d+)=(?P<operation>add|sub)\(\$(?P=old),(?:\#(?P<constant>-?\d+)|\$(?P<amount>\d+))\);
    memw_locked\(\$(?P=address),(?P<predicate>p[0-3])\)=\$(?P=new);
    if\(?!(?P=predicate)\)?jump(?::n?t)?(?P=label)b""",
    re.VERBOSE | re.IGNORECASE,
)


class AtomicAddition(NamedTuple):
    """The parts of such a loop. All but `operation` and `constant` are numbers of operands."""

    operation: str  # It is `add` or `sub`.
    address: int
    old: int
    new: int
    amount: int | None
    constant: int  # It is the amount, if no operand is.


def atomic_addition(instructions: Sequence[str]) -> AtomicAddition | None:
    """Return the addition that a statement's instructions make, if they are that loop alone."""
    match = _ATOMIC_ADDITION.fullmatch("".join(";".join(instructions).split()))
    if not match:
        return None
    return AtomicAddition(
        match["operation"].lower(),
        address=int(match["address"]),
        old=int(match["old"]),
        new=int(match["new"]),
        amount=int(match["amount"]) if match["amount"] else None,
        constant=int(match["constant"] or 0),
    )
