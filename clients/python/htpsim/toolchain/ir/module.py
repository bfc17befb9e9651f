"""A module of LLVM IR as lines of text, and the few ways in which the edits read and add to it."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

# A name may be quoted, and then holds any character but a quote.
NAME = r'(?:[-\w$.]+|"[^"]*")'
# What follows the last operand of an atomic load or store.
ORDERING = re.compile(r'( syncscope\("[^"]*"\))? (unordered|monotonic|acquire|seq_cst|release)$')

_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_DEBUG_LOCATION = re.compile(r", !dbg !\d+")
_FUNCTION = re.compile(rf"(declare|define) [^@]*@({NAME})\(")
_CONSTANT_OPERATORS = {"getelementptr", "inttoptr", "ptrtoint", "bitcast", "trunc", "add", "sub"}
_CONSTANT_OPERATORS |= {"xor", "splat"}


class Value(NamedTuple):
    """An operand, such as `i32` and `%5`."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Module:
    """The IR of one source file."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self._counter = itertools.count()
        self._declarations: dict[str, str] = {}

    def text(self) -> str:
        """Return the IR, with a declaration of each function that the edits call."""
        known = {match[2] for match in self._functions()}
        added = (line for name, line in self._declarations.items() if name not in known)
        return "\n".join([*self.lines, *added, ""])

    def new_name(self) -> str:
        """Return a name for a value that the edits add."""
        return f"%htpsim.{next(self._counter)}"

    def call(self, result: Value | None, function: str, arguments: list[Value], at: str) -> str:
        """Return a call that has the source line of the instruction `at`.

        The optimizer may not merge it with another, since a finding's line is that of the call.
        """
        returns = result.type if result else "void"
        types = ", ".join(each.type for each in arguments)
        self._declarations[function] = f"declare {returns} @{function}({types})"
        call = f"call {returns} @{function}({', '.join(map(str, arguments))}) nounwind nomerge"
        return f"  {f'{result.name} = ' if result else ''}{call}{debug_location(at)}"

    def edit(self, replacement: Callable[[str], list[str] | None]) -> None:
        """Replace each line for which the function gives others."""
        edited: list[str] = []
        for line in self.lines:
            new = replacement(line)
            edited += [line] if new is None else new
        self.lines = edited

    def undefined_functions(self) -> set[str]:
        """Return the names of the functions that the module declares and does not define."""
        return {match[2] for match in self._functions() if match[1] == "declare"}

    def redirect(self, new_names: Mapping[str, str]) -> None:
        """Make each use of these undefined functions a use of another."""
        if not new_names:
            return
        known = {match[2] for match in self._functions()}
        use = re.compile(rf'"[^"]*"|@({"|".join(map(re.escape, new_names))})(?![-\w$.])')

        def redirected(line: str) -> list[str] | None:
            if "@" not in line:
                return None
            if (function := _FUNCTION.match(line)) and (name := new_names.get(function[2])):
                if name in known:
                    return []  # A function may be declared only once.
                known.add(name)
            return [use.sub(lambda old: f"@{new_names[old[1]]}" if old[1] else old[0], line)]

        self.edit(redirected)

    def source_line(self, instruction: str) -> str:
        """Return the file and line of an instruction, as in `scale.c:12`. It is slow."""
        nodes = dict(re.findall(r"^!(\d+) = (.*)", "\n".join(self.lines), re.MULTILINE))

        def field(node: str, name: str) -> str:
            found = re.search(rf'\b{name}: !?("[^"]*"|\d+)', nodes.get(node, ""))
            return found[1] if found else ""

        location = "".join(re.findall(r"!dbg !(\d+)", instruction))
        if not (file := field(field(location, "scope"), "file")):
            return self.source_file()
        path = Path(*(unescaped(field(file, part)[1:-1]) for part in ("directory", "filename")))
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"{shown}:{field(location, 'line')}"

    def source_file(self) -> str:
        """Return the name of the file that was compiled."""
        line = next(each for each in self.lines if each.startswith("source_filename"))
        return unescaped(line.split('"')[1])

    def _functions(self) -> Iterator[re.Match[str]]:
        return filter(None, map(_FUNCTION.match, self.lines))


def debug_location(instruction: str) -> str:
    """Return the ending that gives another instruction the source line of this one."""
    return "".join(_DEBUG_LOCATION.findall(instruction))


def fields(text: str) -> list[str]:
    """Split at the commas that are outside all brackets, up to a bracket that closes the list."""
    found, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if depth < 0:
            text = text[: mark.start()]
            break
        if depth == 0 and mark[0] == ",":
            found.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*found, last] if (last := text[start:].strip()) else found


def argument(text: str) -> Value:
    """Read one argument of a call, and leave out its attributes."""
    type_, *rest = words(text)
    # The value is the last word, unless it is an expression such as `getelementptr inbounds (...)`.
    start = next((index for index, word in enumerate(rest) if word in _CONSTANT_OPERATORS), -1)
    return Value(type_, " ".join(rest[start:]))


def words(text: str) -> list[str]:
    """Split at the spaces that are outside all brackets and quotes."""
    found, depth = [""], 0
    for token in re.findall(r'"[^"]*"|\w+|.', text):
        depth += (token in "([{<") - (token in ")]}>")
        if depth == 0 and token == " ":
            found.append("")
        else:
            found[-1] += token
    return found


def unescaped(text: str) -> str:
    """Return the text that a string of the IR stands for."""
    escape = re.compile(rb"\\(\\|[0-9A-F]{2})")
    data = escape.sub(
        lambda code: b"\\" if code[1] == b"\\" else bytes([int(code[1], 16)]), text.encode()
    )
    return data.decode(errors="replace")
