"""Builds the C and C++ libraries for 32-bit x86, from the sources that come with zig."""

import shutil
import sys
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.cache import cache_folder, cached

_C_FILES = ("crt1.o", "libc.a", "libzigc.a", "libcompiler_rt.a")
_CXX_FILES = ("libc++.a", "libc++abi.a", "libunwind.a")


def c_library() -> list[Path]:
    """Return the start-up object and the archives of musl."""
    return _library("cc", _C_FILES, "the C library")


def cxx_library() -> list[Path]:
    """Return the archives of libc++."""
    return _library("c++", _CXX_FILES, "the C++ library")


def _library(driver: str, names: tuple[str, ...], title: str) -> list[Path]:
    """Have zig link an empty program, and keep the libraries that it builds for that.

    Later links name them directly, since zig's own cache can miss from another working folder.
    """
    work = cache_folder() / zig.release() / "work"

    def make(folder: Path) -> None:
        print(
            f"htpsim cc: building {title} in {work.parent}. It takes a minute or two, once.",
            file=sys.stderr,
        )
        folder.mkdir()
        work.mkdir(exist_ok=True)
        source = folder / ("empty.c" if driver == "cc" else "empty.cpp")
        source.write_text("int main(void) { return 0; }\n")
        flags = ["-target", "x86-linux-musl", "-march=haswell", "-O2", "-g", "-w"]
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(work), "ZIG_LOCAL_CACHE_DIR": str(work)}
        # libc++ draws thousands of warnings, which matter only if it fails.
        done = zig.attempt(
            driver, *flags, source, "-o", folder / "empty", folder=work, environment=caches
        )
        if done.returncode:
            zig.report(done)
        for name in names:
            shutil.copy(
                max(work.glob(f"o/*/{name}"), key=lambda file: file.stat().st_mtime), folder
            )

    folder = cached(f"{zig.release()}/{driver}", make)
    return [folder / name for name in names]
