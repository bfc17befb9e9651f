"""Linux's calls on in-memory files (memfds): creating, sealing and mapping them.

They go through libc on every Python, because conda's builds lack `os.memfd_create` and the seal
constants of `fcntl`. libc is loaded at first use, so that an HTTP client can run on any system.
"""

import ctypes
import mmap
import os
from enum import IntFlag
from functools import cache

_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_GETFL, _F_ADD_SEALS, _F_GET_SEALS = 3, 1033, 1034


class Seal(IntFlag):
    """The changes that a memfd can be sealed against."""

    SEAL = 1  # Adding further seals.
    SHRINK = 2
    GROW = 4
    WRITE = 8


def create(name: str) -> int:
    """Make an empty memfd that can be sealed, and return its descriptor."""
    return _checked(_libc().memfd_create(name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING))


def add_seals(descriptor: int, seals: Seal) -> None:
    """Seal a memfd. Raises `PermissionError` if it does not allow that."""
    _checked(_libc().fcntl(descriptor, _F_ADD_SEALS, int(seals)))


def seals_of(descriptor: int) -> Seal | None:
    """Return a file's seals, or None if it is not an in-memory file."""
    seals = _libc().fcntl(descriptor, _F_GET_SEALS)
    return None if seals == -1 else Seal(seals)


def access_mode(descriptor: int) -> int:
    """Return how a descriptor was opened: `os.O_RDONLY`, `os.O_WRONLY` or `os.O_RDWR`."""
    return _checked(_libc().fcntl(descriptor, _F_GETFL)) & (os.O_WRONLY | os.O_RDWR)


def map_shared(descriptor: int, size_bytes: int) -> int:
    """Map a file for reading and writing, and return the address.

    Python's own `mmap` would keep a second descriptor open for each mapping.
    """
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    return _checked(_libc().mmap(None, size_bytes, protection, mmap.MAP_SHARED, descriptor, 0))


def unmap(address: int, size_bytes: int) -> None:
    """Undo `map_shared`."""
    _libc().munmap(address, size_bytes)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


def _checked(result: int) -> int:
    """Return a libc call's result, or raise the `OSError` that -1 stands for."""
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
