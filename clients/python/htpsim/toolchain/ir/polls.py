"""Lets a thread that spins on a shared word give its core away.

The DSP has a hardware thread for each of its code's threads, so a bare spin harms nobody there.
Here it would hold up the very thread that it waits for, for a whole time slice. The runtime is
told the word's address, since a spin on a DMA descriptor is a wait for its copy.
"""

import re

from htpsim.toolchain.ir.module import NAME, ORDERING, Module, Value, argument, fields

_POLL = re.compile(
    rf"  %{NAME} = "
    r"(?:load (?:atomic|volatile (?:i\d+|ptr),)|cmpxchg |atomicrmw (?:volatile )?xchg )"
)


def count_polls(module: Module) -> None:
    """Call the runtime before each atomic or volatile load of a scalar, and each exchange."""

    def with_call(line: str) -> list[str] | None:
        if not _POLL.match(line):
            return None
        return [module.call(None, "htpsim_poll", [_address(line)], line), line]

    module.edit(with_call)


def _address(line: str) -> Value:
    """Return the address that a load reads, or null for an exchange, which awaits no copy."""
    if " = load " not in line:
        return Value("ptr", "null")
    return argument(ORDERING.sub("", fields(line)[1]))
