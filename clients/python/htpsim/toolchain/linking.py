"""Links the user's objects with the runtime and the C library, into a skel or a plain program."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from htpsim.toolchain import archives, zig
from htpsim.toolchain.elf import ElfObject
from htpsim.toolchain.errors import BuildError
from htpsim.toolchain.libc import c_library, cxx_library
from htpsim.toolchain.link_inputs import linker_arguments
from htpsim.toolchain.runtime import runtime_archive
from htpsim.toolchain.target import MACHINE_FLAGS, TARGETS_SECTION, Target

FORMAT_VERSION = 1  # Of the JSON in a skel's section `.htpsim`.

_LINKER = ("ld.lld", "-m", "elf_i386")
_PROGRAM_OPTIONS = ("-static", "--gc-sections", "--eh-frame-hdr", "-z", "stack-size=8388608")
_ENTRY = re.compile(r"(\w+)_skel(_handle)?_invoke")
_CXX_SYMBOL = re.compile(r"_Z|__cxa_(?!atexit)|__gxx_|_Unwind_|__dynamic_cast")


def merge(inputs: Sequence[str], output: Path) -> None:
    """Link the user's files into one object, so that options such as --wrap reach only them."""
    zig.run(*_LINKER, "--relocatable", *linker_arguments(inputs), "-o", output)


def link(inputs: Sequence[str], output: Path, scratch: Path, *, skel: bool) -> None:
    """Link a skel, whose `main` is the runtime's, or else a program that has its own."""
    merged = scratch / f"{output.name}.o"
    merge(inputs, merged)
    code = ElfObject(merged.read_bytes())
    defined = {each.name for each in code.symbols() if each.is_defined}
    needed = {each.name for each in code.symbols() if not each.is_defined}
    if not skel and "main" not in defined:
        raise BuildError("the program has no `main`. To build a skel, add -shared.")

    start, *libraries = c_library()
    runtime = runtime_archive()
    taken = {"main"}.union(*map(archives.defined_symbols, [runtime, *libraries])) if skel else ()
    merged.write_bytes(code.renamed(_new_names(defined, needed, taken)))
    if any(map(_CXX_SYMBOL.match, needed)):
        libraries = [*cxx_library(), *libraries]
    # Only the parts of the runtime that the code uses are linked, since some turn on checks that
    # cost time. A weak reference would not bring its function out of the archive by itself.
    wanted = sorted(needed & archives.defined_symbols(runtime))
    own: list[zig.Argument] = [*(f"--undefined={name}" for name in wanted), runtime]
    if skel:
        own.insert(0, _entry_object(code, defined, runtime, scratch))
    done = zig.attempt(*_LINKER, *_PROGRAM_OPTIONS, start, merged, *own, *libraries, "-o", output)
    if "undefined symbol" in done.stderr:
        done.stderr += (
            "htpsim cc: each undefined symbol is either missing from your files, or a part of the "
            "Hexagon SDK that htpsim does not model.\n"
        )
    zig.report(done)


def _new_names(defined: set[str], needed: set[str], taken: Collection[str]) -> dict[str, str]:
    """Return the renamings that make a static link behave as a shared library's does.

    A function of the user's called `send` or `main` must not replace the one that the runtime
    means. And the SDK's builds wrap `malloc` and its kin with functions that the DSP supplies.
    """
    wrappers = (name for name in needed if name.startswith("__wrap_"))
    return {
        **{name: f"{name}.user" for name in defined if name in taken},
        **{name: name.removeprefix("__wrap_") for name in wrappers},
    }


def _entry_object(code: ElfObject, defined: set[str], runtime: Path, scratch: Path) -> Path:
    """Return an object that leads the runtime to the skeleton, and describes the skel."""
    entries = list(filter(None, map(_ENTRY.fullmatch, sorted(defined))))
    if len({each[1] for each in entries}) != 1:
        found = " and ".join(each[0] for each in entries) or "none"
        raise BuildError(
            f"a skel needs one function NAME_skel_handle_invoke or NAME_skel_invoke, and this has "
            f"{found}. It is in the NAME_skel.c that `htpsim idl` writes."
        )
    entry = entries[0]  # Of an interface's two forms, the one with handles sorts first.
    function, interface, handles = entry[0], entry[1], bool(entry[2])
    targets = [line.split() for line in code.section(TARGETS_SECTION).split(b"\0") if line]
    description = {
        "version": FORMAT_VERSION,
        "runtime": runtime.stem,
        "interface": interface,
        "handles": handles,
        "architecture": max((int(arch) for arch, _, _ in targets), default=Target().arch),
        "hvx": any(int(hvx) for _, hvx, _ in targets),
        "hmx": any(int(hmx) for _, _, hmx in targets),
    }
    directives = f".pushsection .htpsim\n.ascii {json.dumps(json.dumps(description))}\n.popsection"
    source = scratch / "entry.c"
    source.write_text(f"""
        int {function}({"unsigned long long, " * handles}unsigned, void *);
        int htpsim_skel_invoke(unsigned long long handle, unsigned scalars, void *arguments) {{
            return {function}({"handle, " * handles}scalars, arguments);
        }}
        __asm__({json.dumps(directives)});
    """)
    zig.run("clang", *MACHINE_FLAGS, "-O2", "-c", source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")
