"""Lets a thread that spins on a shared word give its core away.

The DSP has a hardware thread for each of its code's threads, so a bare spin harms nobody there.
Here it would hold up the very thread that it waits for, for a whole time slice.
"""

import re

from htpsim.toolchain.ir.module import NAME, Module

_POLL = re.compile(
    rf"  %{NAME} = "
    r"(?:load (?:atomic|volatile (?:i\d+|ptr),)|cmpxchg |atomicrmw (?:volatile )?xchg )"
)


def count_polls(module: Module) -> None:
    """Call the runtime before each atomic or volatile load of a scalar, and each exchange."""

    def with_call(line: str) -> list[str] | None:
        return [module.call(None, "htpsim_poll", [], line), line] if _POLL.match(line) else None

    module.edit(with_call)
