"""Reading a model's structure while its weights stay on disk.

Protobuf can only parse a whole message, so the file is walked field by field, and each large
tensor is made to look as if it were external data.
"""

from collections.abc import Iterator
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from onnx import ModelProto, TensorProto

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.reporting.format import KIB, MIB, format_bytes
from htpsim_device.qnn.files.external_data import embed
from htpsim_device.qnn.files.formats import HEAD_BYTES, refuse_other_formats
from htpsim_device.qnn.files.onnx_file import (
    external_tensors,
    not_onnx,
    parse,
    require_whole,
    stored_bytes,
)
from htpsim_device.qnn.files.paths import UNREADABLE, file_beside

_SMALL_BYTES = 4 * KIB  # Shapes and scales are kept, since a graph's sizes follow from them.
_MAX_KEPT_BYTES = 256 * MIB
_MAX_DEPTH = 100  # Protobuf's own.
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_DATA_FIELDS = {
    field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")
} - {TensorProto.EXTERNAL_DATA_FIELD_NUMBER}
_MARKED_EXTERNAL = TensorProto(data_location=TensorProto.EXTERNAL).SerializeToString()


class Outline(NamedTuple):
    proto: ModelProto
    missing_files: list[str]  # Of weights, which the check can do without.


class _Corrupt(Exception):
    pass


def read_outline(path: Path) -> Outline:
    try:
        with path.open("rb") as file:
            refuse_other_formats(file.peek(HEAD_BYTES))
            size_bytes = path.stat().st_size
            try:
                raw = _without_weights(file, size_bytes, ModelProto.DESCRIPTOR, 0)
            except _Corrupt:
                raise not_onnx(size_bytes, "it does not parse") from None
    except OSError as error:
        raise InvalidRequest(f"cannot read the model: {error.strerror}") from None
    proto = parse(raw)
    files: dict[str, None] = {}
    for tensor in external_tensors(proto):
        if tensor.external_data and stored_bytes(tensor) <= _SMALL_BYTES:
            embed(tensor, path)
            require_whole(tensor)
        files.update(
            (entry.value, None) for entry in tensor.external_data if entry.key == "location"
        )
    return Outline(proto, [name for name in files if _is_missing(path, name)])


def _is_missing(model_path: Path, location: str) -> bool:
    try:
        file_beside(model_path, location)
    except UNREADABLE:
        return True
    return False


def _without_weights(file: BinaryIO, end: int, message: Any, depth: int) -> bytes:
    """The message that lies from here to `end`. `message` is its descriptor."""
    if depth > _MAX_DEPTH:
        raise _Corrupt
    kept, skipped = BytesIO(), False
    for number, header, size_bytes in _fields(file, end):
        field = message.fields_by_number.get(number)
        inner = field.message_type if field and size_bytes > _SMALL_BYTES else None
        if inner is not None:
            body = _without_weights(file, file.tell() + size_bytes, inner, depth + 1)
            kept.write(_encoded(number << 3 | _DELIMITED) + _encoded(len(body)) + body)
        elif (
            size_bytes > _SMALL_BYTES
            and message is TensorProto.DESCRIPTOR
            and number in _DATA_FIELDS
        ):
            file.seek(size_bytes, SEEK_CUR)
            skipped = True
        elif kept.tell() + size_bytes > _MAX_KEPT_BYTES:
            raise LimitExceeded(
                f"without its weights, the model is past {format_bytes(_MAX_KEPT_BYTES)}"
            )
        else:
            kept.write(header + file.read(size_bytes))
    return kept.getvalue() + (_MARKED_EXTERNAL if skipped else b"")


def _fields(file: BinaryIO, end: int) -> Iterator[tuple[int, bytes, int]]:
    """Each field's number, the bytes that were read of it, and how many more it has."""
    while file.tell() < end:
        number, wire_type = divmod(key := _decoded(file), 8)
        header, size_bytes = _encoded(key), _FIXED_BYTES.get(wire_type, 0)
        if wire_type in (_VARINT, _DELIMITED):
            header += _encoded(value := _decoded(file))
            size_bytes = value if wire_type == _DELIMITED else 0
        elif not size_bytes:
            raise _Corrupt
        if number == 0 or file.tell() + size_bytes > end:
            raise _Corrupt
        yield number, header, size_bytes


def _decoded(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise _Corrupt


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
