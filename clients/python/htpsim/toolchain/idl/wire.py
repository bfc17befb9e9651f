"""What the stub and the skeleton share: the layout of a call, and the walk over its parameters.

A call's first input buffer holds its `in` values and the length of each sequence, and its first
output buffer holds its `rout` values. Either is left out if it would be empty. Each sequence is a
further buffer. If its elements hold sequences, that buffer has their values and lengths, and their
own buffers follow it, depth first.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from htpsim.toolchain.idl.c_mapping import c_variable, call_text
from htpsim.toolchain.idl.scopes import c_identifier
from htpsim_device.kernels.idl.interface import EXTENDED_METHOD, Method, Parameter
from htpsim_device.kernels.idl.types import DmaHandle, Sequence, Struct, Type, is_plain

Way = Literal["input", "output"]
_WAYS: dict[str, tuple[Way, ...]] = {
    "in": ("input",),
    "rout": ("output",),
    "inrout": ("input", "output"),
}
_ELEMENT = "element"


@dataclass
class Scalars:
    """The members of the two C structs that hold a call's values, or those of one element."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    @classmethod
    def of_method(cls, method: Method) -> "Scalars":
        scalars = cls(["uint32_t _method;"] if method.number >= EXTENDED_METHOD else [])
        for parameter in method.parameters:
            for way in _WAYS[parameter.direction]:
                scalars.add(c_identifier(parameter.name), parameter.type, way)
        return scalars

    def add(self, name: str, type_: Type, way: Way) -> None:
        if is_plain(type_):
            (self.inputs if way == "input" else self.outputs).append(f"{c_variable(type_, name)};")
        elif isinstance(type_, Sequence):
            self.inputs.append(f"uint32_t {_length_member(name, way)};")
        elif isinstance(type_, Struct):
            inner = Scalars()
            for member in type_.members:
                inner.add(c_identifier(member.name), member.type, way)
            for own, nested in ((self.inputs, inner.inputs), (self.outputs, inner.outputs)):
                if nested:
                    own += struct_lines(nested, f"{name};")


def struct_lines(members: list[str], declarator: str) -> list[str]:
    return ["struct {", *(f"    {line}" for line in members), f"}} {declarator}"]


def _length_member(name: str, way: Way) -> str:
    return f"_{name}_{'length' if way == 'input' else 'room'}"


class Place(NamedTuple):
    """The C expressions for a value as the user's code has it."""

    value: str  # For a sequence, its pointer. For a dma handle, its fd.
    length: str | None = None
    offset: str | None = None

    @classmethod
    def of_parameter(cls, parameter: Parameter, value: str) -> "Place":
        name, type_ = c_identifier(parameter.name), parameter.type
        if isinstance(type_, Sequence) and type_.is_string and parameter.direction == "in":
            return cls(value)
        return cls(value, f"{name}Len", f"{name}Offset")

    def member(self, name: str, type_: Type) -> "Place":
        whole = f"{self.value[1:]}->{name}" if self.value[0] == "*" else f"{self.value}.{name}"
        if isinstance(type_, DmaHandle):
            return Place(f"{whole}.fd", f"{whole}.len", f"{whole}.offset")
        return Place(whole, f"{whole}Len")

    def element(self, index: str, type_: Type) -> "Place":
        whole = f"{self.value}[{index}]"
        if isinstance(type_, DmaHandle):
            return Place(f"{whole}.fd", f"{whole}.len", f"{whole}.offset")
        if isinstance(type_, Sequence):
            return Place(f"{whole}.data", f"{whole}.dataLen")
        return Place(whole)

    @property
    def address(self) -> str:
        return self.value[1:] if self.value[0] == "*" else f"&{self.value}"


class Slots(NamedTuple):
    """What goes before a member's name to reach it in the two structs of `Scalars`."""

    input: str
    output: str

    def inside(self, name: str) -> "Slots":
        return Slots(f"{self.input}{name}.", f"{self.output}{name}.")


class Body(ABC):
    """Writes the body of one method's function, for the stub or for the skeleton."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 1
        self._loops = 0

    @abstractmethod
    def buffer_of_scalars(self, members: list[str], name: str, count: str, way: Way) -> None:
        """Declare `name`, a pointer to `count` structs of `members`, as the call's next buffer."""

    @abstractmethod
    def plain_value(self, place: Place, slot: str, way: Way) -> None:
        """Move a value that travels as its own bytes."""

    @abstractmethod
    def plain_sequence(self, type_: Sequence, place: Place, length_slot: str, way: Way) -> None:
        """Move a sequence of plain values, which is one buffer."""

    @abstractmethod
    def nested_sequence(self, place: Place, length_slot: str) -> None:
        """Move the length of a sequence whose elements will be moved one by one."""

    @abstractmethod
    def dma_handle(self, place: Place, way: Way) -> None:
        """Move a dma handle."""

    def add(self, *lines: str) -> None:
        margin = "    " * self._depth
        self.lines += [margin + line if line else "" for each in lines for line in each.split("\n")]

    def add_call(self, function: str, *arguments: str) -> None:
        """Add a statement that calls one of the support functions."""
        self.add(call_text(function, ["_call", *arguments], indent=4 * self._depth, end=";"))

    def add_scalars(self, scalars: Scalars, count: str = "1", suffix: str = "") -> None:
        if scalars.inputs:
            self.buffer_of_scalars(scalars.inputs, f"_in{suffix}", count, "input")
        if scalars.outputs:
            self.buffer_of_scalars(scalars.outputs, f"_out{suffix}", count, "output")

    def add_parameter(self, parameter: Parameter, place: Place, way: Way) -> None:
        slots = Slots("_in->", "_out->")
        self._walk(c_identifier(parameter.name), parameter.type, place, slots, way)

    def _walk(self, name: str, type_: Type, place: Place, slots: Slots, way: Way) -> None:
        if is_plain(type_):
            self.plain_value(place, (slots.input if way == "input" else slots.output) + name, way)
        elif isinstance(type_, DmaHandle):
            self.dma_handle(place, way)
        elif isinstance(type_, Struct):
            for member in type_.members:
                inner = c_identifier(member.name)
                member_place = place.member(inner, member.type)
                self._walk(inner, member.type, member_place, slots.inside(name), way)
        else:
            assert isinstance(type_, Sequence)
            length_slot = slots.input + _length_member(name, way)
            if is_plain(type_.element):
                self.plain_sequence(type_, place, length_slot, way)
            else:
                self._walk_elements(type_.element, place, length_slot, way)

    def _walk_elements(self, element: Type, place: Place, length_slot: str, way: Way) -> None:
        self._loops += 1
        number = self._loops
        index = f"_i{number}"
        scalars = Scalars()
        scalars.add(_ELEMENT, element, way)
        self.nested_sequence(place, length_slot)
        self.add_scalars(scalars, length_slot, str(number))
        slots = Slots(f"_in{number}[{index}].", f"_out{number}[{index}].")
        with self.block(
            f"for (int {index} = 0; !_call->error && {index} < {place.length}; {index}++)"
        ):
            self._walk(_ELEMENT, element, place.element(index, element), slots, way)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")


def ways_of(parameter: Parameter) -> tuple[Way, ...]:
    return _WAYS[parameter.direction]
