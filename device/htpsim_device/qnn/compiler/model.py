"""An ONNX model that is whole, and that names no file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.fields import ELEMENT_BYTES, MAX_RANK, DTypeName
from htpsim_device.core.wording import exact, listing
from htpsim_device.qnn.graph_calls import Dim
from htpsim_device.qnn.ports import Port

DTYPE_NAMES: dict[int, DTypeName] = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name)): cast("DTypeName", name)
    for name in ELEMENT_BYTES
}
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class OnnxModel:
    proto: onnx.ModelProto
    inputs: list[Port]
    outputs: list[Port]

    @classmethod
    def of(cls, proto: onnx.ModelProto) -> "OnnxModel":
        graph = proto.graph
        # Older exporters list every weight among the inputs too.
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [_port(value, "input") for value in graph.input if value.name not in weights]
        outputs = {value.name: _port(value, "output") for value in graph.output}
        return cls(proto, inputs, list(outputs.values()))


def parse(raw: bytes | memoryview) -> onnx.ModelProto:
    """A model whose weights may still be in other files."""
    if bytes(raw[: len(_LFS_POINTER)]) == _LFS_POINTER:
        raise InvalidRequest("this is a Git LFS pointer, not the model; run `git lfs pull`")
    problem = f"the model ({exact(len(raw))}) is corrupt, cut off, or not ONNX"
    try:
        proto = onnx.ModelProto.FromString(cast("bytes", raw))
    except DecodeError:
        raise InvalidRequest(f"{problem}: it does not parse") from None
    if not proto.graph.output:
        raise InvalidRequest(f"{problem}: it has no graph with outputs")
    if not proto.opset_import:
        raise InvalidRequest(f"{problem}: it names no opset")
    for _ in tensors_in(proto):
        pass  # The walk checks every name on its way.
    return proto


def external_tensors(proto: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [
        tensor
        for tensor in tensors_in(proto)
        if tensor.data_location == onnx.TensorProto.EXTERNAL or tensor.external_data
    ]


def tensors_in(message: Message) -> Iterator[onnx.TensorProto]:
    """Every tensor, wherever ONNX lets one stand: subgraphs, attributes, functions and the rest."""
    if isinstance(message, onnx.TensorProto):
        _require_text(message.name)
        yield message
        return
    for field, value in message.ListFields():
        values: Any = [value] if isinstance(value, Message | str | bytes | int | float) else value
        if field.type == field.TYPE_MESSAGE:
            for part in values:
                yield from tensors_in(part)
        elif field.type == field.TYPE_STRING and field.name != "doc_string":
            for text in values:
                _require_text(text)


def _require_text(name: object) -> None:
    if isinstance(name, bytes):  # What protobuf gives for a string that is not UTF-8.
        raise InvalidRequest(f"the model is corrupt: the name {name!r:.60} is not UTF-8")


def dims_of(tensor_type: onnx.TypeProto.Tensor) -> tuple[Dim, ...] | None:
    if not tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor_type.shape.dim
    )


def _port(value: onnx.ValueInfoProto, role: str) -> Port:
    dtype = DTYPE_NAMES.get(value.type.tensor_type.elem_type)
    if dtype is None:
        raise InvalidRequest(
            f"{role} {value.name!r} is {_type_name(value.type)}; a graph's inputs and outputs "
            f"must be tensors of {listing(ELEMENT_BYTES, most=len(ELEMENT_BYTES))}"
        )
    shape = dims_of(value.type.tensor_type)
    if shape is not None and len(shape) > MAX_RANK:
        raise InvalidRequest(f"{role} {value.name!r} has rank {len(shape)}, above {MAX_RANK}")
    if role == "input":
        if shape is None:
            raise InvalidRequest(f"input {value.name!r} has no shape; give it one in the model")
        # An input's dimension needs a name, so that `dims` or `bounds` can speak of it.
        shape = tuple(f"{value.name}:{i}" if dim is None else dim for i, dim in enumerate(shape))
    return Port(value.name, dtype, shape)


def _type_name(of: onnx.TypeProto) -> str:
    if not of.HasField("tensor_type"):
        return f"of {of.WhichOneof('value') or 'no type'}"
    names = {number: name for name, number in onnx.TensorProto.DataType.items()}
    return f"a tensor of {names.get(of.tensor_type.elem_type, 'an unknown type').lower()}"
