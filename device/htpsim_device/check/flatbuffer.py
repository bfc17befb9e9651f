"""Read FlatBuffers tables by field number, with every offset checked against the buffer."""

import struct
from mmap import mmap

_OFFSET = "I"


class OutOfRange(Exception):
    """An offset or a length leads outside the buffer."""


class Table:
    """One table. A field that is absent reads as 0, as empty, or as a table with no fields."""

    def __init__(self, buffer: bytes | mmap, position: int | None) -> None:
        self._buffer = buffer
        self._position = position

    @classmethod
    def root(cls, buffer: bytes | mmap) -> "Table":
        return cls(buffer, cls(buffer, None)._follow(0))

    def number(self, field: int, code: str) -> int:
        """Return a scalar. `code` is its type, as a `struct` format character."""
        position = self._locate(field)
        return 0 if position is None else self._read(code, position)[0]

    def table(self, field: int) -> "Table":
        position = self._locate(field)
        return Table(self._buffer, None if position is None else self._follow(position))

    def tables(self, field: int) -> list["Table"]:
        start, count = self._vector(field, _OFFSET)
        return [Table(self._buffer, self._follow(start + 4 * index)) for index in range(count)]

    def numbers(self, field: int, code: str) -> tuple[int, ...]:
        start, count = self._vector(field, code)
        return self._read(f"{count}{code}", start)

    def size_bytes(self, field: int) -> int:
        """Return the length of a vector of bytes, without reading it."""
        return self._vector(field, "B")[1]

    def data(self, field: int) -> bytes:
        start, count = self._vector(field, "B")
        return self._buffer[start : start + count]

    def text(self, field: int) -> str:
        return self.data(field).decode(errors="replace")

    def _locate(self, field: int) -> int | None:
        """Return where a field is, according to the table's list of offsets (its vtable)."""
        if self._position is None:
            return None
        vtable = self._position - self._read("i", self._position)[0]
        entry = 4 + 2 * field
        offset = self._read("H", vtable + entry)[0] if entry < self._read("H", vtable)[0] else 0
        return self._position + offset if offset else None

    def _vector(self, field: int, code: str) -> tuple[int, int]:
        """Return where a vector's elements start, and how many it has."""
        if (position := self._locate(field)) is None:
            return 0, 0
        header = self._follow(position)
        (count,) = self._read(_OFFSET, header)
        if header + 4 + count * struct.calcsize(f"<{code}") > len(self._buffer):
            raise OutOfRange
        return header + 4, count

    def _follow(self, position: int) -> int:
        """Return the position that the offset stored at `position` points to."""
        return position + self._read(_OFFSET, position)[0]

    def _read(self, codes: str, position: int) -> tuple[int, ...]:
        if not 0 <= position <= len(self._buffer) - struct.calcsize(f"<{codes}"):
            raise OutOfRange
        return struct.unpack_from(f"<{codes}", self._buffer, position)
