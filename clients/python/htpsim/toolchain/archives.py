"""Reads static archives: their members, and the index of the symbols that they define."""

from collections.abc import Iterator
from pathlib import Path

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_BYTES = 60
_SIZE_FIELD = slice(48, 58)


def members(archive: Path) -> Iterator[bytes]:
    """Yield each member's contents, up to any damage, which the linker will report."""
    with archive.open("rb") as file:
        file.seek(len(MAGIC))
        while (size := file.read(_HEADER_BYTES)[_SIZE_FIELD].strip()).isdigit():
            yield file.read(int(size))
            file.read(int(size) % 2)  # Each header is at an even offset.


def defined_symbols(archive: Path) -> set[str]:
    """Return the names in an archive's index. That is its first member, if it has any."""
    index = next(members(archive), b"")
    count = int.from_bytes(index[:4], "big")
    return set(index[4 + 4 * count :].decode().split("\0")[:count])
