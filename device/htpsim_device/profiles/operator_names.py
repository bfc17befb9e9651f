"""Check the operator names in a profile, because a misspelt one would silently match no node.

`operator_names.txt` lists ONNX's operators and then those that ONNX Runtime adds. It is a file so
that opening a profile needs neither library, both of which are slow to import.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from htpsim_device.core.reporting.format import nearest

_SETTINGS = "operators", "dynamic_operators"
_UNWRITTEN_DOMAINS = "ai.onnx", "com.microsoft"  # Their operators are named without the domain.


@cache
def known_operators() -> frozenset[str]:
    return frozenset(Path(__file__).with_suffix(".txt").read_text(encoding="ascii").split())


def describe_unknown_operator(settings: Mapping[str, Any]) -> str | None:
    """Describe the first name in these settings that no node can have, if there is one."""
    for setting in _SETTINGS:
        for name in settings.get(setting, ()):
            domain, _, bare_name = name.rpartition(".")
            if name not in known_operators() and domain in ("", *_UNWRITTEN_DOMAINS):
                guess = nearest(bare_name, sorted(known_operators()), most=1)[0]
                return (
                    f"{setting!r} has the unknown operator {name!r}; the nearest is {guess!r}. "
                    "Write a custom operator with its domain, such as 'com.example.MyOp'"
                )
    return None
