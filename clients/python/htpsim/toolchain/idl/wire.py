"""Walks over a method's parameters, for both the stub and the skeleton."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from htpsim.toolchain.idl.c_mapping import c_variable, call_text
from htpsim.toolchain.idl.scopes import c_identifier
from htpsim_device.kernels.idl.interface import IdlParameter
from htpsim_device.kernels.idl.scalars import ELEMENT, ScalarStructs, Way, length_member
from htpsim_device.kernels.idl.types import DmaHandleType, Member, Sequence, Struct, Type, is_plain


def _struct_lines(members: Iterable[Member], declarator: str) -> list[str]:
    """Declare something of a struct type that has no name."""
    lines: list[str] = []
    for member in members:
        name, type_ = c_identifier(member.name), member.type
        if isinstance(type_, Struct) and not type_.name:
            lines += _struct_lines(type_.members, f"{name};")
        else:
            lines.append(f"{c_variable(type_, name)};")
    return ["struct {", *(f"    {line}" for line in lines), f"}} {declarator}"]


class Place(NamedTuple):
    """The C expressions for a value as the user's code has it."""

    value: str  # For a sequence, its pointer. For a dma handle, its fd.
    length: str | None = None
    offset: str | None = None

    @classmethod
    def of_parameter(cls, parameter: IdlParameter, value: str) -> "Place":
        name, type_ = c_identifier(parameter.name), parameter.type
        if isinstance(type_, Sequence) and type_.is_string and parameter.direction == "in":
            return cls(value)
        return cls(value, f"{name}Len", f"{name}Offset")

    def member(self, name: str, type_: Type) -> "Place":
        whole = f"{self.value[1:]}->{name}" if self.value[0] == "*" else f"{self.value}.{name}"
        if isinstance(type_, DmaHandleType):
            return Place(f"{whole}.fd", f"{whole}.len", f"{whole}.offset")
        return Place(whole, f"{whole}Len")

    def element(self, index: str, type_: Type) -> "Place":
        whole = f"{self.value}[{index}]"
        if isinstance(type_, DmaHandleType):
            return Place(f"{whole}.fd", f"{whole}.len", f"{whole}.offset")
        if isinstance(type_, Sequence):
            return Place(f"{whole}.data", f"{whole}.dataLen")
        return Place(whole)

    @property
    def address(self) -> str:
        return self.value[1:] if self.value[0] == "*" else f"&{self.value}"


class Slots(NamedTuple):
    """What goes before a member's name to reach it in the two structs of `ScalarStructs`."""

    input: str
    output: str

    def inside(self, name: str) -> "Slots":
        return Slots(f"{self.input}{name}.", f"{self.output}{name}.")


class Body(ABC):
    """Writes the body of one method's function, for the stub or for the skeleton."""

    buffer_function: str  # With `_input` or `_output` after it, it gives a buffer for scalars.

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 1
        self._loops = 0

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

    def add_scalars(self, scalars: ScalarStructs, count: str = "1", suffix: str = "") -> None:
        if scalars.inputs:
            self._buffer_of_scalars(scalars.inputs, f"_in{suffix}", count, "input")
        if scalars.outputs:
            self._buffer_of_scalars(scalars.outputs, f"_out{suffix}", count, "output")

    def add_parameter(self, parameter: IdlParameter, place: Place, way: Way) -> None:
        slots = Slots("_in->", "_out->")
        self._walk(parameter.name, parameter.type, place, slots, way)

    def _buffer_of_scalars(self, members: list[Member], name: str, count: str, way: Way) -> None:
        """Declare `name`, a pointer to `count` structs of `members`, as the call's next buffer."""
        *lines, last = _struct_lines(members, f"*{name} = {self.buffer_function}_{way}")
        self.add(*lines)
        self.add_call(last, count, f"sizeof *{name}")

    def _walk(self, name: str, type_: Type, place: Place, slots: Slots, way: Way) -> None:
        if is_plain(type_):
            scalars = slots.input if way == "input" else slots.output
            self.plain_value(place, scalars + c_identifier(name), way)
        elif isinstance(type_, DmaHandleType):
            self.dma_handle(place, way)
        elif isinstance(type_, Struct):
            for member in type_.members:
                inner = place.member(c_identifier(member.name), member.type)
                self._walk(member.name, member.type, inner, slots.inside(c_identifier(name)), way)
        else:
            assert isinstance(type_, Sequence)
            length_slot = slots.input + length_member(name, way)
            if is_plain(type_.element):
                self.plain_sequence(type_, place, length_slot, way)
            else:
                self._walk_elements(type_.element, place, length_slot, way)

    def _walk_elements(self, element: Type, place: Place, length_slot: str, way: Way) -> None:
        self._loops += 1
        number = self._loops
        index = f"_i{number}"
        self.nested_sequence(place, length_slot)
        self.add_scalars(ScalarStructs.of_element(element, way), length_slot, str(number))
        slots = Slots(f"_in{number}[{index}].", f"_out{number}[{index}].")
        with self._block(
            f"for (int {index} = 0; !_call->error && {index} < {place.length}; {index}++)"
        ):
            self._walk(ELEMENT, element, place.element(index, element), slots, way)

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")
