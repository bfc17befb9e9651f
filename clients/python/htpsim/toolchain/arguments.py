"""Reads hexagon-clang's command line, and sorts its arguments by the step that takes them."""

import enum
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.target import ARCHITECTURES, Target


class Step(enum.IntEnum):
    """The last step that a command runs. Of several, the earliest counts."""

    PREPROCESS = enum.auto()
    CHECK_SYNTAX = enum.auto()
    EMIT_ASSEMBLY = enum.auto()
    COMPILE = enum.auto()
    LINK = enum.auto()


class Source(NamedTuple):
    """A file to compile, with its language as `-x` names it."""

    path: str
    language: str

    @property
    def is_cxx(self) -> bool:
        return self.language.startswith("c++")


_STEPS = {
    "-E": Step.PREPROCESS,
    "-M": Step.PREPROCESS,
    "-MM": Step.PREPROCESS,
    "-fsyntax-only": Step.CHECK_SYNTAX,
    "-S": Step.EMIT_ASSEMBLY,
    "-c": Step.COMPILE,
}
_LANGUAGES = {
    ".c": "c",
    ".i": "cpp-output",
    ".h": "c-header",
    ".ii": "c++-cpp-output",
    **dict.fromkeys((".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP"), "c++"),
    **dict.fromkeys((".hh", ".hpp", ".hxx"), "c++-header"),
    **dict.fromkeys((".s", ".asm"), "assembler"),
    **dict.fromkeys((".S", ".sx"), "assembler-with-cpp"),
    **dict.fromkeys((".ll", ".bc"), "ir"),
}
# Options whose value may be the next argument.
_JOINABLE = ("-o", "-x", "-l", "-L", "-G", "-MF", "-MT", "-MQ", "-I", "-D", "-U")
_WITH_VALUE = {
    *_JOINABLE,
    *("-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"),
    *("-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker", "-mllvm", "-target", "--param"),
    *("-u", "-z", "-T", "-e", "-MJ", "--serialize-diagnostics"),
}
# These tune Hexagon's code or choose its libraries, and change nothing that a program computes.
_WITHOUT_EFFECT = re.compile(
    r"""-G\d* | -msmall-data-threshold=.* | -mllvm | -Xassembler | -Wa,.* | -moslib=.* | -mtune=.*
    | -m(no-)?(long-calls|memops|nvj|nvs|packets|hvx-qfloat|ieee-rnd-near|qdsp6-compat|cabac)
    | -f(no-)?(lto(=.*)?|pic|PIC|pie|PIE|omit-frame-pointer|optimize-sibling-calls|strict-aliasing)
    | -f(no-)?(stack-protector.*|whole-program-vtables|use-init-array) | -fuse-ld=.* | -ffixed-r\d+
    | -g(line-tables-only|split-dwarf|z.*) | -s | -pipe | -pthread
    | -(no-)?pie | -static(-lib.*)? | -rdynamic | -(stdlib|rtlib|unwindlib)=.*
    | -nostdlib(\+\+)? | -nostartfiles | -nodefaultlibs | -nostd(lib)?inc(\+\+)?
    | --?save-temps(=.*)? | -march=hexagon | --sysroot(=.*)? | -isysroot""",
    re.VERBOSE,
)
# These allow a compiler to round differently, and need not be used. The intrinsics rely on
# exact arithmetic.
_LOOSE_ARITHMETIC = re.compile(
    r"-f(fast-math|finite-math-only|unsafe-math-optimizations|associative-math|reciprocal-math"
    r"|approx-func|no-signed-zeros|no-honor-(nans|infinities)|fp-(model|contract)=.*)"
)
_UNSUPPORTED = re.compile(
    r"-###|-emit-llvm|-fsanitize=.*|--coverage|-fprofile-(arcs|.*generate.*)|-pg"
)
_DEBUG = re.compile(r"-g(\d|gdb\d?|lldb|dwarf.*)?")
_ARCHITECTURE = re.compile(r"-m(?:(?:cpu|arch)=(?:hexagon)?)?v(\d+)t?")
_MOST_NESTED_FILES = 16


class Command:
    """One run of the compiler, as its arguments ask for it."""

    def __init__(self, arguments: Sequence[str], *, cxx: bool = False) -> None:
        """Read the arguments. With `cxx`, C files are taken as C++, as hexagon-clang++ does."""
        self.last_step = Step.LINK
        self.output: str | None = None
        self.shared = False
        self.relocatable = False
        self.question: str | None = None  # Such as --version, which needs no input.
        self.debug = False
        self.optimization = "-O2"
        self.compiler_flags: list[str] = []
        self.dependency_flags: list[str] = []
        # Sources, other files and the linker's options, in their order, which matters to it.
        self.inputs: list[Source | str] = []
        self._cxx = cxx
        self._language: str | None = None
        self._machine_options: list[str] = []
        for option, value in _with_values(_expanded(arguments)):
            self._take(option, value)
        self.target = _target(self._machine_options)

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]

    def _take(self, option: str, value: str | None) -> None:
        words = [option] if value is None else [option, value]
        if option == "-" or not option.startswith("-"):
            self.inputs.append(self._input(option))
        elif _WITHOUT_EFFECT.fullmatch(option) or _LOOSE_ARITHMETIC.fullmatch(option):
            pass
        elif _UNSUPPORTED.fullmatch(option):
            raise BuildError(f"{option} is not supported")
        elif option.startswith(("-m", "-target", "--target=")):
            self._machine_options.append("=".join(words))
        elif option.startswith(("-M", "-Wp,-M")):
            self.last_step = min(self.last_step, _STEPS.get(option, Step.LINK))
            self.dependency_flags += words
        elif not self._take_for_linker(option, value) and not self._take_setting(option, value):
            self.compiler_flags += words

    def _take_for_linker(self, option: str, value: str | None) -> bool:
        if option.startswith("-Wl,"):
            self.inputs += filter(None, option.split(",")[1:])
        elif option in ("-l", "-L"):
            self.inputs.append(f"{option}{value}")
        elif option in ("-Xlinker", "-u", "-z", "-T", "-e") and value is not None:
            self.inputs += [value] if option == "-Xlinker" else [option, value]
        else:
            return False
        return True

    def _take_setting(self, option: str, value: str | None) -> bool:
        if option in _STEPS:
            self.last_step = min(self.last_step, _STEPS[option])
        elif option == "-o":
            self.output = value
        elif option == "-x":
            self._language = None if value == "none" else value
        elif option.startswith("-O"):
            # Intrinsics are inline functions here, and far too slow with no optimization at all.
            self.optimization = "-Og" if option in ("-O0", "-Og") else "-O2"
        elif _DEBUG.fullmatch(option):
            self.debug = option != "-g0"
        elif option == "-shared":
            self.shared = True
        elif option == "-r":
            self.relocatable = True
        elif option in ("--version", "-dumpversion", "-dumpmachine"):
            self.question = option
        elif option == "--driver-mode=g++":
            self._cxx = True
        else:
            return False
        return True

    def _input(self, path: str) -> Source | str:
        by_suffix = "c" if path == "-" else _LANGUAGES.get(Path(path).suffix)
        language = self._language or ("c++" if self._cxx and by_suffix == "c" else by_suffix)
        return Source(path, language) if language else path


def _expanded(arguments: Iterable[str], depth: int = 0) -> Iterator[str]:
    """Yield the arguments, with each `@FILE` replaced by those in the file."""
    for argument in arguments:
        if not argument.startswith("@"):
            yield argument
            continue
        if depth == _MOST_NESTED_FILES:
            raise BuildError(f"the response file {argument[1:]} includes itself")
        try:
            words = shlex.split(Path(argument[1:]).read_text("utf-8-sig", "surrogateescape"))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else str(error).lower()
            raise BuildError(f"cannot read the response file {argument[1:]}: {reason}") from None
        yield from _expanded(words, depth + 1)


def _with_values(arguments: Iterator[str]) -> Iterator[tuple[str, str | None]]:
    """Pair each option with its value, whether that is joined to it or follows it."""
    for argument in arguments:
        if argument in _WITH_VALUE:
            if (value := next(arguments, None)) is None:
                raise BuildError(f"{argument} needs a value")
            yield argument, value
        elif option := next(filter(argument.startswith, _JOINABLE), None):
            yield option, argument.removeprefix(option)
        else:
            yield argument, None


def _target(options: Sequence[str]) -> Target:
    """Return the target that the `-m` options choose. A later option overrides an earlier one."""
    arch, hvx_arch = Target().arch, None
    switches = {"hvx": False, "hvx-ieee-fp": False, "hmx": False}
    for option in options:
        if match := _ARCHITECTURE.fullmatch(option):
            arch = _known_architecture(option, match[1])
        elif match := re.fullmatch(r"-mhvx=[vV](\d+)", option):
            switches["hvx"], hvx_arch = True, _known_architecture(option, match[1])
        elif option == "-mhvx-double":  # An older name for 128-byte vectors.
            switches["hvx"] = True
        elif (match := re.fullmatch(r"-m(no-)?(.*)", option)) and match[2] in switches:
            switches[match[2]] = not match[1]
        elif option.lower() == "-mhvx-length=64b":
            raise BuildError(f"{option} is not supported: htpsim models only 128-byte vectors")
        elif not re.fullmatch(r"-mhvx-length=128[bB]|--?target=hexagon.*", option):
            raise BuildError(f"{option} is not an option for Hexagon that htpsim knows")
    if switches["hvx-ieee-fp"] and not switches["hvx"]:
        raise BuildError("-mhvx-ieee-fp needs HVX: add -mhvx")
    hvx_arch = (hvx_arch or arch) if switches["hvx"] else None
    return Target(arch, hvx_arch, switches["hvx-ieee-fp"], switches["hmx"])


def _known_architecture(option: str, digits: str) -> int:
    if digits not in map(str, ARCHITECTURES):
        known = ", ".join(f"v{each}" for each in ARCHITECTURES)
        raise BuildError(f"{option} names no architecture that htpsim knows. It knows {known}.")
    return int(digits)
