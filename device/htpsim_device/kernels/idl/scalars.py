"""The layout of a call, which stubs, skeletons and `kernel.call` share. It is qaic's.

A call's first input buffer holds its `in` values and the length of each sequence, and its first
output buffer holds its `rout` values. Either is left out if it would be empty. Each sequence is a
further buffer. If its elements hold sequences, that buffer has their values and lengths, and their
own buffers follow it, depth first.
"""

from dataclasses import dataclass, field
from typing import Literal, Self

from htpsim_device.kernels.idl.interface import EXTENDED_METHOD, Direction, IdlMethod
from htpsim_device.kernels.idl.types import Member, Number, Sequence, Struct, Type, is_plain

Way = Literal["input", "output"]
WAYS: dict[Direction, tuple[Way, ...]] = {
    "in": ("input",),
    "rout": ("output",),
    "inrout": ("input", "output"),
}
METHOD = "_method"  # The member that holds a method's number, if the scalars word cannot.
ELEMENT = "element"  # The name that an element of a sequence has among its own scalars.

_COUNT = Number("uint32_t", "uint32")


@dataclass
class ScalarStructs:
    """The members of the two structs that hold a call's values, or those of one element."""

    inputs: list[Member] = field(default_factory=list)
    outputs: list[Member] = field(default_factory=list)

    @classmethod
    def of_method(cls, method: IdlMethod) -> Self:
        scalars = cls([Member(METHOD, _COUNT)] if method.number >= EXTENDED_METHOD else [])
        for parameter in method.parameters:
            for way in WAYS[parameter.direction]:
                scalars._add(parameter.name, parameter.type, way)
        return scalars

    @classmethod
    def of_element(cls, element: Type, way: Way) -> Self:
        scalars = cls()
        scalars._add(ELEMENT, element, way)
        return scalars

    def _add(self, name: str, type_: Type, way: Way) -> None:
        if is_plain(type_):
            (self.inputs if way == "input" else self.outputs).append(Member(name, type_))
        elif isinstance(type_, Sequence):
            self.inputs.append(Member(length_member(name, way), _COUNT))
        elif isinstance(type_, Struct):
            inner = ScalarStructs()
            for member in type_.members:
                inner._add(member.name, member.type, way)
            for own, nested in ((self.inputs, inner.inputs), (self.outputs, inner.outputs)):
                if nested:
                    own.append(Member(name, Struct("", tuple(nested))))


def length_member(sequence: str, way: Way) -> str:
    """Name the input member that holds a sequence's length, or the room for it."""
    return f"_{sequence}_{'length' if way == 'input' else 'room'}"


def buffer_names(method: IdlMethod, way: Way) -> list[str | None]:
    """Name the buffers that go one way, for as long as their places are the same in every call.

    The buffer of the call's values has no name.
    """
    scalars = ScalarStructs.of_method(method)
    has_values = scalars.inputs if way == "input" else scalars.outputs
    names: list[str | None] = [None] if has_values else []
    for parameter in method.parameters:
        type_ = parameter.type
        if isinstance(type_, Sequence) and is_plain(type_.element):
            names += [parameter.name] if way in WAYS[parameter.direction] else []
        elif isinstance(type_, Sequence | Struct) and not is_plain(type_):
            break
    return names
