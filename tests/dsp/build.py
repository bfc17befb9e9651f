"""Builds skels and plain programs for the tests, cached on disk by their content."""

import functools
import os
from pathlib import Path

from htpsim.toolchain import driver
from htpsim.toolchain.cache import VARIABLE, cache_folder, cached, digest
from htpsim.toolchain.runtime import runtime_archive
from htpsim.toolchain.target import SOURCES

# Some tests point XDG_CACHE_HOME at an empty folder, where the C library would be built again.
os.environ[VARIABLE] = str(cache_folder())

FLAGS = ("-mv73", "-mhvx", "-O2", "-Wall", "-Wextra", "-Werror")


def build_skel(name, *sources, flags=()):
    """Return the path of `libNAME_skel.so`, alone in its folder. `flags` come after `FLAGS`."""
    return _built(f"lib{name}_skel.so", sources, flags, "-shared")


def build_program(*sources, flags=()):
    """Return the path of a program that has its own `main`, and runs with no device."""
    return _built(Path(sources[0]).stem, sources, flags)


def _built(name, sources, flags, *link_flags):
    objects = [_object(Path(source).absolute(), tuple(map(str, flags))) for source in sources]
    arguments = [*map(str, [*objects, *flags, *link_flags])]

    def make(folder):
        folder.mkdir()
        driver.build([*arguments, "-o", str(folder / name)])

    return cached(f"tests/{digest(name, arguments, runtime_archive().name)}", make) / name


def _object(source, flags):
    """Compile a source again if it has changed, or a header beside it or in a folder of -I."""
    folders = [source.parent, *(Path(flag[2:]) for flag in flags if flag.startswith("-I"))]
    headers = [_contents(folder.glob("*.h")) for folder in folders]
    key = digest(str(source), source.read_bytes(), headers, FLAGS, flags, toolchain_digest())
    return cached(
        f"tests/{source.stem}-{key}.o",
        lambda output: driver.build([*FLAGS, *flags, "-c", str(source), "-o", str(output)]),
    )


@functools.cache
def toolchain_digest():
    python = Path(driver.__file__).parent.rglob("*.py")
    return _contents([*python, *SOURCES.glob("dsp/**/*.h"), *SOURCES.glob("include/*.h")])


def _contents(files):
    return digest(*(file.read_bytes() for file in sorted(files)))
