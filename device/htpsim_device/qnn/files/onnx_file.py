"""Parse an ONNX file, and find the tensors in it."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, cast

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, helper

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES, DTypeName
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.qnn.execution.inline_values import require_bytes, require_elements
from htpsim_device.qnn.files.formats import refuse_other_formats

DTYPE_NAMES: dict[int, DTypeName] = {
    helper.np_dtype_to_tensor_dtype(np.dtype(name)): cast("DTypeName", name)
    for name in ELEMENT_BYTES
}


def parse(raw: bytes | memoryview) -> onnx.ModelProto:
    """Parse and validate a model. Its weights may still be in other files."""
    refuse_other_formats(raw)
    try:
        proto = onnx.ModelProto.FromString(cast("bytes", raw))
    except DecodeError:
        raise not_onnx(len(raw), "it does not parse") from None
    if not proto.graph.output:
        raise not_onnx(len(raw), "it has no graph with outputs")
    if not proto.opset_import:
        raise not_onnx(len(raw), "it names no opset")
    for tensor in tensors_in(proto):  # The walk checks every name on its way.
        require_whole(tensor)
    return proto


def not_onnx(size_bytes: int, cause: str) -> InvalidRequest:
    problem = f"the model, of {format_bytes(size_bytes)}, is corrupt, cut off, or not ONNX"
    return InvalidRequest(f"{problem}: {cause}")


def require_whole(tensor: TensorProto) -> None:
    """Refuse a tensor whose data does not match its shape."""
    dtype, shape = DTYPE_NAMES.get(tensor.data_type), tuple(tensor.dims)
    if dtype is None or is_external(tensor):
        return
    subject = f"constant {tensor.name!r}"
    if min(shape, default=0) < 0 or tensor.HasField("segment"):
        raise InvalidRequest(f"the model is corrupt: {subject} is not a whole tensor")
    if tensor.HasField("raw_data"):
        require_bytes(len(tensor.raw_data), dtype, shape, subject)
    else:
        elements = getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type))
        require_elements(len(elements), dtype, shape, subject)


@cache
def element_bits(element_type: int) -> int:
    """Return the width of one element of an ONNX type, or 0 for an unknown type."""
    if element_type in (TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT4E2M1):
        return 4
    if element_type not in helper.get_all_tensor_dtypes():
        return 0
    return helper.tensor_dtype_to_np_dtype(element_type).itemsize * 8


def stored_bytes(tensor: TensorProto) -> int:
    """Return the size of a tensor's data, whether that is in the model or in another file."""
    return -(-math.prod(tensor.dims) * element_bits(tensor.data_type) // 8)


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL or bool(tensor.external_data)


def external_tensors(proto: onnx.ModelProto) -> list[TensorProto]:
    return list(filter(is_external, tensors_in(proto)))


def tensors_in(message: Message) -> Iterator[TensorProto]:
    """Yield every tensor of a model, including those in subgraphs, attributes and functions."""
    if isinstance(message, TensorProto):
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
    if isinstance(name, bytes):  # Protobuf returns bytes for a string that is not UTF-8.
        raise InvalidRequest(f"the model is corrupt: the name {name!r:.60} is not UTF-8")
