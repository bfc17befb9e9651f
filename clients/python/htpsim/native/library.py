"""Compiles the stand-in library into the user's cache, once for each version of it."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import htpsim_c
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import nearest

NAME = "libcdsprpc.so"
_HOME = Path(htpsim_c.__file__).parent
HEADERS = _HOME / "include"
SYMBOLS = (_HOME / "cdsprpc" / "symbols.txt").read_text().split()
_LOADERS_SYNTAX = re.compile(r"[:;]|\$\{?(?:ORIGIN|LIB|PLATFORM)\b")

_FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O1",
    "-g",
    "-fPIC",
    "-shared",
    "-pthread",
    f"-Wl,-soname,{NAME}",
    "-Wl,-z,nodelete",  # Its connection and its thread must outlast a `dlclose`.
)


def built_library(missing_symbols: Collection[str] = ()) -> Path:
    """Return the folder that holds the library, after compiling it if it is not cached."""
    compiler = _compiler()
    exported = _exported(missing_symbols)
    folder = _cache() / _fingerprint([*compiler, *_FLAGS, *exported])
    if not (folder / NAME).exists():
        try:
            _build_into(folder, compiler, exported)
        except OSError as error:
            raise InvalidRequest(
                f"cannot build {NAME} in {folder.parent}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that you can write to."
            ) from None
    return folder


def _compiler() -> list[str]:
    try:
        return shlex.split(os.environ.get("CC", "")) or ["cc"]
    except ValueError as error:
        raise InvalidRequest(f"CC is not a valid command: {error}") from None


def _exported(missing_symbols: Collection[str]) -> list[str]:
    """Return the symbols to export: all but `missing_symbols`, each of which must exist."""
    for symbol in missing_symbols:
        if symbol not in SYMBOLS:
            guess = nearest(symbol, SYMBOLS, most=1)[0]
            raise InvalidRequest(f"'missing_symbols' has {symbol!r}; the nearest is {guess!r}")
    return [symbol for symbol in SYMBOLS if symbol not in missing_symbols]


def _cache() -> Path:
    """Return htpsim's cache folder, and refuse one that LD_LIBRARY_PATH could not name."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "htpsim"
    if special := _LOADERS_SYNTAX.search(str(cache)):
        raise InvalidRequest(
            f"LD_LIBRARY_PATH cannot name {cache}, because of its {special[0]!r}. "
            "Set XDG_CACHE_HOME to another folder."
        )
    return cache


def _fingerprint(options: Sequence[str]) -> str:
    """Hash the machine type, the options and the C sources, to name one build in the cache."""
    digest = hashlib.sha256(repr((platform.machine(), options)).encode())
    for source in sorted(_HOME.rglob("*.[ch]")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _build_into(folder: Path, compiler: Sequence[str], exported: Sequence[str]) -> None:
    if shutil.which(compiler[0]) is None:
        raise InvalidRequest(
            f"a C compiler is needed to build the stand-in {NAME}, and there is no "
            f"{compiler[0]!r}. Install one (on Debian, `apt install gcc`), or name it in CC."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        exports, library = Path(scratch, "exports.map"), Path(scratch, NAME)
        exports.write_text(f"{{ global: {'; '.join(exported)}; local: *; }};")
        sources = sorted([*_HOME.glob("shared/*.c"), *_HOME.glob("cdsprpc/*.c")])
        linking = ["-Xlinker", f"--version-script={exports}", "-o", str(library)]
        includes = [f"-I{HEADERS}", f"-I{_HOME / 'shared'}"]
        command = [*compiler, *_FLAGS, *includes, *map(str, sources), *linking]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode != 0:
            raise InvalidRequest(f"{shlex.join(compiler)} cannot build {NAME}:\n{done.stderr}")
        # Renamed into place, the library last, since other runs may be building it too.
        versioned = Path(scratch, f"{NAME}.1")  # What the open-source build is linked by.
        versioned.symlink_to(NAME)
        for file in (versioned, library):
            file.replace(folder / file.name)
