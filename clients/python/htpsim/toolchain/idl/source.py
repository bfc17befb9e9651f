"""Reads an IDL file: runs the C preprocessor, parses the result, and knows each line's origin."""

import os
import re
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from htpsim.toolchain import zig
from htpsim.toolchain.errors import BuildError
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import format_size, plural

Node = Tree[Token]

MAX_SOURCE_BYTES = 2**20
MAX_TREE_DEPTH = 200
_STANDARD_FOLDER = Path(__file__).with_name("include")
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*')
_UNSUPPORTED = {"async", "attribute", "ext_params", "native", "union"}
_TERMINAL_WORDS = {
    "$END": "the end of the file",
    "NAME": "a name",
    "INTEGER": "a number",
    "TEXT": "a string",
    **dict.fromkeys(("SIGN", "FACTOR", "LEFT"), "an operator"),
}


class IdlError(InvalidRequest):
    """A mistake in an IDL file, worded as a compiler's error: `FILE:LINE: error: CAUSE`."""


class Origin(NamedTuple):
    """The file and the line that a line of the preprocessor's output came from."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Source:
    """The syntax tree of an IDL file, with all that it includes."""

    def __init__(self, path: Path, include_folders: Iterable[Path], macros: Iterable[str]) -> None:
        text, self._origins = _without_line_markers(_preprocess(path, include_folders, macros))
        self._main_file = self._origins[0].file
        try:
            self.tree = _parser().parse(text)
        except UnexpectedCharacters as error:
            raise self._error_at(error.line, f"unexpected character {error.char!r}") from None
        except UnexpectedToken as error:
            raise self._syntax_error(error, text) from None
        if not self.tree.children:
            raise IdlError(f"{self._main_file}:1: error: the file declares nothing")
        self._limit_depth()

    def origin(self, where: Node | Token) -> Origin:
        """Return the file and the line at which a node or a token starts."""
        return self._origins[(where.line if isinstance(where, Token) else where.meta.line) or 1]

    def is_included(self, node: Node) -> bool:
        return self.origin(node).file != self._main_file

    def error(self, where: Node | Token, cause: str) -> IdlError:
        return IdlError(f"{self.origin(where)}: error: {cause}")

    def _error_at(self, line: int, cause: str) -> IdlError:
        return IdlError(f"{self._origins[line]}: error: {cause}")

    def _syntax_error(self, error: UnexpectedToken, text: str) -> IdlError:
        token = error.token
        before = text[: token.end_pos if token.type == "$END" else token.start_pos].rstrip()
        statement = [*re.split("[;{}]", before)[-1].split(), str(token)]
        if unsupported := _UNSUPPORTED.intersection(statement):
            return self.error(token, f"{min(unsupported)!r} is not supported")
        found = _terminal_words(token.type) if token.type == "$END" else repr(str(token))
        accepted = error.accepts or error.expected
        if "SEMICOLON" in accepted:  # The mistake is at the end of what came before.
            return self._error_at(before.count("\n") + 1, f"expected ';' before {found}")
        if "INROUT" in accepted:
            return self.error(token, f"expected 'in', 'rout' or 'inrout' before {found}")
        words = sorted(set(map(_terminal_words, accepted)))
        if len(words) > 3:
            return self.error(token, f"did not expect {found} here")
        return self.error(token, f"expected {' or '.join(words)} before {found}")

    def _limit_depth(self) -> None:
        """Refuse a tree that is too deep for the recursive code that reads it."""
        level = [self.tree]
        for _ in range(MAX_TREE_DEPTH):
            level = [child for node in level for child in node.children if isinstance(child, Tree)]
        if level:
            raise self.error(level[0], f"this nests deeper than {plural(MAX_TREE_DEPTH, 'level')}")


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def _terminal_words(name: str) -> str:
    return _TERMINAL_WORDS.get(name) or repr(_parser().get_terminal(name).pattern.value)


def _preprocess(path: Path, include_folders: Iterable[Path], macros: Iterable[str]) -> str:
    if not path.is_file():
        raise InvalidRequest(f"cannot read {path}: there is no such file")
    try:
        compiler = str(zig.home() / "zig")
    except BuildError as error:
        raise InvalidRequest(f"IDL needs a C preprocessor, and {error}") from None
    command = [compiler, "clang", "-E", "-x", "c", "-undef", "-nostdinc", "-w"]
    command += ["-fno-caret-diagnostics", "-fno-show-column", "-fno-color-diagnostics"]
    command += [f"-I{folder}" for folder in (*include_folders, _STANDARD_FOLDER)]
    command += [f"-D{macro}" for macro in macros]
    result = subprocess.run([*command, "--", path], capture_output=True, check=False)
    if result.returncode:
        raise IdlError(os.fsdecode(result.stderr).strip())
    if len(result.stdout) > MAX_SOURCE_BYTES:
        limit = format_size(MAX_SOURCE_BYTES)
        raise InvalidRequest(f"{path} is larger than {limit} with its includes, less comments")
    return result.stdout.decode(errors="replace")


def _without_line_markers(text: str) -> tuple[str, list[Origin]]:
    """Blank the preprocessor's own lines, and list each line's origin by its number.

    Lines count from 1, so the list's first entry is free to hold the main file.
    """
    lines: list[str] = []
    origins: list[Origin] = []
    file, number = "", 0
    for line in text.split("\n"):
        if marker := _LINE_MARKER.fullmatch(line):
            file, number = _unescaped(marker[2]), int(marker[1]) - 1
        origins.append(Origin(file, number))
        lines.append("" if line.startswith("#") else line)
        number += 1
    return "\n".join(lines), [origins[0], *origins]


def _unescaped(file: str) -> str:
    """Undo the C escapes in a line marker's file name."""
    return os.fsdecode(file.encode().decode("unicode_escape").encode("latin-1"))
