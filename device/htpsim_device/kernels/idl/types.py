"""The types of FastRPC's IDL. `name` is a type's name in C, so a typedef is a renamed copy."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from htpsim_device.core.api.fields import DTypeName


@dataclass(frozen=True)
class Number:
    name: str
    dtype: DTypeName
    kind: Literal["number"] = "number"


@dataclass(frozen=True)
class Enum:
    """A 32-bit number whose labels count from 0."""

    name: str
    labels: tuple[str, ...]
    kind: Literal["enum"] = "enum"


@dataclass(frozen=True)
class Member:
    name: str
    type: "Type"


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[Member, ...]
    kind: Literal["struct"] = "struct"


@dataclass(frozen=True)
class Array:
    """A fixed number of elements. Only one that a typedef declares has a name."""

    name: str
    element: "Type"
    length: int
    kind: Literal["array"] = "array"


@dataclass(frozen=True)
class Sequence:
    """As many elements as the caller chooses. A string is a sequence that ends in 0."""

    name: str
    element: "Type"
    is_string: bool = False
    kind: Literal["sequence"] = "sequence"


@dataclass(frozen=True)
class DmaHandleType:
    """A buffer's fd, with an offset and a length."""

    name: str
    kind: Literal["dmahandle"] = "dmahandle"


Type = Annotated[
    Number | Enum | Struct | Array | Sequence | DmaHandleType, Field(discriminator="kind")
]


def is_plain(type_: Type) -> bool:
    """Tell whether a value holds no sequence and no handle, and so travels as its own bytes."""
    match type_:
        case Struct():
            return all(is_plain(member.type) for member in type_.members)
        case Array():
            return is_plain(type_.element)
        case _:
            return isinstance(type_, Number | Enum)


def dtype_of(type_: Number | Enum) -> DTypeName:
    return type_.dtype if isinstance(type_, Number) else "int32"


def spelled(type_: Type) -> str:
    """Write a type for people, much as IDL does, with NumPy's names for numbers."""
    match type_:
        case Number():
            return type_.dtype
        case Array():
            element, bracket, lengths = spelled(type_.element).partition("[")
            return f"{element}[{type_.length}]{bracket}{lengths}"
        case Sequence(is_string=True):
            return "string" if spelled(type_.element) == "uint8" else "wstring"
        case Sequence():
            return f"sequence<{spelled(type_.element)}>"
        case DmaHandleType():
            return "dmahandle"
    return type_.name
