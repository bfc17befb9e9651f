"""Turns inline assembly into calls, one for each instruction, and refuses what it does not know."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from htpsim.toolchain.errors import SourceError
from htpsim.toolchain.ir.instructions import INSTRUCTIONS
from htpsim.toolchain.ir.locked_loops import AtomicAddition, atomic_addition
from htpsim.toolchain.ir.module import (
    NAME,
    Module,
    Value,
    argument,
    debug_location,
    fields,
    unescaped,
)
from htpsim.toolchain.target import Target

_STATEMENT = re.compile(
    rf"  (?:(?P<result>%{NAME}) = )?(?P<call>call|callbr) (?P<type>[^\"]*?) asm [a-z ]*"
    r'"(?P<text>[^"]*)", "(?P<constraints>[^"]*)"\('
)
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
# The front end writes a packet's braces as `$(` and `$)`.
_SEPARATOR = re.compile(r"[\n;{}]|\$[()]")
_PLACEHOLDER = re.compile(r"(R[dst]{1,2}\b|#u|Vd)")
_MOST_ERRORS = 20  # As many as clang shows.
_BARRIER = '  call void asm sideeffect "", "~{memory}"()'
# Outside a function, assembly may only lay out bytes, which x86's assembler does the same way.
_DATA_DIRECTIVE = re.compile(
    r"""([\w.$]+:\s*)?(\.((push|pop)?section|previous|data|ascii|asciz|string|byte|short|long|quad
    |incbin|zero|space|globa?l|weak|hidden|type|size|balign|p2align|set|equ)\b.*)?""",
    re.VERBOSE,
)


class _Form(NamedTuple):
    """One row of the table of instructions, ready for matching."""

    pattern: re.Pattern[str]
    registers: list[str]  # Such as `Rd` and `Rs`, one for each group of the pattern.
    function: str | None


def replace_assembly(module: Module, target: Target) -> None:
    """Replace each statement of assembly, or raise `SourceError` for all that cannot be."""
    problems: list[tuple[str, str]] = []

    def replacement(line: str) -> list[str] | None:
        try:
            if line.startswith("module asm "):
                _check_directive(unescaped(line.split('"')[1]).strip())
            elif " asm " in line and (statement := _STATEMENT.match(line)):
                return _Statement(module, statement, target).lines()
        except _NotModelled as problem:
            problems.append((line, str(problem)))
        return None

    module.edit(replacement)
    if problems:
        raise SourceError((_place(module, line), text) for line, text in problems[:_MOST_ERRORS])


def _place(module: Module, line: str) -> str:
    """Return the file and line of a statement."""
    if " callbr " in line:  # Its labels and its location are on the next line.
        line = module.lines[module.lines.index(line) + 1]
    if not line.startswith("module asm "):
        return module.source_line(line)
    # The IR has no line for assembly outside a function, so its text is sought in the source.
    text, source = unescaped(line.split('"')[1]).strip(), Path(module.source_file())
    before, found, _ = (source.read_bytes() if source.is_file() else b"").partition(text.encode())
    return f"{source}:{len((before + found).splitlines())}" if found else str(source)


class _NotModelled(Exception):
    """Assembly that has no equivalent here."""


def _check_directive(text: str) -> None:
    if not _DATA_DIRECTIVE.fullmatch(text):
        raise _NotModelled(f"htpsim cannot run assembly outside a function: `{text}`")


class _Statement:
    """One `asm` statement."""

    def __init__(self, module: Module, match: re.Match[str], target: Target) -> None:
        self._module, self._match, self._target = module, match, target
        self._lines: list[str] = []
        self._outputs: dict[int, str] = {}  # The type of each, by its operand's number.
        self._values: dict[int, Value] = {}  # What each operand in a register holds so far.

        arguments = map(argument, fields(match.string[match.end() :]))
        returned = match["type"]
        types = iter(fields(returned[1:]) if returned.startswith("{") else [returned])
        for number, constraint in enumerate(filter(None, match["constraints"].split(","))):
            if "*" in constraint:
                next(arguments)  # It is in memory, and no known instruction can name it.
            elif constraint.startswith("="):
                self._outputs[number] = next(types)
            elif not constraint.startswith(("~", "!")):
                self._values[number] = next(arguments)
                if constraint.isdigit():  # It is the first value of an output, as `+r` asks.
                    self._values[int(constraint)] = self._values[number]

    def lines(self) -> list[str]:
        """Return the IR that does what the statement does."""
        if self._match["call"] == "callbr":
            raise _NotModelled("htpsim cannot run `asm goto`")
        parts = _SEPARATOR.split(_COMMENT.sub("", unescaped(self._match["text"])))
        instructions = list(filter(None, map(str.strip, parts)))
        if addition := atomic_addition(instructions):
            self._add_atomically(addition, _as_written("; ".join(instructions)))
        else:
            for instruction in instructions:
                self._translate(instruction)
        return [*(self._lines or [_BARRIER]), *self._result()]

    def _add_atomically(self, addition: AtomicAddition, shown: str) -> None:
        address = self._input(addition.address, "ptr", shown)
        amount = Value("i32", str(addition.constant))
        if addition.amount is not None:
            amount = self._input(addition.amount, "i32", shown)
        old = self._output(addition.old, "i32", shown)
        new = self._output(addition.new, "i32", shown)
        operation, location = addition.operation, debug_location(self._match.string)
        self._lines += [
            f"  {old.name} = atomicrmw {operation} {address}, {amount} seq_cst, align 4{location}",
            f"  {new.name} = {operation} {old}, {amount.name}",
        ]

    def _translate(self, instruction: str) -> None:
        shown = _as_written(instruction)
        for form in _forms():
            if match := form.pattern.fullmatch("".join(instruction.split())):
                self._require_coprocessor(shown)
                operands = dict(zip(form.registers, map(int, match.groups()), strict=True))
                if form.function:
                    self._call(f"htpsim_{form.function}", operands, shown)
                return
        raise _NotModelled(
            f"htpsim does not model the instruction `{shown}`. If it has an intrinsic, use that."
        )

    def _require_coprocessor(self, instruction: str) -> None:
        if "vmem" in instruction.lower() and not self._target.hvx_arch:
            raise _NotModelled(f"the instruction `{instruction}` needs -mhvx")
        if "mx" in instruction.lower() and not self._target.hmx:
            raise _NotModelled(f"the instruction `{instruction}` needs -mhmx")

    def _call(self, function: str, operands: dict[str, int], shown: str) -> None:
        arguments, result = [], None
        # An instruction reads its arguments before it writes its result.
        for register in sorted(operands, key=lambda name: name.startswith("Rd")):
            type_ = "i64" if register in ("Rdd", "Rss", "Rtt") else "i32"
            if register.startswith("Rd"):
                result = self._output(operands[register], type_, shown)
            else:
                arguments.append(self._input(operands[register], type_, shown))
        self._lines.append(self._module.call(result, function, arguments, self._match.string))

    def _input(self, number: int, type_: str, shown: str) -> Value:
        """Return what an operand holds so far."""
        if number not in self._values:
            raise _NotModelled(f"`{shown}` reads %{number}, which is no input register")
        return self._converted(self._values[number], type_)

    def _output(self, number: int, type_: str, shown: str) -> Value:
        """Return a new value, which the operand holds from now on."""
        if number not in self._outputs:
            raise _NotModelled(f"`{shown}` writes %{number}, which is no output register")
        self._values[number] = Value(type_, self._module.new_name())
        return self._values[number]

    def _converted(self, value: Value, type_: str) -> Value:
        """Return a value as a register of another type would hold it."""
        if value.type == type_:
            return value
        if not all(re.fullmatch(r"ptr|i\d+", each) for each in (value.type, type_)):
            raise _NotModelled("htpsim can pass only integers and pointers to an instruction")
        if "ptr" in (value.type, type_):
            operation = "inttoptr" if type_ == "ptr" else "ptrtoint"
        else:
            operation = "zext" if int(value.type[1:]) < int(type_[1:]) else "trunc"
        converted = Value(type_, self._module.new_name())
        self._lines.append(f"  {converted.name} = {operation} {value} to {type_}")
        return converted

    def _result(self) -> list[str]:
        """Return the IR that gives the statement's own result: its outputs, in a struct if many."""
        name, type_ = self._match["result"], self._match["type"]
        if not name:
            return []
        self._lines = []
        outputs = [
            self._converted(self._values.get(number, Value(each, "undef")), each)
            for number, each in self._outputs.items()
        ]
        whole = outputs[0]
        if len(outputs) > 1:
            whole = Value(type_, "undef")
            for index, output in enumerate(outputs):
                fuller = Value(type_, self._module.new_name())
                self._lines.append(f"  {fuller.name} = insertvalue {whole}, {output}, {index}")
                whole = fuller
        return [*self._lines, f"  {name} = freeze {whole}"]


def _as_written(instruction: str) -> str:
    """Return an instruction with its operands as the source spells them."""
    return re.sub(r"\$\{(\d+):(\w)\}|\$(\d+)", r"%\2\1\3", instruction)


@functools.cache
def _forms() -> list[_Form]:
    return [
        _Form(re.compile("".join(_pattern(text)), re.I), re.findall(r"R[dst]+", text), function)
        for text, function in INSTRUCTIONS.items()
    ]


def _pattern(text: str) -> Iterator[str]:
    """Yield the parts of a regular expression for one row of the table."""
    for part in _PLACEHOLDER.split(text):
        if part == "#u":
            yield r"#?(?:\w+|\$\d+)"
        elif part == "Vd":
            yield r"v\d+"
        elif _PLACEHOLDER.fullmatch(part):
            yield r"\$(\d+)"
        else:
            yield re.escape(part.replace(" ", "")).replace(r"\+\#0", r"(?:\+#0)?")
