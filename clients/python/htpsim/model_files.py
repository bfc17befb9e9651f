"""Reading a model on the client's side, external data included."""

from pathlib import Path
from typing import TYPE_CHECKING

from htpsim_device.core.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.wording import GIB, exact

if TYPE_CHECKING:
    from onnx import TensorProto

_MAX_MODEL_BYTES = 2 * GIB - 1  # Protobuf's limit on one message.
_EXTERNAL_KEY = b"location"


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
    from htpsim_device.qnn.compiler.model import external_tensors, parse, stored_bytes

    model = parse(raw)
    external = external_tensors(model)
    _require_loadable(path, len(raw) + sum(map(stored_bytes, external)))
    for tensor in external:
        embed(tensor, path)
    return model.SerializeToString()


def embed(tensor: "TensorProto", model_path: Path) -> None:
    """Move a tensor's external data into it."""
    from onnx import checker, external_data_helper

    try:
        external_data_helper.load_external_data_for_tensor(tensor, str(model_path.parent))
    except (OSError, ValueError, checker.ValidationError) as error:
        raise InvalidRequest(f"cannot read the external data of {model_path}: {error}") from None
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def _require_loadable(path: Path, size_bytes: int) -> None:
    if size_bytes > _MAX_MODEL_BYTES:
        raise LimitExceeded(
            f"{path} holds {exact(size_bytes)}, and a model that is run must be under 2 GiB. "
            "To see whether a larger one fits, use `htpsim check`, or declare it: "
            "ctx.declare(..., weights_bytes=N)."
        )
