"""Adds to clang's errors what it cannot know: why an intrinsic is missing."""

import re

from htpsim.toolchain import zig
from htpsim.toolchain.target import Target

_UNDECLARED = re.compile(r"undeclared (?:function|identifier) '(Q6_\w+)'")
_NOT_MODELLED = re.compile(r"(?:unknown builtin|undeclared \w+) '(__builtin_HEXAGON_\w+)'")
_NO_HVX = re.compile(r"(?:unknown type name|undeclared identifier) 'HVX_\w*Vector")
_HEADERS = ("hexagon_protos.h", "hvx_hexagon_protos.h")


def hints(messages: str, target: Target) -> str:
    """Return a line for each cause of the errors in clang's messages that is known here."""
    found = [_requirement(name, target) for name in _UNDECLARED.findall(messages)]
    found += [
        f"htpsim does not model {name}, or its header is not included"
        for name in _NOT_MODELLED.findall(messages)
    ]
    if _NO_HVX.search(messages) and not target.hvx_arch:
        found.append("HVX's types need -mhvx")
    return "".join(f"htpsim cc: note: {hint}\n" for hint in dict.fromkeys(found) if hint)


def _requirement(intrinsic: str, target: Target) -> str | None:
    """Return the option that an intrinsic lacks, by its condition in clang's header."""
    headers = "".join((zig.home() / "lib" / "include" / name).read_text() for name in _HEADERS)
    before, found, _ = headers.partition(f"#define {intrinsic}(")
    if not found:
        before, found, _ = headers.partition(f"#define {intrinsic} ")
    if not found:
        return f"{intrinsic} is in none of clang's headers for Hexagon"
    condition = before.rpartition("#endif")[2]
    if not (needs := re.search(r"#if __(HVX|HEXAGON)_ARCH__ >= (\d+)", condition)):
        return None
    arch = target.hvx_arch if needs[1] == "HVX" else target.arch
    if arch is None:
        return f"{intrinsic} needs -mhvx"
    if arch < int(needs[2]):
        return f"{intrinsic} needs -mv{needs[2]} or later, and this is for v{arch}"
    return f"{intrinsic} needs -mhvx-ieee-fp" if "__HVX_IEEE_FP__" in condition else None
