"""Makes `*(HVX_Vector *)(array + n)` an aligned access, as clang 19 does for Hexagon.

The clang here takes the alignment of `array + n` from the array's declaration, so its IR is the
same for `HVX_Vector` as for `HVX_UVector`. With `TYPE_NAMING_FLAGS`, it calls a sanitizer before
each access with the name of the type. That second IR is only read, and never compiled.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from htpsim.toolchain.ir.module import NAME, Module, argument, fields

TYPE_NAMING_FLAGS = ("-fsanitize=object-size", "-fno-discard-value-names", "-g0", "-w")

_UNALIGNED_VECTOR = re.compile(
    rf"  (?:%{NAME} = load|store) (?:volatile )?<(?:32|64) x i32>.*?, ptr (.*?), "
    r"(align (?:1|2|4|8|16|32|64))\b"
)
_DEFINITION = re.compile(rf"  (%{NAME}) = (alloca|getelementptr) (?:(?:inbounds|nuw|nusw) )*(.*)")
# HVX_Vector and HVX_VectorPair are macros for these.
_ALIGNED_TYPE = re.compile(r"""(@\d+) = .* c"'(?:const |volatile )*HEXAGON_Vect(?:1024|2048)'""")
_SANITIZER_DATA = re.compile(r"(@\d+) = .* \}, ptr (@\d+), i8 \d+, i8 \d+ \}")
_SANITIZED_POINTER = re.compile(r"@llvm\.objectsize\.[\w.]+\(ptr (.*?), i1 ")
_SANITIZER_CALL = re.compile(r"@__ubsan_handle_type_mismatch\w+\(ptr (@\d+)")


class _Step(NamedTuple):
    """One `getelementptr`, which computes an address from another."""

    name: str
    element_type: str
    base: str
    selects_member: bool  # It names a field or an element of an array, and is no arithmetic.


class _Access(NamedTuple):
    """A vector access that the IR calls unaligned."""

    line_index: int
    match: re.Match[str]
    steps: list[_Step]  # From the access's address back to where that came from.
    starts_at_declaration: bool


def restore_vector_alignment(module: Module, name_types: Callable[[], Module]) -> None:
    """Mark as aligned each access of an aligned vector type at the sum of an array and a number.

    `name_types` compiles the source again with `TYPE_NAMING_FLAGS`. Few files need that.
    """
    accesses = _unaligned_accesses(module)
    if not any(_may_be_aligned(each) for found in accesses.values() for each in found):
        return
    named = name_types()
    aligned_lines = _lines_with_aligned_types(named)
    for access, twin in _paired(accesses, _unaligned_accesses(named)):
        if twin.line_index in aligned_lines and any(map(_is_sum, _arithmetic(twin))):
            line, (start, end) = access.match.string, access.match.span(2)
            module.lines[access.line_index] = f"{line[:start]}align 128{line[end:]}"


def _paired(
    accesses: dict[str, list[_Access]], twins: dict[str, list[_Access]]
) -> Iterator[tuple[_Access, _Access]]:
    """Pair the accesses of each function, unless it has other code for when a sanitizer is on."""
    for function, found in accesses.items():
        if len(found) == len(twins.get(function, ())):
            yield from zip(found, twins[function], strict=True)


def _may_be_aligned(access: _Access) -> bool:
    return access.starts_at_declaration and bool(_arithmetic(access))


def _arithmetic(access: _Access) -> list[_Step]:
    """Return the steps that follow the last choice of a field or of an array's element."""
    members = (index for index, step in enumerate(access.steps) if step.selects_member)
    return access.steps[: next(members, None)]


def _is_sum(step: _Step) -> bool:
    """Return whether a step is `pointer + n`. For `pointer[n]`, every clang keeps the alignment."""
    is_constant = not step.name.startswith("%")  # It has no name to tell by.
    return (
        not step.element_type.startswith("<") if is_constant else step.name.startswith("%add.ptr")
    )


def _unaligned_accesses(module: Module) -> dict[str, list[_Access]]:
    """Return the accesses in their order, by the name of their function."""
    found: dict[str, list[_Access]] = {}
    definitions: dict[str, re.Match[str]] = {}
    function = ""
    for index, line in enumerate(module.lines):
        if line.startswith("define "):
            definitions, function = {}, line.partition("@")[2].partition("(")[0]
        elif definition := _DEFINITION.match(line):
            definitions[definition[1]] = definition
        elif " x i32>" in line and (match := _UNALIGNED_VECTOR.match(line)):
            steps, pointer = [], match[1]
            while step := _step(pointer, definitions):
                steps.append(step)
                pointer = step.base
            is_variable = pointer.startswith("@") or pointer in definitions
            is_member = any(step.selects_member for step in steps)
            access = _Access(index, match, steps, is_variable or is_member)
            found.setdefault(function, []).append(access)
    return found


def _step(pointer: str, definitions: dict[str, re.Match[str]]) -> _Step | None:
    """Return the step that computes a pointer, if one does."""
    if pointer.startswith("getelementptr"):
        operands = pointer.partition("(")[2]
    elif pointer in definitions and definitions[pointer][2] == "getelementptr":
        operands = definitions[pointer][3]
    else:
        return None
    element_type, base, *indices = (each for each in fields(operands) if not each.startswith("!"))
    return _Step(pointer, element_type, argument(base).name, len(indices) > 1)


def _lines_with_aligned_types(named: Module) -> set[int]:
    """Return the indices of the accesses whose pointer was last sanitized as an aligned type."""
    aligned_globals: set[str] = set()
    is_aligned: dict[str, bool] = {}
    found, pointer = set(), ""
    for index, line in enumerate(named.lines):
        if line.startswith("define "):
            is_aligned = {}
        elif type_ := _ALIGNED_TYPE.match(line):
            aligned_globals.add(type_[1])
        elif (data := _SANITIZER_DATA.match(line)) and data[2] in aligned_globals:
            aligned_globals.add(data[1])
        elif sanitized := _SANITIZED_POINTER.search(line):
            pointer = sanitized[1]
        elif call := _SANITIZER_CALL.search(line):
            is_aligned[pointer] = call[1] in aligned_globals
        elif (access := _UNALIGNED_VECTOR.match(line)) and is_aligned.get(access[1]):
            found.add(index)
    return found
