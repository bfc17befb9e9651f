"""Find the files that a model names, such as its external data and context binaries."""

import hashlib
import re
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.qnn.files.formats import HEAD_BYTES, refuse_other_formats
from htpsim_device.qnn.graphs.calls import BinaryFile

UNREADABLE = (OSError, ValueError, RuntimeError)  # pathlib raises the last for a loop of links.
_BLOBS = "blobs"


def model_name(path: Path) -> str:
    """Return the name that findings use for the model at `path`."""
    return path.name.encode(errors="replace").decode()[:MAX_NAME_CHARACTERS]


def file_beside(model_path: Path, location: str) -> Path:
    """Return the real path of the file that a model names as `location`.

    A model may name no file outside its own folder, or a download could leak the user's files.
    If the model is a link, the folder of each link on the way to it counts as its own.
    """
    folders = _folders_of(model_path)
    for folder in folders:
        file = (folder / location).resolve()
        if not any(map(file.is_relative_to, folders)) and not _in_shared_blobs(file, folders):
            raise ValueError(f"{location!r} leads outside the model's folder; copy the file there")
        if file.is_file():
            with file.open("rb") as stream:
                refuse_other_formats(stream.read(HEAD_BYTES), repr(location))
            return file
    raise FileNotFoundError(f"there is no file {location!r} beside it")


def measure_binary(model_path: Path, location: str) -> BinaryFile:
    """Return the size and identity of a context binary that an EPContext model names."""
    try:
        return measure_file(file_beside(model_path, location))
    except UNREADABLE as error:
        raise InvalidRequest(
            f"cannot read the context binary {location!r} of {model_path}: {error}"
        ) from None


def measure_file(file: Path) -> BinaryFile:
    """Return a file's size, and an id that is the same for every path that leads to it."""
    digest = hashlib.blake2b(bytes(file.resolve()), digest_size=8)
    return BinaryFile(size_bytes=file.stat().st_size, id=digest.hexdigest())


def _folders_of(path: Path) -> list[Path]:
    """Return the folder of `path` and, if it is a link, that of each link's target in turn."""
    path.resolve(strict=True)  # This raises for a loop, which the walk below would never leave.
    folders = [path.parent.resolve()]
    while path.is_symlink():
        path = folders[-1] / path.readlink()
        folders.append(path.parent.resolve())
    return folders


def _in_shared_blobs(file: Path, model_folders: list[Path]) -> bool:
    """Tell whether `file` is in the store of the Hugging Face cache that holds the model.

    There, a snapshot's file links to CACHE/REPOSITORY/blobs/NAME. For a large file, that is
    another link, to CACHE/blobs/XX/NAME, where XX is two hexadecimal digits.
    """
    stores = [folder.parent.parent / _BLOBS for folder in model_folders if folder.name == _BLOBS]
    stores += [folder.parent for folder in model_folders if folder.parent.name == _BLOBS]
    return file.parent.parent in stores and bool(re.fullmatch("[0-9a-f]{2}", file.parent.name))
