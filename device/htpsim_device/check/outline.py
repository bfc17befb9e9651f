"""Read an ONNX model's structure while its weights and context binaries stay on disk.

Protobuf can only parse a whole message. So the file is walked field by field, and each large
tensor is made to look as if it were external data.
"""

from collections.abc import Iterator
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from onnx import AttributeProto, ModelProto, TensorProto

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.reporting.format import KIB, MIB, format_bytes
from htpsim_device.qnn.compiler.reading.weight_digests import CHECKSUM_KEY, new_hash
from htpsim_device.qnn.files.external_data import FileRange, embed, locate
from htpsim_device.qnn.files.formats import HEAD_BYTES, refuse_other_formats
from htpsim_device.qnn.files.onnx_file import (
    external_tensors,
    not_onnx,
    parse,
    require_whole,
    stored_bytes,
)
from htpsim_device.qnn.files.paths import UNREADABLE

_SMALL_BYTES = 4 * KIB  # Shapes and scales are kept, since a graph's sizes follow from them.
_MAX_KEPT_BYTES = 256 * MIB
_MAX_DEPTH = 100  # Protobuf's own limit on nesting.
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_DATA_FIELDS = {
    field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")
} - {TensorProto.EXTERNAL_DATA_FIELD_NUMBER}
_CHUNK_BYTES = MIB


class Outline(NamedTuple):
    """A model without its large tensors."""

    proto: ModelProto
    missing_files: list[str]  # The error for each file of weights that cannot be read.


class _Corrupt(Exception):
    """The walk met bytes that are no protobuf field."""


def read_outline(path: Path, *, checksums: bool = False) -> Outline:
    """Read a model. With `checksums`, each large tensor is read once, and keeps a digest."""
    with path.open("rb") as file:
        refuse_other_formats(file.peek(HEAD_BYTES))
        size_bytes = path.stat().st_size
        try:
            raw = _without_weights(file, size_bytes, ModelProto.DESCRIPTOR, 0, checksums)
        except _Corrupt:
            raise not_onnx(size_bytes, "it does not parse") from None
    proto = parse(raw)
    missing: dict[str, str] = {}
    for tensor in external_tensors(proto):
        location = next((e.value for e in tensor.external_data if e.key == "location"), None)
        if location is None:  # Its data is in this file.
            continue
        if stored_bytes(tensor) <= _SMALL_BYTES:
            embed(tensor, path)
            require_whole(tensor)
        elif location not in missing:
            try:
                data = locate(tensor, path)
                if checksums:
                    tensor.external_data.add(key=CHECKSUM_KEY, value=_checksum_of_range(data))
            except UNREADABLE as error:
                missing[location] = str(error)
    return Outline(proto, list(missing.values()))


def _checksum_of_range(data: FileRange) -> str:
    with data.file.open("rb") as file:
        file.seek(data.offset)
        return _checksum(file, data.size_bytes)


def _checksum(file: BinaryIO, size_bytes: int) -> str:
    """Return a digest of the file's next `size_bytes`."""
    digest = new_hash()
    for start in range(0, size_bytes, _CHUNK_BYTES):
        digest.update(file.read(min(_CHUNK_BYTES, size_bytes - start)))
    return digest.hexdigest()


def _without_weights(file: BinaryIO, end: int, message: Any, depth: int, checksums: bool) -> bytes:
    """Read a protobuf message up to `end`, and return it with its large tensors' data left out.

    `message` is the message's descriptor. The file must be at the message's start.
    """
    if depth > _MAX_DEPTH:
        raise _Corrupt
    kept, marker = BytesIO(), b""
    for number, header, size_bytes in _fields(file, end):
        field = message.fields_by_number.get(number) if size_bytes > _SMALL_BYTES else None
        if field and field.message_type:
            field_end = file.tell() + size_bytes
            body = _without_weights(file, field_end, field.message_type, depth + 1, checksums)
            kept.write(_varint(number << 3 | _DELIMITED) + _varint(len(body)) + body)
        elif field and message is TensorProto.DESCRIPTOR and number in _DATA_FIELDS:
            tensor = TensorProto(data_location=TensorProto.EXTERNAL)
            if checksums:
                tensor.external_data.add(key=CHECKSUM_KEY, value=_checksum(file, size_bytes))
            else:
                file.seek(size_bytes, SEEK_CUR)
            marker = tensor.SerializeToString()
        elif field and message is AttributeProto.DESCRIPTOR and field.name == "s":
            file.seek(size_bytes, SEEK_CUR)  # An embedded context binary. Only its size matters.
            marker = AttributeProto(i=size_bytes).SerializeToString()
        elif kept.tell() + size_bytes > _MAX_KEPT_BYTES:
            raise LimitExceeded(
                f"without its weights, the model is past {format_bytes(_MAX_KEPT_BYTES)}"
            )
        else:
            kept.write(header + file.read(size_bytes))
    return kept.getvalue() + marker


def _fields(file: BinaryIO, end: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield each field's number, the bytes already read of it, and how many more it has."""
    while file.tell() < end:
        number, wire_type = divmod(key := _read_varint(file), 8)
        header, size_bytes = _varint(key), _FIXED_BYTES.get(wire_type, 0)
        if wire_type in (_VARINT, _DELIMITED):
            header += _varint(value := _read_varint(file))
            size_bytes = value if wire_type == _DELIMITED else 0
        elif not size_bytes:
            raise _Corrupt
        if number == 0 or file.tell() + size_bytes > end:
            raise _Corrupt
        yield number, header, size_bytes


def _read_varint(file: BinaryIO) -> int:
    """Read one of protobuf's variable-length integers."""
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise _Corrupt


def _varint(value: int) -> bytes:
    """Encode one of protobuf's variable-length integers."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
