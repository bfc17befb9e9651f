"""Reading a model on the client's side, external data included."""

from pathlib import Path
from typing import TYPE_CHECKING

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.reporting.format import GIB, format_bytes

if TYPE_CHECKING:
    from onnx import TensorProto

_MAX_MODEL_BYTES = 2 * GIB - 1  # Protobuf's limit on one message.
_EXTERNAL_KEY = b"location"
UNREADABLE = (OSError, ValueError, RuntimeError)  # The last is for a loop of links.


def model_name(path: Path) -> str:
    return path.name.encode(errors="replace").decode()[:MAX_NAME_CHARACTERS]


def read_model(path: Path) -> bytes:
    """One self-contained model: the device never opens a file."""
    try:
        _require_loadable(path, path.stat().st_size)
        raw = path.read_bytes()
    except OSError as error:
        raise InvalidRequest(f"cannot read the model {path}: {error.strerror}") from None
    # Every reference to a file holds this word, so most models need not be parsed here at all.
    return _with_external_data(path, raw) if _EXTERNAL_KEY in raw else raw


def _with_external_data(path: Path, raw: bytes) -> bytes:
    from htpsim_device.qnn.compiler.reading.model import external_tensors, parse, stored_bytes

    model = parse(raw)
    external = external_tensors(model)
    _require_loadable(path, len(raw) + sum(map(stored_bytes, external)))
    for tensor in external:
        embed(tensor, path)
    return model.SerializeToString()


def embed(tensor: "TensorProto", model_path: Path) -> None:
    """Move a tensor's external data into it."""
    from onnx.external_data_helper import ExternalDataInfo

    from htpsim_device.qnn.compiler.reading.model import stored_bytes

    try:
        where = ExternalDataInfo(tensor)
        size_bytes = stored_bytes(tensor) if where.length is None else where.length
        file = data_file(model_path, where.location)
        tensor.raw_data = _read_range(file, where.offset or 0, size_bytes)
    except UNREADABLE as error:
        raise InvalidRequest(
            f"cannot read the external data of {tensor.name!r} in {model_path}: {error}"
        ) from None
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def data_file(model_path: Path, location: str) -> Path:
    """A model may name no file outside its folder, or a download could leak the user's files.

    A model that is a link has two folders: in Hugging Face's cache, both files link into another.
    """
    folders = model_path.parent.resolve(), model_path.resolve().parent
    for folder in folders:
        file = (folder / location).resolve()
        if not any(map(file.is_relative_to, folders)):
            raise ValueError(f"{location!r} leads outside the model's folder; copy the file there")
        if file.is_file():
            return file
    raise ValueError(f"there is no file {location!r} beside it")


def _read_range(file: Path, offset: int, size_bytes: int) -> bytes:
    if (file_bytes := file.stat().st_size) < offset + size_bytes:
        raise ValueError(f"{file} is cut off at {file_bytes} bytes of {offset + size_bytes}")
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(size_bytes)


def _require_loadable(path: Path, size_bytes: int) -> None:
    if size_bytes > _MAX_MODEL_BYTES:
        raise LimitExceeded(
            f"{path} holds {format_bytes(size_bytes)}, and a model that is run must be under 2 "
            "GiB. "
            "To see whether a larger one fits, use `htpsim check`, or declare it: "
            "ctx.declare(..., weights_bytes=N)."
        )
