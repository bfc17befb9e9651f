"""Reads static archives: their members, and the index of the symbols that they define."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_BYTES = 60
_SIZE_FIELD = slice(48, 58)


def member_starts(archive: Path, size_bytes: int) -> Iterator[bytes]:
    """Yield the first bytes of each member, up to any damage, which the linker will report."""
    with archive.open("rb") as file:
        for member_bytes in _members(file):
            yield file.read(min(size_bytes, member_bytes))


def defined_symbols(archive: Path) -> set[str]:
    """Return the names in an archive's index. That is its first member, if it has any."""
    with archive.open("rb") as file:
        index = file.read(next(_members(file), 0))
    count = int.from_bytes(index[:4], "big")
    return set(index[4 + 4 * count :].decode().split("\0")[:count])


def _members(file: BinaryIO) -> Iterator[int]:
    """Move to the start of each member in turn, and yield its size."""
    offset = len(MAGIC)
    while (size := os.pread(file.fileno(), _HEADER_BYTES, offset)[_SIZE_FIELD].strip()).isdigit():
        file.seek(offset + _HEADER_BYTES)
        yield int(size)
        offset += _HEADER_BYTES + int(size) + int(size) % 2
