"""Converts between JSON's values and plain IDL values, which NumPy lays out as C does."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import plural, quoted
from htpsim_device.kernels.idl.types import Array, Enum, Member, Number, Struct, Type, dtype_of

_LONGEST_ECHO = 40
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no numbers for these.


class WrongValue(InvalidRequest):
    """A value that does not suit its parameter. `path` is its place, such as `layers[1].name`."""

    def __init__(self, path: str, wanted: str, given: JsonValue) -> None:
        super().__init__(f"{path!r} must be {wanted}, not {_shown(given)}")


def _shown(value: JsonValue) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return "a tensor" if "buffer" in value else "a dict"
    if isinstance(value, int) and abs(value) >= 10**_LONGEST_ECHO:  # `repr` refuses the longest.
        return f"a number of {value.bit_length()} bits"
    text = repr(value)
    return text if len(text) <= _LONGEST_ECHO else f"{text[:_LONGEST_ECHO]}..."


def numpy_type(type_: Type) -> np.dtype[Any]:
    match type_:
        case Struct():
            return numpy_struct(type_.members)
        case Array():
            return np.dtype((numpy_type(type_.element), (type_.length,)))
    assert isinstance(type_, Number | Enum)
    return np.dtype(dtype_of(type_))


def numpy_struct(members: Iterable[Member]) -> np.dtype[Any]:
    return np.dtype([(member.name, numpy_type(member.type)) for member in members], align=True)


def store(target: NDArray[Any], type_: Type, value: JsonValue, path: str) -> None:
    """Check a value against a plain type, and write it to an array of that type."""
    match type_:
        case Struct():
            given = members_given([member.name for member in type_.members], value, path)
            for member in type_.members:
                store(target[member.name], member.type, given[member.name], f"{path}.{member.name}")
        case Array():
            if not isinstance(value, list) or len(value) != type_.length:
                raise WrongValue(path, f"a list of {plural(type_.length, 'element')}", value)
            for index, element in enumerate(value):
                store(target[index, ...], type_.element, element, f"{path}[{index}]")
        case Enum():
            target[()] = _enum_number(type_, value, path)
        case Number():
            target[()] = _number(type_, value, path)


def load(source: NDArray[Any], type_: Type) -> JsonValue:
    """Read a plain value. A struct becomes a dict, an array a list, and an enum its label."""
    match type_:
        case Struct():
            return {member.name: load(source[member.name], member.type) for member in type_.members}
        case Array():
            return [load(source[index, ...], type_.element) for index in range(type_.length)]
        case Enum(labels=labels) if 0 <= source < len(labels):
            return labels[int(source)]
    number: JsonValue = source.item()
    return number


def non_finite_paths(value: JsonValue) -> Iterator[list[str | int]]:
    """Yield the keys and indexes that lead to each NaN or infinity in a value."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from ([key, *path] for path in non_finite_paths(inner))
    elif isinstance(value, float) and not math.isfinite(value):
        yield []


def members_given(names: Collection[str], value: JsonValue, path: str) -> dict[str, JsonValue]:
    """Return a struct's value, after checking that it has just the members `names`."""
    if not isinstance(value, dict) or "buffer" in value.keys() - names:
        raise WrongValue(path, f"a dict with {quoted(names)}", value)
    if unknown := [name for name in value if name not in names]:
        raise InvalidRequest(f"{path!r} takes {quoted(names)}, and no {quoted(unknown)}")
    if missing := [name for name in names if name not in value]:
        raise InvalidRequest(f"{path!r} lacks {quoted(missing)}")
    return value


def integer(value: JsonValue, least: int, most: int, path: str, noun: str = "an integer") -> int:
    if type(value) is not int or not least <= value <= most:
        raise WrongValue(path, f"{noun} from {least} to {most}", value)
    return value


def overflows(number: Number, value: float) -> bool:
    """Tell whether a value rounds to infinity in a floating-point type."""
    limits = np.finfo(number.dtype)
    half_step: int = 2 ** (limits.maxexp - limits.nmant - 2)  # Between the two largest values.
    return abs(value) >= int(limits.max) + half_step


def _enum_number(enum: Enum, value: JsonValue, path: str) -> int:
    if value in enum.labels:
        return enum.labels.index(value)
    noun = f"one of {quoted(enum.labels)}, or a number"
    return integer(value, 0, len(enum.labels) - 1, path, noun)


def _number(number: Number, value: JsonValue, path: str) -> float:
    if number.dtype == "bool":
        if value not in (0, 1):
            raise WrongValue(path, "true or false", value)
        return bool(value)
    if not number.dtype.startswith("float"):
        limits = np.iinfo(number.dtype)
        return integer(value, limits.min, limits.max, path)
    if value in _NOT_FINITE:
        return float(str(value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise WrongValue(path, "a number", value)
    if overflows(number, value) and abs(value) < math.inf:
        raise WrongValue(path, f"a number that a {number.dtype} can hold", value)
    return value
