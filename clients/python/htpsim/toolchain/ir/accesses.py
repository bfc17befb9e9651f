"""Puts a check before each access to memory that is not plainly a variable's.

The edit comes before optimization. So each access in the source has a check with its own line, and
an aligned vector's address is masked before the optimizer can split the vector into parts.
"""

import re
from typing import Literal, NamedTuple

from htpsim.toolchain.ir.module import NAME, ORDERING, Module, Value, argument, fields, words

Direction = Literal["load", "store"]

VECTOR_BYTES = 128
_MOST_INLINE_BYTES = 2 * VECTOR_BYTES  # A longer access is checked by a function.
# No x86 instruction needs more. A promise of more would let a misaligned struct crash the process.
_MOST_PROMISED_ALIGN_BYTES = 8

# The C library's functions that have a twin, named `htpsim_` and the same, which checks.
_CHECKED_FUNCTIONS = {"memcpy", "memmove", "memset", "memcmp", "memchr"}
_CHECKED_FUNCTIONS |= {"strlen", "strnlen", "strcmp", "strncmp", "strchr", "strrchr", "strstr"}
_CHECKED_FUNCTIONS |= {"strcpy", "strncpy", "strlcpy", "strcat", "strncat", "strlcat", "strdup"}
_CHECKED_FUNCTIONS |= {"sprintf", "snprintf", "vsprintf", "vsnprintf", "qsort", "fread", "fwrite"}

_INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:\w*tail )?"
    r"(alloca|getelementptr|load|store|atomicrmw|cmpxchg|call|invoke) "
    r"(?:(?:inbounds|nuw|nusw|atomic|weak|volatile) )*"
)
_MEMORY_INTRINSIC = re.compile(r"void @llvm\.(memcpy|memmove|memset)\.[\w.]+\(")
_CALLEE = re.compile(rf"[@%]{NAME}\(")
_PLAIN_POINTER = re.compile(rf", ptr (%{NAME}), align (\d+)")
_ALIGN = re.compile(r"\balign (\d+)")
_OWN_PARAMETER = re.compile(r"\b(?:byval|sret)\(")
_SCALAR_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 4}


class _Access(NamedTuple):
    """One access to memory. The size of a struct is an expression, as `_size_of` gives it."""

    direction: Direction
    pointer: str
    size_bytes: int | str
    align_bytes: int


def add_checks(module: Module) -> None:
    """Check every load, store, atomic operation and copy in the module."""
    checked = _CHECKED_FUNCTIONS & module.undefined_functions()
    module.redirect({name: f"htpsim_{name}" for name in checked})
    module.edit(_Checker(module).replacement)


class _Checker:
    """Edits the lines of a module in their order."""

    def __init__(self, module: Module) -> None:
        self._module = module
        # The current function's pointers into its own stack or a global, each with the alignment
        # that it is sure to have.
        self._own: dict[str, int] = {}

    def replacement(self, line: str) -> list[str] | None:
        """Return the lines that replace one, or None to keep it."""
        if line.startswith("define "):
            return self._start_function(line)
        if not (start := _INSTRUCTION.match(line)):
            return None
        result, operation, rest = start[1], start[2], line[start.end() :]
        if operation == "alloca":
            self._own[result] = _alignment(rest)
        elif operation == "getelementptr":
            if self._is_own(fields(rest)[1].removeprefix("ptr ")):
                self._own[result] = 1
        elif operation in ("call", "invoke"):
            return self._call(line, start[0], rest)
        elif not self._is_plain(rest):
            return self._access(line, start[0], operation, fields(rest))
        return None

    def _start_function(self, line: str) -> list[str]:
        name = re.search(rf"@{NAME}\(", line)
        assert name
        self._own = {}
        for parameter in fields(line[name.end() :]):
            if _OWN_PARAMETER.search(parameter):
                self._own[argument(parameter).name] = _alignment(parameter)
            line = _without_promised_alignment(line, parameter)
        return [line]

    def _is_plain(self, operands: str) -> bool:
        """Return whether a load or a store is of a variable, as most are, without parsing it."""
        pointer = _PLAIN_POINTER.search(operands)
        return pointer is not None and self._own.get(pointer[1], 0) >= int(pointer[2])

    def _is_own(self, pointer: str) -> bool:
        if pointer.startswith("getelementptr"):
            return self._is_own(argument(fields(pointer[pointer.index("(") + 1 :])[1]).name)
        return pointer in self._own or pointer.startswith("@")

    def _access(self, line: str, start: str, operation: str, operands: list[str]) -> list[str]:
        """Check a load, a store or an atomic operation."""
        pointer_index, value_index = (1, 0) if operation in ("load", "store") else (0, 1)
        align_index = next(i for i, each in enumerate(operands) if each.startswith("align "))
        type_ = words(operands[value_index])[0]
        access = _Access(
            "load" if operation == "load" else "store",
            ORDERING.sub("", operands[pointer_index].split("ptr ", 1)[1]),
            _size_of(type_),
            _alignment(operands[align_index]),
        )
        if _is_aligned_vector(type_, access):
            lines, checked = self._check_vector(access, line)
        elif _is_aligned_scalar(access) and not self._is_own(access.pointer):
            scalar = access._replace(align_bytes=int(access.size_bytes))
            lines, checked = self._before(f"scalar_{access.direction}", scalar, line)
        else:
            lines, checked = self._check(access, line)
        old, new = f"ptr {access.pointer}", f"ptr {checked.pointer}"
        operands[pointer_index] = operands[pointer_index].replace(old, new)
        operands[align_index] = f"align {checked.align_bytes}"
        return [*lines, start + ", ".join(operands)]

    def _check_vector(self, access: _Access, at: str) -> tuple[list[str], _Access]:
        """Return the check of an aligned vector or pair, and the access as it is to be made."""
        access = access._replace(align_bytes=VECTOR_BYTES)  # A pair is two accesses of one vector.
        if self._own.get(access.pointer, 0) >= VECTOR_BYTES:
            return [], access
        kind = "own_vector" if self._is_own(access.pointer) else "vector"
        return self._before(f"{kind}_{access.direction}", access, at)

    def _check(self, access: _Access, at: str) -> tuple[list[str], _Access]:
        """Return the check of any other access, and the access as it is to be made."""
        access = access._replace(align_bytes=min(access.align_bytes, _MOST_PROMISED_ALIGN_BYTES))
        if self._is_own(access.pointer):
            return [], access
        if isinstance(access.size_bytes, str) or access.size_bytes > _MOST_INLINE_BYTES:
            return self._before(f"range_{access.direction}", access, at)
        return self._before(access.direction, access, at, access.align_bytes)

    def _before(self, kind: str, access: _Access, at: str, *more: int) -> tuple[list[str], _Access]:
        result = Value("ptr", self._module.new_name())
        numbers = [Value("i32", str(each)) for each in (access.size_bytes, *more)]
        arguments = [Value("ptr", access.pointer), *numbers]
        call = self._module.call(result, f"htpsim_before_{kind}", arguments, at)
        return [call], access._replace(pointer=result.name)

    def _call(self, line: str, start: str, rest: str) -> list[str] | None:
        if intrinsic := _MEMORY_INTRINSIC.match(rest):
            return self._copy(line, start + intrinsic[0], intrinsic[1])
        if rest.startswith("void @llvm.assume(") and '"align"' in rest:
            return []  # It would remove the test of an aligned vector's address.
        if "align " not in rest or not (callee := _CALLEE.search(rest)):
            return None
        lines = []
        for each in fields(rest[callee.end() :]):
            if copied := re.search(r"\bbyval\((.*)\) align", each):
                access = _Access("load", argument(each).name, _size_of(copied[1]), 1)
                lines += self._check(access, line)[0]
            else:
                line = _without_promised_alignment(line, each)
        return [*lines, line]

    def _copy(self, line: str, start: str, function: str) -> list[str] | None:
        """Check a memcpy, a memmove or a memset, which may be the assignment of a struct."""
        operands = fields(line.removeprefix(start))
        to, source, size = map(argument, operands[:3])
        directions: dict[int, Direction] = {0: "store"}
        if function != "memset":
            directions = {1: "load", 0: "store"}
        lines: list[str] = []
        if size.name.isdigit() and 0 < int(size.name) <= _MOST_INLINE_BYTES:
            for index, direction in directions.items():
                pointer, align_bytes = argument(operands[index]).name, _alignment(operands[index])
                access = _Access(direction, pointer, int(size.name), align_bytes)
                check, access = self._check(access, line)
                lines += check
                operands[index] = f"ptr align {access.align_bytes} {access.pointer}"
            return [*lines, start + ", ".join(operands) + line[line.rindex(")") :]]
        if all(self._is_own(argument(operands[index]).name) for index in directions):
            return None
        if function == "memset":
            source, byte = Value("i32", self._module.new_name()), source
            lines.append(f"  {source.name} = zext {byte} to i32")
        result = Value("ptr", self._module.new_name())
        return [*lines, self._module.call(result, f"htpsim_{function}", [to, source, size], line)]


def _is_aligned_vector(type_: str, access: _Access) -> bool:
    is_vector = type_.startswith("<") and access.size_bytes in (VECTOR_BYTES, 2 * VECTOR_BYTES)
    return is_vector and access.align_bytes >= VECTOR_BYTES


def _is_aligned_scalar(access: _Access) -> bool:
    """Return whether Hexagon makes an access with one instruction that needs its alignment."""
    return access.size_bytes in (2, 4, 8) and access.align_bytes >= int(access.size_bytes)


def _without_promised_alignment(line: str, parameter: str) -> str:
    """Drop the alignment that a C++ reference promises, which would remove the test of it."""
    if _alignment(parameter) <= _MOST_PROMISED_ALIGN_BYTES or _OWN_PARAMETER.search(parameter):
        return line
    return line.replace(parameter, _ALIGN.sub("align 1", parameter))


def _alignment(text: str) -> int:
    found = _ALIGN.search(text)
    return int(found[1]) if found else 1


def _size_of(type_: str) -> int | str:
    """Return a type's size in bytes, or for a struct an expression that LLVM folds to it."""
    simple = re.fullmatch(r"(?:<(\d+) x )?(?:i(\d+)|(half|bfloat|float|double|ptr))>?", type_)
    if not simple:
        return f"ptrtoint (ptr getelementptr ({type_}, ptr null, i32 1) to i32)"
    lane_bits = int(simple[2]) if simple[2] else 8 * _SCALAR_BYTES[simple[3]]
    return (int(simple[1] or 1) * lane_bits + 7) // 8
