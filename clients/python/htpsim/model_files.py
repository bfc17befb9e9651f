"""Reading a model on the client's side, external data included."""

from pathlib import Path

from htpsim_device.core.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.wording import GIB, exact

_MAX_MODEL_BYTES = 2 * GIB - 1  # Protobuf's limit on one message.
_EXTERNAL_KEY = b"location"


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
    from onnx import TensorProto, checker, external_data_helper

    from htpsim_device.qnn.compiler.model import external_tensors, parse
    from htpsim_device.qnn.compiler.shapes import weight_bytes

    model = parse(raw)
    external = external_tensors(model)
    _require_loadable(path, len(raw) + sum(map(weight_bytes, external)))
    for tensor in external:
        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
        except (OSError, ValueError, checker.ValidationError) as error:
            raise InvalidRequest(f"cannot read the external data of {path}: {error}") from None
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]
    return model.SerializeToString()


def _require_loadable(path: Path, size_bytes: int) -> None:
    if size_bytes > _MAX_MODEL_BYTES:
        raise LimitExceeded(
            f"{path} holds {exact(size_bytes)}, and a model that is run must be under 2 GiB. "
            "To see whether a larger one fits, declare it: ctx.declare(..., weights_bytes=N)."
        )
