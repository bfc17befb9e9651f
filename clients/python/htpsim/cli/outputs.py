"""The files that a subcommand writes."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest


def require_apart(**files: Path | None) -> None:
    """Refuse two paths that lead to one file. Each keyword is what the error calls its file."""
    roles: dict[object, str] = {}
    for role, path in files.items():
        if path and (first := roles.setdefault(_identity(path), role)) != role:
            raise InvalidRequest(f"the {first} and the {role} each need a file; both are {path}")


def write(path: Path, text: str) -> None:
    """Write a text file, or raise `InvalidRequest` with the reason that it cannot be written."""
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None


def write_all(texts: Mapping[Path, str]) -> None:
    """Write each file that can be written, and then raise one error for those that cannot."""
    causes = []
    for path, text in texts.items():
        try:
            write(path, text)
        except InvalidRequest as error:
            causes.append(error.detail)
    if causes:
        raise InvalidRequest("; ".join(causes))


def _identity(path: Path) -> object:
    """Return a value that is equal for two paths if writing one would overwrite the other."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    # Two outputs may share /dev/null or a terminal, so those never compare equal.
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()
