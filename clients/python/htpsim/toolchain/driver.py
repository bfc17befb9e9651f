"""`htpsim cc`: runs the steps that a hexagon-clang command line asks for."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.arguments import Command, Source, Step
from htpsim.toolchain.compiling import compile_source, preprocess
from htpsim.toolchain.errors import BuildError, SourceError
from htpsim.toolchain.linking import link, merge

_TRIPLE = "hexagon-unknown-elf"


def main(arguments: Sequence[str]) -> int:
    """Run the compiler, and return its exit status: 0, or 1 after an error, as clang's is."""
    try:
        build(arguments)
    except SourceError as error:
        print(error, file=sys.stderr)
        return 1
    except BuildError as error:
        if error.args:
            print(f"htpsim cc: error: {error}", file=sys.stderr)
        return 1
    return 0


def build(arguments: Sequence[str]) -> None:
    """Do what the arguments ask, or raise `BuildError`. Clang's messages go to standard error."""
    zig.home()
    command = Command(arguments)
    if command.question or (command.compiler_flags == ["-v"] and not command.inputs):
        print(_answer(command.question or "--version"))
        return
    _check_files(command)
    with tempfile.TemporaryDirectory(prefix="htpsim-cc-") as scratch:
        if command.last_step is Step.LINK:
            _compile_and_link(command, Path(scratch))
        else:
            _compile_each(command, Path(scratch))


def _check_files(command: Command) -> None:
    if not (command.inputs if command.last_step is Step.LINK else command.sources):
        raise BuildError("no input files")
    if command.last_step is not Step.LINK and command.output and len(command.sources) > 1:
        raise BuildError("-o names one file, but each of the sources gives one")
    for source in (Path(each.path) for each in command.sources if each.path != "-"):
        if not source.exists():
            raise BuildError(f"there is no file {source}")
        if (
            source.is_file()
            and command.output
            and Path(command.output).resolve() == source.resolve()
        ):
            raise BuildError(f"-o would overwrite the source {source}")


def _answer(question: str) -> str:
    """Say which compiler this is, in the words that build systems look for."""
    if question == "-dumpmachine":
        return _TRIPLE
    version = zig.output("clang", "-dumpversion").strip()
    if question == "-dumpversion":
        return version
    return f"htpsim cc, with clang version {version}\nTarget: {_TRIPLE}, simulated on 32-bit x86"


def _compile_each(command: Command, scratch: Path) -> None:
    suffix = ".s" if command.last_step is Step.EMIT_ASSEMBLY else ".o"
    for source in command.sources:
        if command.last_step <= Step.CHECK_SYNTAX:
            preprocess(command, source, scratch)
        else:
            output = Path(command.output or Path(source.path).stem + suffix)
            compile_source(command, source, output, scratch)


def _compile_and_link(command: Command, scratch: Path) -> None:
    inputs = []
    for index, each in enumerate(command.inputs):
        if isinstance(each, Source):
            compiled = scratch / f"{index}-{Path(each.path).stem}.o"
            compile_source(command, each, compiled, scratch)
            inputs.append(str(compiled))
        else:
            inputs.append(each)
    output = Path(command.output or "a.out")
    if command.relocatable:
        merge(inputs, output)
    else:
        link(inputs, output, scratch, skel=command.shared)
