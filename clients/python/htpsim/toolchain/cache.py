"""The folder in which the toolchain keeps what it has built, safely for parallel builds."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from htpsim.toolchain.errors import BuildError

VARIABLE = "HTPSIM_DSP_CACHE"
SDK_FOLDER = "sdk"  # It holds the folders that `htpsim sdk` makes.


def cache_folder() -> Path:
    """Return the cache's folder, which may not exist yet."""
    users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(VARIABLE) or users / "htpsim" / "dsp").absolute()


def digest(*parts: object) -> str:
    """Return a short name for the parts' `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Return the cache's file or folder `name`, after calling `make` with a path if it is missing.

    One process makes it while the others wait, and it appears whole or not at all.
    """
    path = cache_folder() / name
    if not path.exists():
        with locked(path):
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    make(Path(scratch, path.name))
                    Path(scratch, path.name).replace(path)
    return path


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of a path in the cache. The system releases it if the process dies."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_name(f"{path.name}.lock").open("w")
    except OSError as error:
        raise BuildError(
            f"cannot write to {path.parent}: {error.strerror}. "
            f"Set {VARIABLE} to a folder that you can write to."
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
