"""Finds what FastRPC cannot pass or C cannot declare. Each function returns a cause, or None."""

from collections import Counter
from collections.abc import Iterable, Iterator

from htpsim.toolchain.idl.c_mapping import c_members, c_parameters
from htpsim_device.kernels.idl.interface import MAX_BUFFERS, MAX_HANDLES, IdlMethod, IdlParameter
from htpsim_device.kernels.idl.scalars import ScalarStructs
from htpsim_device.kernels.idl.types import (
    Array,
    DmaHandleType,
    Member,
    Sequence,
    Struct,
    Type,
    is_plain,
)

MAX_DEPTH = 32
MAX_PARTS = 4096  # Of one type, with all the types inside it written out.
MAX_NUMBERS = 2**20  # In one value, which a skeleton keeps on its stack.
_MAX_ARGUMENTS = {"buffers": MAX_BUFFERS, "dma handles": MAX_HANDLES}


def type_fault(type_: Type) -> str | None:
    for count, (_, depth) in enumerate(_parts(type_), 1):
        if depth > MAX_DEPTH:
            return f"this type nests more than {MAX_DEPTH} deep"
        if count > MAX_PARTS:
            return f"this type has more than {MAX_PARTS} members, with those of the types in it"
    if _numbers(type_) > MAX_NUMBERS:
        return f"this type holds more than {MAX_NUMBERS} numbers; use a sequence"
    return None


def members_fault(members: Iterable[Member]) -> str | None:
    return _repeated(variable.name for member in members for variable in c_members(member))


def parameter_fault(parameter: IdlParameter) -> str | None:
    name, type_ = parameter.name, parameter.type
    if any(isinstance(part, Array) and not is_plain(part) for part, _ in _parts(type_)):
        return f"{name!r} holds an array of sequences, strings or handles; use a sequence of them"
    content = type_.element if isinstance(type_, Sequence) else type_
    if parameter.direction == "inrout" and not is_plain(content):
        return f"{name!r} cannot be inrout, as it holds a handle or a sequence in another type"
    return None


def method_fault(method: IdlMethod) -> str | None:
    scalars = ScalarStructs.of_method(method)
    for way, direction, has_scalars in (
        ("input", "in", scalars.inputs),
        ("output", "rout", scalars.outputs),
    ):
        counts = Counter(buffers=1 if has_scalars else 0)
        for parameter in method.parameters:
            if parameter.direction in (direction, "inrout"):
                counts.update(_arguments(parameter.type))
        for kind, most in _MAX_ARGUMENTS.items():
            if counts[kind] > most:
                return f"{method.name!r} needs {counts[kind]} {way} {kind}; a call holds {most}"
    names = (variable.name for each in method.parameters for variable in c_parameters(each))
    return _repeated(names)


def _repeated(names: Iterable[str]) -> str | None:
    repeated = next((name for name, count in Counter(names).items() if count > 1), None)
    return repeated and f"the name {repeated!r} would stand twice in the C code"


def _parts(type_: Type, depth: int = 0) -> Iterator[tuple[Type, int]]:
    """Yield a type and all the types inside it, each with its depth."""
    yield type_, depth
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from _parts(member.type, depth + 1)
    elif isinstance(type_, Array | Sequence):
        yield from _parts(type_.element, depth + 1)


def _numbers(type_: Type) -> int:
    if isinstance(type_, Struct):
        return sum(_numbers(member.type) for member in type_.members)
    return type_.length * _numbers(type_.element) if isinstance(type_, Array) else 1


def _arguments(type_: Type) -> Iterator[str]:
    """Yield the kind of each argument that a value takes, however short its sequences are."""
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from _arguments(member.type)
    elif isinstance(type_, DmaHandleType):
        yield "dma handles"
    elif isinstance(type_, Sequence) and is_plain(type_.element):
        yield "buffers"
