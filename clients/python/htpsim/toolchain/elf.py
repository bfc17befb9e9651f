"""Reads the sections and symbols of a 32-bit ELF object, and renames symbols in it."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MAGIC = b"\x7fELF"
MACHINE_X86 = 3
MACHINE_HEXAGON = 164

_SECTION = struct.Struct("<10I")
_SYMBOL = struct.Struct("<IIIBBH")
_SECTION_PLACE = 16  # Where a section's header has its offset, and then its size.
_SYMBOL_TABLE = 2
_RELOCATABLE = 1
_LOCAL = 0
_UNDEFINED = 0


class Section(NamedTuple):
    """A section's header."""

    name_offset: int
    kind: int
    flags: int
    address: int
    offset: int
    size_bytes: int
    link: int
    info: int
    align_bytes: int
    entry_bytes: int


class Symbol(NamedTuple):
    """A symbol that other objects can see."""

    name: str
    is_defined: bool
    entry_offset: int


def machine_of(header: bytes) -> int:
    """Return the processor that an ELF file of any width is for, given its first 20 bytes."""
    return int.from_bytes(header[18:20], "little")


def is_object(header: bytes) -> bool:
    """Return whether an ELF file is yet to be linked, given its first 20 bytes."""
    return int.from_bytes(header[16:18], "little") == _RELOCATABLE


class ElfObject:
    """An object that the linker has just written, and so is well formed."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        (self._headers_offset,) = struct.unpack_from("<I", data, 32)
        count, names_index = struct.unpack_from("<HH", data, 48)
        # A count or an index that is too large for the file's header is in the first section's.
        first = self._section_at(0)
        self._sections = [self._section_at(index) for index in range(count or first.size_bytes)]
        self._names = self._sections[first.link or names_index]
        self._symbols = next(each for each in self._sections if each.kind == _SYMBOL_TABLE)

    def section(self, name: str) -> bytes:
        """Return the contents of the sections with this name, joined."""
        return b"".join(
            self._contents(each)
            for each in self._sections
            if self._text(self._names, each.name_offset) == name
        )

    def symbols(self) -> Iterator[Symbol]:
        """Yield the global and weak symbols."""
        names = self._sections[self._symbols.link]
        for index, entry in enumerate(_SYMBOL.iter_unpack(self._contents(self._symbols))):
            name_offset, _, _, info, _, section_index = entry
            if info >> 4 != _LOCAL:
                offset = self._symbols.offset + index * _SYMBOL.size
                yield Symbol(self._text(names, name_offset), section_index != _UNDEFINED, offset)

    def renamed(self, new_names: Mapping[str, str]) -> bytes:
        """Return the object with some symbols renamed, in a longer copy of its table of names."""
        data = bytearray(self._data)
        names = bytearray(self._contents(self._sections[self._symbols.link]))
        for symbol in self.symbols():
            if symbol.name in new_names:
                struct.pack_into("<I", data, symbol.entry_offset, len(names))
                names += new_names[symbol.name].encode() + b"\0"
        header_offset = self._headers_offset + self._symbols.link * _SECTION.size
        struct.pack_into("<II", data, header_offset + _SECTION_PLACE, len(data), len(names))
        return bytes(data + names)

    def _section_at(self, index: int) -> Section:
        offset = self._headers_offset + index * _SECTION.size
        return Section(*_SECTION.unpack_from(self._data, offset))

    def _contents(self, section: Section) -> bytes:
        return self._data[section.offset : section.offset + section.size_bytes]

    def _text(self, table: Section, offset: int) -> str:
        start = table.offset + offset
        return self._data[start : self._data.index(0, start)].decode(errors="replace")
