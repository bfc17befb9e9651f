"""Read a model on the client's side, together with its external data."""

from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.reporting.format import GIB, format_bytes
from htpsim_device.qnn.files.formats import HEAD_BYTES, is_bare_binary, refuse_other_formats

_MAX_MODEL_BYTES = 2 * GIB - 1  # Protobuf's limit on one message.
_EXTERNAL_KEY = b"location"


def read_model(path: Path) -> bytes:
    """Return the model with all its weights inside it, since a device never opens a file."""
    try:
        with path.open("rb") as file:
            refuse_other_formats(head := file.peek(HEAD_BYTES), str(path))
            if is_bare_binary(path, head):
                raise InvalidRequest(
                    f"{path} is not ONNX. A bare context binary has no inputs or outputs that "
                    "htpsim can read: load its EPContext model, or use ctx.declare."
                )
            _require_loadable(path, path.stat().st_size)
            raw = file.read()
    except OSError as error:
        raise InvalidRequest(f"cannot read the model {path}: {error.strerror}") from None
    # Every reference to a file holds this word, so most models need not be parsed here at all.
    return _with_external_data(path, raw) if _EXTERNAL_KEY in raw else raw


def _with_external_data(path: Path, raw: bytes) -> bytes:
    # These import onnx, which is slow.
    from htpsim_device.qnn.files.external_data import embed
    from htpsim_device.qnn.files.onnx_file import external_tensors, parse, stored_bytes

    model = parse(raw)
    external = external_tensors(model)
    _require_loadable(path, len(raw) + sum(map(stored_bytes, external)))
    for tensor in external:
        embed(tensor, path)
    return model.SerializeToString()


def _require_loadable(path: Path, size_bytes: int) -> None:
    if size_bytes > _MAX_MODEL_BYTES:
        raise LimitExceeded(
            f"{path} holds {format_bytes(size_bytes)}, and a model that is run must be under "
            "2 GiB. To see whether a larger one fits, use `htpsim check`, or declare it: "
            "ctx.declare(..., weights_bytes=N)."
        )
