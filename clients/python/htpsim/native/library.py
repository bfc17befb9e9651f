"""Compiles the stand-in libraries into the user's cache, once for each version of them."""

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
from typing import NamedTuple

import htpsim_c
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import nearest

NAME = "libcdsprpc.so"
_HOME = Path(htpsim_c.__file__).parent
HEADERS = _HOME / "include"
_SOURCE_FOLDERS = ("include", "shared", "cdsprpc", "onnxruntime")  # The rest is for the DSP.
SYMBOLS = (_HOME / "cdsprpc" / "symbols.txt").read_text().split()
_LOADERS_SYNTAX = re.compile(r"[:;]|\$\{?(?:ORIGIN|LIB|PLATFORM)\b")

BRIDGE = "htpsim_bridge"  # Through this symbol, the provider makes its calls.
PROVIDER = "libhtpsim_provider.so"
REDIRECT = "libhtpsim_redirect.so"
AUDIT = "libhtpsim_audit.so"
ORT_HEADERS = _HOME / "onnxruntime" / "abi"

_FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O1",
    "-g",
    "-fPIC",
    "-shared",
    "-pthread",
    "-Wl,-z,nodelete",  # Their connections, threads and allocators must outlast a `dlclose`.
)


class _Library(NamedTuple):
    """How one shared library is built."""

    name: str
    sources: Sequence[str]  # Patterns of paths in the package of C sources.
    exported: Sequence[str]
    flags: Sequence[str] = ()
    aliases: Sequence[str] = ()  # Other names under which the loader may look for it.


def built_library(missing_symbols: Collection[str] = ()) -> Path:
    """Return the folder that holds libcdsprpc.so, after compiling it if it is not cached."""
    sources, exported = ["shared/*.c", "cdsprpc/*.c"], [*_exported(missing_symbols), BRIDGE]
    # The open-source build is linked by its versioned name.
    return _built(_Library(NAME, sources, exported, aliases=[f"{NAME}.1"]))


def built_provider() -> Path:
    """Return the folder that holds ONNX Runtime's provider, and the libraries that lead to it."""
    abi = ["shared/text.c", "onnxruntime/abi/*.c"]
    provider = _Library(
        PROVIDER,
        [*abi, "shared/sites.c", "onnxruntime/provider/*.c"],
        ["CreateEpFactories", "ReleaseEpFactory"],
        # A C++ exception passes through its allocator.
        ["-fexceptions", f"-L{built_library()}", "-lcdsprpc", "-ldl"],
    )
    redirect = _Library(
        REDIRECT,
        [*abi, "onnxruntime/redirect.c"],
        ["OrtGetApiBase"],
        ["-ldl", "-Wl,--entry=redirect_once"],
    )
    with_no_runtime = ["-nostdlib", "-ffreestanding", "-fno-stack-protector", "-fno-sanitize=all"]
    audit = _Library(AUDIT, ["onnxruntime/audit.c"], ["la_*"], with_no_runtime)
    return _built(provider, redirect, audit)


def _built(*libraries: _Library) -> Path:
    """Return the one folder that holds `libraries`, after compiling those that it lacks."""
    compiler = _compiler()
    folder = _cache() / _fingerprint([*compiler, *_FLAGS, repr(libraries)])
    for library in libraries:
        if (folder / library.name).exists():
            continue
        try:
            _build_into(folder, compiler, library)
        except OSError as error:
            raise InvalidRequest(
                f"cannot build {library.name} in {folder.parent}: {error.strerror}. "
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
    for folder in _SOURCE_FOLDERS:
        for source in sorted((_HOME / folder).rglob("*.[ch]")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _build_into(folder: Path, compiler: Sequence[str], library: _Library) -> None:
    """Compile a library in a scratch folder, and then move it into `folder`."""
    if shutil.which(compiler[0]) is None:
        raise InvalidRequest(
            f"a C compiler is needed to build the stand-in {library.name}, and there is no "
            f"{compiler[0]!r}. Install one (on Debian, `apt install gcc`), or name it in CC."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        exports, built = Path(scratch, "exports.map"), Path(scratch, library.name)
        exports.write_text(f"{{ global: {'; '.join(library.exported)}; local: *; }};")
        sources = [str(file) for each in library.sources for file in sorted(_HOME.glob(each))]
        includes = [f"-I{each}" for each in (HEADERS, _HOME / "shared", ORT_HEADERS)]
        linking = [f"-Wl,-soname,{library.name}", "-Xlinker", f"--version-script={exports}"]
        command = [*compiler, *_FLAGS, *includes, *sources, *library.flags, *linking, f"-o{built}"]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode != 0:
            raise InvalidRequest(
                f"{shlex.join(compiler)} cannot build {library.name}:\n{done.stderr}"
            )
        # Renamed into place, the library last, since other runs may be building it too.
        for alias in library.aliases:
            Path(scratch, alias).symlink_to(library.name)
        for name in (*library.aliases, library.name):
            Path(scratch, name).replace(folder / name)
