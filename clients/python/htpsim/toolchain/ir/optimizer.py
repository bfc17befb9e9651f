"""Edits that steer the optimizer, and change nothing that the code does."""

import re

from htpsim.toolchain.ir.module import Module

_UNROLL_COUNT = '!"llvm.loop.unroll.count"'
_ATTRIBUTES = re.compile(r"attributes #\d+ = \{")


def ignore_unroll_counts(module: Module) -> None:
    """Leave it to the optimizer to unroll each loop that `#pragma unroll(N)` marks.

    The count was tuned for Hexagon's 32 vector registers, and x86's hold two vectors. Here it only
    makes the build far slower.
    """
    module.lines = [line.replace(_UNROLL_COUNT, '!"htpsim.ignored"') for line in module.lines]


def keep_calls_apart(module: Module) -> None:
    """Forbid merging two calls of one function, since the merged call would have no line."""

    def with_attribute(line: str) -> list[str] | None:
        start = _ATTRIBUTES.match(line)
        return [f"{start[0]} nomerge{line[start.end() :]}"] if start else None

    module.edit(with_attribute)
