"""Read the tensors that an ONNX model keeps in other files."""

from pathlib import Path
from typing import NamedTuple

from onnx import TensorProto
from onnx.external_data_helper import ExternalDataInfo

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.qnn.files.onnx_file import stored_bytes
from htpsim_device.qnn.files.paths import UNREADABLE, file_beside


class FileRange(NamedTuple):
    file: Path
    offset: int
    size_bytes: int


def locate(tensor: TensorProto, model_path: Path) -> FileRange:
    """Return where a tensor's external data is. Raises one of `UNREADABLE` if it is not there."""
    where = ExternalDataInfo(tensor)
    size_bytes = stored_bytes(tensor) if where.length is None else where.length
    file, offset = file_beside(model_path, where.location), where.offset or 0
    if (file_bytes := file.stat().st_size) < offset + size_bytes:
        raise ValueError(f"{file} is cut off at {file_bytes} bytes of {offset + size_bytes}")
    return FileRange(file, offset, size_bytes)


def embed(tensor: TensorProto, model_path: Path) -> None:
    """Read a tensor's external data into the tensor itself."""
    try:
        file, offset, size_bytes = locate(tensor, model_path)
        with file.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(size_bytes)
    except UNREADABLE as error:
        raise InvalidRequest(
            f"cannot read the external data of {tensor.name!r} in {model_path}: {error}"
        ) from None
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
