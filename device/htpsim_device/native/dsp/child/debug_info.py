"""Reads a skel's DWARF. Only the source files that an address leads to are parsed."""

import io
import posixpath
import re
import struct
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

_SCOPES = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_SYMBOL = struct.Struct("<IIIB3x")
_FUNCTION_SYMBOL = 2
_MANGLED_PART = re.compile(r"_Z[NKL]*(\d+)")  # C++ writes each name after its length.
_FURTHER_PART = re.compile(r"L?\d")
_FRAME_PROLOGUE = b"\x55\x89\xe5"  # push %ebp; mov %esp, %ebp
# A vzeroupper, a ret or a jmp, after `pop %ebp` and perhaps a vzeroupper.
_AFTER_EPILOGUE = re.compile(rb"((?<=\x5d)|(?<=\x5d\xc5\xf8\x77))(\xc5\xf8\x77|[\xc2\xc3\xe9\xeb])")


class SourceFrame(NamedTuple):
    """A function, which may be inlined, and a line in it. Line 0 is code of no one line."""

    function: str
    file: str
    line: int


class _Ranges:
    """Looks up what is at an address, among ranges that do not overlap."""

    def __init__(self, entries: Iterator[tuple[int, int, Any]]) -> None:
        # The linker puts the code that it has dropped at address 0.
        self._entries = sorted((e for e in entries if 0 < e[0] < e[1]), key=lambda entry: entry[0])

    def at(self, address: int) -> Any:
        after = bisect_right(self._entries, address, key=lambda entry: entry[0])
        return (
            self._entries[after - 1][2] if after and address < self._entries[after - 1][1] else None
        )


class DebugInfo:
    """Answers questions about one program's addresses, from any thread."""

    def __init__(self, program: bytes, is_wanted: Callable[[str], bool]) -> None:
        """Read `program`, but ignore the code of each source file that is not wanted."""
        self._is_wanted = is_wanted
        self._program = program
        self._elf: Any = ELFFile(io.BytesIO(program))
        self.is_stripped = not self._elf.has_section(".debug_line")
        self._lock = threading.Lock()  # The parser reads from streams, which have a position.

    def frames_at(self, address: int) -> list[SourceFrame]:
        """Return the functions that the code at an address is in, innermost first."""
        with self._lock:
            unit: _Unit | None = self._units.at(address)
            return unit.frames_at(address, self._function_name(address)) if unit else []

    def has_frame(self, address: int) -> bool:
        """Tell whether the frame pointer is that of an address's function when the code is there.

        It is still the caller's in the prologue, and again after the epilogue.
        """
        with self._lock:
            start, _ = self._functions.at(address) or (0, 0)
            offset = next(self._elf.address_offsets(start), None) if start else None
        return (
            offset is not None
            and self._program.startswith(_FRAME_PROLOGUE, offset)
            and address - start >= len(_FRAME_PROLOGUE)
            and not _AFTER_EPILOGUE.match(self._program, offset + address - start)
        )

    def _function_name(self, address: int) -> str:
        """Return the name of a function's symbol, without what the compiler has added to it."""
        _, name_offset = self._functions.at(address) or (0, 0)
        name = str(self._symbol_table.stringtable.get_string(name_offset) if name_offset else "??")
        while part := _MANGLED_PART.match(name):
            length, rest = int(part[1]), name[part.end() :]
            name = f"_Z{rest[length:]}" if _FURTHER_PART.match(rest, length) else rest[:length]
        return name.partition(".")[0]

    @cached_property
    def _units(self) -> _Ranges:
        units = map(_Unit, self._elf.get_dwarf_info(relocate_dwarf_sections=False).iter_CUs())
        wanted = (unit for unit in units if self._is_wanted(unit.source))
        return _Ranges((*span, unit) for unit in wanted for span in unit.ranges_of(unit.top))

    @cached_property
    def _symbol_table(self) -> Any:
        return self._elf.get_section_by_name(".symtab")

    @cached_property
    def _functions(self) -> _Ranges:
        """Each function's start and the offset of its name. The library would take a second."""
        symbols = _SYMBOL.iter_unpack(self._symbol_table.data() if self._symbol_table else b"")
        return _Ranges(
            (start, start + size, (start, name))
            for name, start, size, info in symbols
            if info % 16 == _FUNCTION_SYMBOL
        )


class _Unit:
    """The debug information of one source file."""

    def __init__(self, unit: Any) -> None:
        self._unit = unit
        self.top = unit.get_top_DIE()
        self.source = self._resolved(_value(self.top, "DW_AT_name", b""))

    def frames_at(self, address: int, function: str) -> list[SourceFrame]:
        """Return the frames at an address of `function`, which has no entry if it inlines none."""
        file, line = self._lines.at(address) or (0, 0)
        frames = []
        for scope in reversed(list(self._scopes_around(self._functions.at(address), address))):
            frames.append(SourceFrame(_name(scope), self._path(file), line))
            file, line = _value(scope, "DW_AT_call_file", 0), _value(scope, "DW_AT_call_line", 0)
        return frames or [SourceFrame(function, self._path(file), line)]

    def ranges_of(self, entry: Any) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each piece of an entry's code."""
        if high := entry.attributes.get("DW_AT_high_pc"):
            low = _value(entry, "DW_AT_low_pc", 0)
            yield low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value
        elif ranges := entry.attributes.get("DW_AT_ranges"):
            base = _value(self.top, "DW_AT_low_pc", 0)
            lists = self._unit.dwarfinfo.range_lists()
            for each in lists.get_range_list_at_offset(ranges.value, self._unit):
                if hasattr(each, "base_address"):
                    base = each.base_address
                else:
                    shift = 0 if each.is_absolute else base
                    yield shift + each.begin_offset, shift + each.end_offset

    def _scopes_around(self, entry: Any, address: int) -> Iterator[Any]:
        """Yield a function, and then each inlined call in it that holds the address."""
        while entry is not None:
            if entry.tag in _SCOPES:
                yield entry
            holding = (
                child
                for child in entry.iter_children()
                if any(start <= address < end for start, end in self.ranges_of(child))
            )
            entry = next(holding, None)

    @cached_property
    def _functions(self) -> _Ranges:
        functions = (each for each in self._unit.iter_DIEs() if each.tag == "DW_TAG_subprogram")
        return _Ranges((*span, each) for each in functions for span in self.ranges_of(each))

    @cached_property
    def _line_program(self) -> Any:
        return self._unit.dwarfinfo.line_program_for_CU(self._unit)

    @cached_property
    def _lines(self) -> _Ranges:
        rows = (each.state for each in self._line_program.get_entries() if each.state)
        return _Ranges(
            (row.address, following.address, (row.file, row.line))
            for row, following in pairwise(rows)
            if not row.end_sequence
        )

    def _path(self, number: int) -> str:
        """Return the path of a file of the line table. Before DWARF 5, those count from 1."""
        header = self._line_program.header
        first = 0 if header.version >= 5 else 1
        file = header.file_entry[max(0, number - first)]
        folder = (
            header.include_directory[file.dir_index - first] if file.dir_index >= first else b""
        )
        return self._resolved(folder, file.name)

    def _resolved(self, *parts: bytes) -> str:
        path = posixpath.join(_value(self.top, "DW_AT_comp_dir", b""), *parts)
        return posixpath.normpath(path.decode(errors="replace"))


def _value(entry: Any, attribute: str, default: Any) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else default


def _name(scope: Any) -> str:
    """Return a function's name, which an inlined copy or a method leaves to its declaration."""
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in scope.attributes and "DW_AT_name" not in scope.attributes:
            return _name(scope.get_DIE_from_attribute(link))
    return str(_value(scope, "DW_AT_name", b"??").decode(errors="replace"))
