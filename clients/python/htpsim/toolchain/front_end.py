"""Runs clang's front end for x86 on source that was written for Hexagon."""

import functools
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.arguments import Command, Source
from htpsim.toolchain.cache import SDK_FOLDER, cache_folder
from htpsim.toolchain.hints import hints
from htpsim.toolchain.target import OWN_FILES, common_flags, header_flags, host_hiding_flags

# Code that Hexagon's own compiler accepts must not fail for what differs here.
_WARNING_FLAGS = (
    "-Wno-psabi",  # It says that x86 without AVX-512 passes a long vector in its own way.
    "-Wno-int-conversion",  # Code for Hexagon assigns NULL to integers, and musl's is a pointer.
    # Its C library need not choose the same types as musl for `uint32_t` and the like.
    "-Wno-error=format",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=macro-redefined",  # musl defines macros that it lacks, such as M_PI.
)
_REFUSED_OPERAND = re.compile(r"unknown register name|invalid \w+ (size for )?constraint")
_PLACE = re.compile(r"^(?:\x1b\[\d*m)*(.+?):\d+:(?:\d+:)? ", re.MULTILINE)
_STATEMENT = re.compile(rb"\b(?:asm|__asm|__asm__)\b[\s\\\w]*\(")
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|//.*|/\*(?s:.*?)\*/|[():]')
_REGISTER = re.compile(rb'"(?:[rvpqmc]\d+(?::\d+)?|[ls][acp][01]?|lr|fp|usr|gp)"', re.IGNORECASE)
_REGISTER_CLASS = re.compile(rb'"([=+&]*)[vq]"')


def run_front_end(command: Command, source: Source, flags: Sequence[str], scratch: Path) -> None:
    """Run clang on a source, with the command's flags and then `flags`.

    For x86 it refuses assembly that names Hexagon's registers, even in a function that nothing
    calls. It then runs again, with copies that name x86's in place of the files concerned. The
    assembly becomes calls later, so which registers it names does not matter.
    """
    arguments = [*_flags(command, source), *flags, "-x", source.language, source.path]
    text = _standard_input() if source.path == "-" else None
    done = zig.attempt("clang", *arguments, standard_input=text)
    copies: dict[str, Path] = {}
    while _add_copies(done, source, copies, scratch):
        remapping = [
            word
            for name, copy in copies.items()
            for word in ("-Xclang", "-remap-file", "-Xclang", f"{name};{copy}")
        ]
        done = zig.attempt("clang", *arguments, *remapping, standard_input=text)
    if done.returncode:
        done.stderr += hints(done.stderr, command.target)
    zig.report(done)


@functools.cache
def _standard_input() -> str:
    """Read the source named `-` once, since clang may run on it more than once."""
    return sys.stdin.buffer.read().decode(errors="surrogateescape")


def _flags(command: Command, source: Source) -> list[str]:
    return [
        *common_flags(),
        *host_hiding_flags(),
        *command.target.macros(),
        command.optimization,
        # Findings need lines. The rest of the debug information is only for a debugger.
        "-g" if command.debug else "-gline-tables-only",
        f"-fdebug-prefix-map={cache_folder() / SDK_FOLDER}={OWN_FILES}/sdk",
        "-fno-strict-float-cast-overflow",  # Hexagon's conversions to integers saturate.
        "-Qunused-arguments",
        *command.compiler_flags,
        *_WARNING_FLAGS,
        *header_flags(cxx=source.is_cxx),
    ]


def _add_copies(
    done: subprocess.CompletedProcess[str], source: Source, copies: dict[str, Path], scratch: Path
) -> bool:
    """Copy each file in the messages whose assembly needs mending. Return whether any did."""
    if not done.returncode or not _REFUSED_OPERAND.search(done.stderr):
        return False
    count = len(copies)
    for name in {source.path, *_PLACE.findall(done.stderr)} - copies.keys():
        if Path(name).is_file():
            text = Path(name).read_bytes()
            if (mended := _with_x86_registers(text)) != text:
                copies[name] = scratch / f"copy-{len(copies)}"
                copies[name].write_bytes(mended)
    return len(copies) > count


def _with_x86_registers(text: bytes) -> bytes:
    """Replace the clobbers and constraints that x86 lacks, and keep every line and column."""
    mended = bytearray(text)
    for statement in _STATEMENT.finditer(text):
        depth, in_operands = 1, False
        for token in _TOKEN.finditer(text, statement.end()):
            depth += (token[0] == b"(") - (token[0] == b")")
            in_operands |= token[0] == b":"
            if depth == 0:
                break
            if depth == 1 and in_operands:
                new = _REGISTER_CLASS.sub(rb'"\1r"', _REGISTER.sub(b'"cc"', token[0]))
                mended[token.start() : token.end()] = new.ljust(len(token[0]))
    return bytes(mended)
