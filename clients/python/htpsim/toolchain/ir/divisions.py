"""Makes an integer division by zero a finding. It would trap on x86, and does not on Hexagon."""

import re

from htpsim.toolchain.ir.module import NAME, Module, Value

_DIVISION = re.compile(rf"  %{NAME} = [su](?:div|rem) (?:exact )?i(32|64) .*?, (%{NAME})(?=, !|$)")


def check_divisors(module: Module) -> None:
    """Pass each divisor that is no constant through a check, which returns the one to use."""

    def with_check(line: str) -> list[str] | None:
        if not (division := _DIVISION.match(line)):
            return None
        bits, (start, end) = division[1], division.span(2)
        divisor, checked = Value(f"i{bits}", division[2]), Value(f"i{bits}", module.new_name())
        call = module.call(checked, f"htpsim_before_division_{bits}", [divisor], line)
        return [call, line[:start] + checked.name + line[end:]]

    module.edit(with_check)
