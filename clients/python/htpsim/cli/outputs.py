"""The files that a subcommand writes."""

import os
import stat
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest


def require_apart(**files: Path | None) -> None:
    """Refuse two names for one file, since writing one would destroy the other."""
    roles: dict[object, str] = {}
    for role, path in files.items():
        if path and (first := roles.setdefault(_identity(path), role)) != role:
            raise InvalidRequest(f"the {first} and the {role} each need a file; both are {path}")


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    # /dev/null or a terminal can take both.
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()
