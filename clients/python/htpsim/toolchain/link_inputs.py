"""Turns the user's files and options for the linker into those that lld is given."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from htpsim.toolchain import archives, elf
from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.target import TARGETS_SECTION

# The runtime, musl and libc++ stand for these libraries of Hexagon's.
_BUILT_IN = {"c", "m", "dl", "pthread", "rt", "gcc", "qcc", "hexagon", "qurt", "posix", "atomic"}
_BUILT_IN |= {"c++", "c++abi", "stdc++", "unwind"}
_WITH_VALUE = {"-soname", "--soname", "-h", "-rpath", "-rpath-link", "-z", "-Map", "--Map", "-e"}
_WITH_VALUE |= {"--version-script", "--dynamic-list", "--exclude-libs", "--wrap", "-wrap"}
_WITH_VALUE |= {"--defsym", "--undefined", "-u", "-T", "-L", "-l"}
# These shape a shared library or strip it. A skel here is a static program, with its lines.
_WITHOUT_EFFECT = re.compile(
    r"""--?(soname|h|rpath|rpath-link|z|version-script|dynamic-list|exclude-libs|hash-style)(=.*)?
    | --?(no-)?(threads|gc-sections|as-needed|undefined|allow-shlib-undefined|export-dynamic)
    | -B(symbolic.*|static|dynamic) | -[sSEx] | --(strip|discard)-.* | -O\d | -G\d+ | --?shared
    | --build-id.* | --icf=.* | --(start|end)-group | -[()]""",
    re.VERBOSE,
)
_BITCODE_MAGIC = b"BC\xc0\xde"
_ADVICE = "htpsim runs DSP code from its source, so compile that with `htpsim cc`."


def linker_arguments(inputs: Sequence[str]) -> list[str]:
    """Return lld's arguments, having found each library and checked each file."""
    options = list(_joined(iter(inputs)))
    folders = [Path(each[2:]) for each in options if each.startswith("-L")]
    arguments = []
    for option in options:
        if option.startswith("-l"):
            if option[2:] not in _BUILT_IN:
                arguments.append(_checked(_library(option[2:], folders)))
        elif not option.startswith("-"):
            arguments.append(_checked(Path(option)))
        elif re.match(r"-T|-e=|--script|--entry", option):
            raise BuildError(f"the linker's option {option} is not supported")
        elif not _WITHOUT_EFFECT.fullmatch(option):
            arguments.append(option)
    return arguments


def _joined(inputs: Iterator[str]) -> Iterator[str]:
    """Yield each option with its value in one word."""
    for word in inputs:
        if word in _WITH_VALUE:
            option = {"-u": "--undefined=", "-wrap": "--wrap=", "-L": "-L", "-l": "-l"}.get(word)
            yield (option or f"{word}=") + next(inputs, "")
        else:
            yield word


def _library(name: str, folders: Sequence[Path]) -> Path:
    files = [name[1:]] if name.startswith(":") else [f"lib{name}.a", f"lib{name}.so"]
    for path in (folder / file for file in files for folder in folders):
        if path.is_file():
            return path
    raise BuildError(f"-l{name}: there is no {files[0]} in the folders that -L names")


def _checked(path: Path) -> str:
    """Refuse a file that holds code which cannot be part of a skel."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BuildError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith(archives.MAGIC):
        for member in archives.members(path):
            _refuse_foreign_code(path, member)
    elif data.startswith((elf.MAGIC, _BITCODE_MAGIC)):
        _refuse_foreign_code(path, data)
    elif not data.startswith(archives.THIN_MAGIC):
        raise BuildError(f"{path} is not a source file, an object or a static archive")
    return str(path)


def _refuse_foreign_code(path: Path, data: bytes) -> None:
    if data.startswith(_BITCODE_MAGIC):
        raise BuildError(f"{path} holds LLVM bitcode from another compiler. {_ADVICE}")
    if not data.startswith(elf.MAGIC):
        return
    if elf.machine_of(data) == elf.MACHINE_HEXAGON:
        raise BuildError(f"{path} holds machine code for a real Hexagon. {_ADVICE}")
    if elf.machine_of(data) == elf.MACHINE_X86 and not elf.is_object(data):
        raise BuildError(
            f"{path} is already linked, and a skel cannot load other libraries here. "
            "Link its objects, or a static archive of them."
        )
    if TARGETS_SECTION.encode() not in data:
        raise BuildError(f"{path} holds machine code from another compiler. {_ADVICE}")
