"""Drops the requests to unroll a loop a few times, which were tuned for Hexagon's 32 vectors.

x86's registers hold two. There such unrolling gains nothing, and makes the build far slower.
"""

from htpsim.toolchain.ir.module import Module

_REQUEST = '!"llvm.loop.unroll.count"'


def ignore_unroll_counts(module: Module) -> None:
    """Leave it to the optimizer to unroll each loop that `#pragma unroll(N)` marks."""
    module.lines = [line.replace(_REQUEST, '!"htpsim.ignored"') for line in module.lines]
