"""Packs the arguments of `kernel.call` as a stub would, and unpacks its results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.reporting.format import format_bytes, plural, quoted, tensor_type
from htpsim_device.kernels.idl import values
from htpsim_device.kernels.idl.interface import (
    EXTENDED_METHOD,
    MAX_BUFFERS,
    MAX_HANDLES,
    IdlMethod,
    IdlParameter,
)
from htpsim_device.kernels.idl.scalars import (
    ELEMENT,
    METHOD,
    WAYS,
    ScalarStructs,
    Way,
    length_member,
)
from htpsim_device.kernels.idl.types import (
    DmaHandleType,
    Enum,
    Number,
    Sequence,
    Struct,
    Type,
    dtype_of,
    is_plain,
)
from htpsim_device.kernels.idl.values import WrongValue
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.region import tensor_bytes

MAX_STRING_CHARACTERS = 2**16  # Of room. A call may have 255 strings, and the device holds them.
_MAX_ELEMENTS = 2**31 - 1  # C's side has the length in an `int`.

# An array is memory of the stub's own. FastRPC copies it, and fills it if it is an output.
Part = TensorRef | NDArray[Any]
# Reads a result once the call has ended.
_Result = Callable[[], JsonValue]


@dataclass
class Arguments:
    """The buffers and the dma handles that go to the DSP, or those that come back."""

    buffers: list[Part] = field(default_factory=list)
    handles: list[TensorRef] = field(default_factory=list)

    @property
    def parts(self) -> list[Part]:
        return [*self.buffers, *self.handles]


class _Slots(NamedTuple):
    """The two structs of `ScalarStructs`, for a call, an element or a member."""

    input: NDArray[Any]
    output: NDArray[Any]

    def inside(self, name: str) -> "_Slots":
        return _Slots(*(each[name] if name in (each.dtype.names or ()) else each for each in self))


class PackedCall:
    """One call of a method, with its arguments checked and laid out."""

    def __init__(self, method: IdlMethod, given: dict[str, JsonValue]) -> None:
        _require_names(method, given)
        self.arguments: dict[Way, Arguments] = {"input": Arguments(), "output": Arguments()}
        self._results: dict[str, _Result] = {}
        [slots] = self._add_scalars(ScalarStructs.of_method(method), 1)
        if method.number >= EXTENDED_METHOD:
            slots.input[METHOD] = method.number
        for parameter in method.parameters:
            name, type_ = parameter.name, parameter.type
            for way in WAYS[parameter.direction]:
                value = _for_way(parameter, given.get(name), way)
                if result := self._add(name, type_, value, slots, way, name):
                    self._results[name] = result

    def results(self) -> dict[str, JsonValue]:
        """Return the `rout` values by name, once the output arrays have been filled."""
        return {name: result() for name, result in self._results.items()}

    def _add(
        self, name: str, type_: Type, value: JsonValue, slots: _Slots, way: Way, path: str
    ) -> _Result | None:
        """Add the value that is the member `name` of `slots`, and return what reads it back."""
        if is_plain(type_):
            if way == "output":
                return partial(values.load, slots.output[name], type_)
            values.store(slots.input[name], type_, value, path)
            return None
        if isinstance(type_, DmaHandleType):
            handles = self.arguments[way].handles
            handles.append(_tensor(value, path))
            _require_at_most(MAX_HANDLES, len(handles), f"{way} dma handle")
            return None
        if isinstance(type_, Struct):
            return self._add_members(type_, value, slots.inside(name), way, path)
        assert isinstance(type_, Sequence)
        length = slots.input[length_member(name, way)]
        if type_.is_string:
            return self._add_string(type_, value, length, way, path)
        if not is_plain(type_.element):
            return self._add_elements(type_.element, value, length, way, path)
        tensor = _tensor(value, path)
        length[()] = _count(type_.element, tensor, path)
        self._add_buffer(tensor, way)
        return None

    def _add_members(
        self, struct: Struct, value: JsonValue, slots: _Slots, way: Way, path: str
    ) -> _Result | None:
        wanted = [each.name for each in struct.members if way == "input" or not is_plain(each.type)]
        given = values.members_given(wanted, value, path)
        results = {}
        for member in struct.members:
            name = member.name
            if result := self._add(
                name, member.type, given.get(name), slots, way, f"{path}.{name}"
            ):
                results[name] = result
        return (lambda: {name: result() for name, result in results.items()}) if results else None

    def _add_elements(
        self, element: Type, value: JsonValue, length: NDArray[Any], way: Way, path: str
    ) -> _Result | None:
        if not isinstance(value, list) or len(value) > MAX_BUFFERS:
            raise WrongValue(path, f"a list of at most {MAX_BUFFERS}", value)
        length[()] = len(value)
        all_slots = self._add_scalars(ScalarStructs.of_element(element, way), len(value))
        results = [
            self._add(ELEMENT, element, each, slots, way, f"{path}[{index}]")
            for index, (each, slots) in enumerate(zip(value, all_slots, strict=True))
        ]
        return (
            (lambda: [result() if result else None for result in results]) if any(results) else None
        )

    def _add_string(
        self, string: Sequence, value: JsonValue, length: NDArray[Any], way: Way, path: str
    ) -> _Result | None:
        dtype = values.numpy_type(string.element)
        if way == "input":
            characters = _encoded(string, value, path)
        else:
            noun = "the room for the string, as a number of characters"
            characters = np.zeros(
                values.integer(value, 0, MAX_STRING_CHARACTERS, path, noun), dtype
            )
        length[()] = characters.size
        self._add_buffer(characters, way)
        return partial(_decoded, string, characters) if way == "output" else None

    def _add_scalars(self, scalars: ScalarStructs, count: int) -> list[_Slots]:
        inputs = np.zeros(count, values.numpy_struct(scalars.inputs))
        outputs = np.zeros(count, values.numpy_struct(scalars.outputs))
        if scalars.inputs:
            self._add_buffer(inputs, "input")
        if scalars.outputs:
            self._add_buffer(outputs, "output")
        return [_Slots(inputs[index, ...], outputs[index, ...]) for index in range(count)]

    def _add_buffer(self, part: Part, way: Way) -> None:
        buffers = self.arguments[way].buffers
        buffers.append(part)
        _require_at_most(MAX_BUFFERS, len(buffers), f"{way} buffer")


def _is_given(parameter: IdlParameter) -> bool:
    """Tell whether the caller gives a parameter, as it does all but a plain `rout` one."""
    return parameter.direction != "rout" or not is_plain(parameter.type)


def _require_names(method: IdlMethod, given: dict[str, JsonValue]) -> None:
    wanted = [each.name for each in method.parameters if _is_given(each)]
    if unknown := [name for name in given if name not in wanted]:
        if any(each.name == unknown[0] for each in method.parameters):
            raise InvalidRequest(f"{unknown[0]!r} is not given: it comes back in `results`")
        raise InvalidRequest(f"there is no parameter {quoted(unknown)}; it takes {quoted(wanted)}")
    if missing := [name for name in wanted if name not in given]:
        raise InvalidRequest(f"the call lacks {quoted(missing)}")


def _for_way(parameter: IdlParameter, value: JsonValue, way: Way) -> JsonValue:
    """Give an `inrout` string as much room as it takes."""
    type_ = parameter.type
    is_room = parameter.direction == "inrout" and way == "output"
    if is_room and isinstance(type_, Sequence) and type_.is_string:
        room = _encoded(type_, value, parameter.name).size
        if room > MAX_STRING_CHARACTERS:
            wanted = f"a string of fewer than {MAX_STRING_CHARACTERS} characters, as it is inrout"
            raise WrongValue(parameter.name, wanted, value)
        return room
    return value


def _require_at_most(most: int, count: int, noun: str) -> None:
    if count > most:
        raise InvalidRequest(f"FastRPC takes at most {plural(most, noun)} in a call")


def _tensor(value: JsonValue, path: str) -> TensorRef:
    if not isinstance(value, dict):
        raise WrongValue(path, "a tensor in a buffer", value)
    try:
        return TensorRef.model_validate(value)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), f"the tensor {path!r}") from None


def _count(element: Type, tensor: TensorRef, path: str) -> int:
    """Return the number of elements in a tensor, after checking that it holds that type."""
    is_number = isinstance(element, Number | Enum)
    dtype = dtype_of(element) if isinstance(element, Number | Enum) else "uint8"
    # IDL has no half-precision type, so interfaces declare such a sequence as 16-bit integers.
    if tensor.dtype != dtype and (tensor.dtype, ELEMENT_BYTES[dtype]) != ("float16", 2):
        wanted = dtype if is_number else f"uint8 that holds each {element.name}'s bytes"
        given = tensor_type(tensor.dtype, tensor.shape)
        raise InvalidRequest(f"{path!r} must be a tensor of {wanted}, not {given}")
    size_bytes = tensor_bytes(tensor.dtype, tensor.shape)
    element_bytes = values.numpy_type(element).itemsize
    count, rest = divmod(size_bytes, element_bytes)
    if rest:
        raise InvalidRequest(
            f"{path!r} has {format_bytes(size_bytes)}, but each {element.name} has {element_bytes}"
        )
    if count > _MAX_ELEMENTS:
        raise InvalidRequest(
            f"{path!r} has {count} elements, and a sequence {_MAX_ELEMENTS} at most"
        )
    return count


def _encoding(string: Sequence) -> str:
    return "utf-8" if values.numpy_type(string.element).itemsize == 1 else "utf-16-le"


def _encoded(string: Sequence, value: JsonValue, path: str) -> NDArray[Any]:
    if not isinstance(value, str) or "\0" in value:
        raise WrongValue(path, "a string with no NUL in it", value)
    return np.frombuffer(f"{value}\0".encode(_encoding(string)), values.numpy_type(string.element))


def _decoded(string: Sequence, characters: NDArray[Any]) -> str:
    """Read a string, which ends at its last character if the DSP has not ended it before."""
    return characters[:-1].tobytes().decode(_encoding(string), "replace").partition("\0")[0]
