"""Builds the archive of htpsim's own DSP-side C: the runtime, the services and the intrinsics."""

import functools
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.cache import cached, digest
from htpsim.toolchain.target import (
    HEADER_FOLDERS,
    OWN_FILES,
    SOURCES,
    Target,
    common_flags,
    header_flags,
)

# The runtime serves skels of every architecture, so it sees the declarations of them all.
_TARGET = Target(arch=81, hvx_arch=81, hvx_ieee=True, hmx=True)
_SHARED_FILES = ("frames.c", "packets.c", "queue.c", "text.c")
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


def runtime_archive() -> Path:
    """Return the archive, after compiling those of its files that are not in the cache."""
    sources = sorted(SOURCES.glob("dsp/**/*.c"))
    sources += [SOURCES / "shared" / name for name in _SHARED_FILES]

    def make(archive: Path) -> None:
        print("htpsim cc: building the DSP's runtime, once for this htpsim.", file=sys.stderr)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda source: compiled(source, ".o", "-c"), sources))
        zig.run("ar", "qcs", archive, *objects)

    return cached(f"runtime/{digest(*map(_key, sources))}.a", make)


def compiled(source: Path, suffix: str, *flags: str) -> Path:
    """Return what one of htpsim's own files compiles to with these flags, from the cache."""
    return cached(
        f"objects/{source.stem}-{digest(_key(source), flags)}{suffix}",
        lambda output: zig.run("clang", *own_flags(), *flags, source, "-o", output),
    )


def own_flags() -> list[str]:
    """Return the flags for htpsim's own C, which is not instrumented."""
    return [
        *common_flags(),
        *_TARGET.macros(),
        *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", f"-fdebug-compilation-dir={OWN_FILES}"),
        # The linker drops what a skel does not use of these files, but keeps all of the user's,
        # so that it reports each function that they call and nothing defines.
        *("-ffunction-sections", "-fdata-sections"),
        *(f"-I{SOURCES}", f"-I{SOURCES / 'shared'}", *header_flags(cxx=False)),
    ]


def _key(source: Path) -> str:
    """Return a digest of all that decides what a file compiles to, wherever htpsim is installed."""
    files, waiting = {source}, [source]
    while waiting:
        found = _included_by(waiting.pop()) - files
        files |= found
        waiting += found
    flags = " ".join(own_flags()).replace(str(zig.home()), "").replace(str(SOURCES), "")
    contents = [(file.name, _content_digest(file)) for file in sorted(files)]
    return digest(zig.release(), flags, contents)


@functools.cache
def _content_digest(file: Path) -> str:
    return digest(file.read_bytes())


@functools.cache
def _included_by(file: Path) -> frozenset[Path]:
    """Return those of htpsim's files that an `#include` in `file` may mean."""
    folders = (file.parent, SOURCES, SOURCES / "shared", *HEADER_FOLDERS)
    names = map(os.fsdecode, _INCLUDE.findall(file.read_bytes()))
    candidates = (folder / name for name in names for folder in folders)
    return frozenset(each.resolve() for each in candidates if each.is_file())
