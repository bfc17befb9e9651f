"""Recognize a file's format by its first bytes, since its name may say anything."""

from enum import Enum
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest

HEAD_BYTES = 64
BINARY_SUFFIX = ".bin"
ONNX_START = b"\x08"  # The tag of `ir_version`, which exporters write first.
_LFS_POINTER = b"version https://git-lfs"


class FileFormat(Enum):
    """A format other than ONNX, which has no signature. The value says what to do about it."""

    LFS_POINTER = "a Git LFS pointer, not the file itself; run `git lfs pull`"
    ORT = (
        "in ONNX Runtime's .ort format, which htpsim does not read; "
        "use the .onnx model that it was converted from"
    )
    TFLITE = (
        "a TFLite (LiteRT) model, which htpsim does not read; "
        "export the network to ONNX, or convert it with tf2onnx"
    )
    PTE = "an ExecuTorch program (.pte), which `htpsim check` reads but a device does not load"


# FlatBuffers keeps a file's identifier in bytes 4 to 7.
_IDENTIFIERS = {b"ORTM": FileFormat.ORT, b"TFL3": FileFormat.TFLITE, b"ET12": FileFormat.PTE}


def format_of(head: bytes | memoryview) -> FileFormat | None:
    """Return the format of a file that starts with `head`, or None if it has no known signature."""
    head = bytes(head[:HEAD_BYTES])
    return FileFormat.LFS_POINTER if head.startswith(_LFS_POINTER) else _IDENTIFIERS.get(head[4:8])


def is_bare_binary(path: Path, head: bytes) -> bool:
    """Tell whether a file is a QNN context binary. That format is closed, so its name decides."""
    return path.suffix.lower() == BINARY_SUFFIX and not format_of(head) and head[:1] != ONNX_START


def refuse_other_formats(head: bytes | memoryview, subject: str = "this") -> None:
    """Refuse a file of a known format other than ONNX, and say what to do about it."""
    if known := format_of(head):
        raise InvalidRequest(f"{subject} is {known.value}")
