"""Compiles one source file: to LLVM IR, which is then edited, and from that to x86."""

from collections.abc import Sequence
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.arguments import Command, Source, Step
from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.front_end import run_front_end
from htpsim.toolchain.ir.accesses import add_checks
from htpsim.toolchain.ir.alignment import TYPE_NAMING_FLAGS, restore_vector_alignment
from htpsim.toolchain.ir.assembly import replace_assembly
from htpsim.toolchain.ir.divisions import check_divisors
from htpsim.toolchain.ir.long_double import use_double_functions
from htpsim.toolchain.ir.module import Module
from htpsim.toolchain.ir.optimizer import ignore_unroll_counts, keep_calls_apart
from htpsim.toolchain.ir.polls import count_polls
from htpsim.toolchain.runtime import compiled
from htpsim.toolchain.target import MACHINE_FLAGS, SOURCES, TARGETS_SECTION, Target

_UNOPTIMIZED_IR = ("-emit-llvm", "-Xclang", "-disable-llvm-passes")
_BACK_END_FLAGS = (*MACHINE_FLAGS, "-Wno-pass-failed", "-mllvm", "-unroll-runtime=false")


def preprocess(command: Command, source: Source, scratch: Path) -> None:
    """Run only the preprocessor, or only the check of syntax."""
    step = "-E" if command.last_step is Step.PREPROCESS else "-fsyntax-only"
    output = ["-o", command.output] if command.output else []
    run_front_end(command, source, [step, *command.dependency_flags, *output], scratch)


def compile_source(command: Command, source: Source, output: Path, scratch: Path) -> None:
    """Compile a source to an object, or to x86 assembly if the command stops there."""
    _refuse_other_languages(source)
    file = scratch / "module.ll"
    module = _unoptimized(command, source, _dependency_flags(command, source), file)
    restore_vector_alignment(module, lambda: _unoptimized(command, source, TYPE_NAMING_FLAGS, file))
    replace_assembly(module, command.target)
    use_double_functions(module)
    ignore_unroll_counts(module)
    keep_calls_apart(module)
    check_divisors(module)
    add_checks(module)
    count_polls(module)
    _record_target(module, command.target)
    file.write_text(module.text(), "utf-8")

    checks = SOURCES / "dsp" / "compiler" / "accesses.h"
    bitcode = compiled(checks, ".bc", "-c", *_UNOPTIMIZED_IR, "-g0", "-x", "c")
    step = "-S" if command.last_step is Step.EMIT_ASSEMBLY else "-c"
    flags = [*_BACK_END_FLAGS, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(bitcode)]
    zig.run("clang", command.optimization, *flags, step, file, "-o", output)


def _unoptimized(command: Command, source: Source, flags: Sequence[str], file: Path) -> Module:
    """Return a source's IR, which the front end writes to `file`."""
    run_front_end(command, source, ["-S", *_UNOPTIMIZED_IR, *flags, "-o", str(file)], file.parent)
    return Module(file.read_text("ascii", "replace"))  # Only its comments hold other than ASCII.


def _record_target(module: Module, target: Target) -> None:
    arch = max(target.arch, target.hvx_arch or 0)
    record = rf".asciz \22{arch} {bool(target.hvx_arch):d} {target.hmx:d}\22"
    directives = (f".pushsection {TARGETS_SECTION}", record, ".popsection")
    module.lines += [f'module asm "{each}"' for each in directives]


def _refuse_other_languages(source: Source) -> None:
    if source.language.startswith("assembler"):
        raise BuildError(
            f"{source.path}: htpsim cannot run an assembly file, because it compiles DSP code for "
            "x86. Give it a version of these functions in C, with intrinsics."
        )
    if source.language not in ("c", "c++", "cpp-output", "c++-cpp-output"):
        raise BuildError(f"{source.path}: htpsim compiles C and C++, and this is {source.language}")


def _dependency_flags(command: Command, source: Source) -> list[str]:
    """Return the -M options, with the names that clang would have taken from the real output."""
    flags = command.dependency_flags
    output = Path(command.output or f"{Path(source.path).stem}.o")
    if {"-MD", "-MMD"} & set(flags) and "-MF" not in flags:
        flags = [*flags, "-MF", str(output.with_suffix(".d"))]
    if flags and not {"-MT", "-MQ"} & set(flags):
        flags = [*flags, "-MQ", command.output or str(output)]
    return flags
