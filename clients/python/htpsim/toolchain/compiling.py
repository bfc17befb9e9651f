"""Compiles one source file: to LLVM IR, which is then edited, and from that to x86."""

from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.arguments import Command, Source, Step
from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.target import MACHINE_FLAGS, common_flags, header_flags, hiding_the_host

# Each object lists its target here, so that a link needs no -mv option to know the skel's.
TARGETS_SECTION = ".htpsim.targets"


def preprocess(command: Command, source: Source) -> None:
    """Run only the preprocessor, or only the check of syntax."""
    step = "-E" if command.last_step is Step.PREPROCESS else "-fsyntax-only"
    output = ["-o", command.output] if command.output else []
    flags = [*_front_end_flags(command, source), *command.dependency_flags]
    zig.run("clang", *flags, step, "-x", source.language, source.path, *output)


def compile_source(command: Command, source: Source, output: Path, scratch: Path) -> None:
    """Compile a source to an object, or to x86 assembly if the command stops there."""
    _refuse_other_languages(source)
    module = scratch / "module.ll"
    flags = [*_front_end_flags(command, source), *_dependency_flags(command, source)]
    to_ir = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", module]
    zig.run("clang", *flags, *to_ir, "-x", source.language, source.path)
    target = command.target
    with module.open("a") as file:
        line = f"{max(target.arch, target.hvx_arch or 0)} {bool(target.hvx_arch):d} {target.hmx:d}"
        print(f'module asm ".pushsection {TARGETS_SECTION}"', file=file)
        print(f'module asm ".asciz \\22{line}\\22"\nmodule asm ".popsection"', file=file)
    step = "-S" if command.last_step is Step.EMIT_ASSEMBLY else "-c"
    zig.run("clang", *MACHINE_FLAGS, "-O2", step, module, "-o", output)


def _refuse_other_languages(source: Source) -> None:
    if source.language.startswith("assembler"):
        raise BuildError(
            f"{source.path}: htpsim cannot run an assembly file, because it compiles DSP code for "
            "x86. Give it a version of these functions in C, with intrinsics."
        )
    if source.language not in ("c", "c++", "cpp-output", "c++-cpp-output"):
        raise BuildError(f"{source.path}: htpsim compiles C and C++, and this is {source.language}")


def _front_end_flags(command: Command, source: Source) -> list[str]:
    return [
        *common_flags(),
        *hiding_the_host(),
        *command.target.macros(),
        "-O2",
        "-Qunused-arguments",
        *command.compiler_flags,
        *header_flags(cxx=source.is_cxx),
    ]


def _dependency_flags(command: Command, source: Source) -> list[str]:
    """Return the -M options, with the names that clang would have taken from the real output."""
    flags = command.dependency_flags
    output = Path(command.output or f"{Path(source.path).stem}.o")
    if {"-MD", "-MMD"} & set(flags) and "-MF" not in flags:
        flags = [*flags, "-MF", str(output.with_suffix(".d"))]
    if flags and not {"-MT", "-MQ"} & set(flags):
        flags = [*flags, "-MQ", command.output or str(output)]
    return flags
