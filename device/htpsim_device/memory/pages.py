"""Real pages in a sealed memfd, which another process can map too.

What only Linux has is imported where it is used, so that an HTTP client can run anywhere.
"""

import ctypes
import errno
import mmap
import os
import weakref
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.errors import LimitExceeded

Bytes = NDArray[np.uint8]


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


class Mapped:
    """A shared mapping. Every NumPy view keeps it alive, so no view can dangle.

    It calls libc because Python's own `mmap` keeps a second descriptor open for each mapping.
    """

    def __init__(self, descriptor: int, size_bytes: int, *, keep_descriptor: bool) -> None:
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        self.address = _libc().mmap(None, size_bytes, protection, mmap.MAP_SHARED, descriptor, 0)
        self.size_bytes = size_bytes
        self.descriptor = descriptor if keep_descriptor and self.address != -1 else None
        if self.descriptor is None:
            os.close(descriptor)
        if self.address == -1:
            raise _host_refusal(ctypes.get_errno())
        weakref.finalize(self, _release, self.address, size_bytes, self.descriptor).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (self.address, False),
        }


def _release(address: int, size_bytes: int, descriptor: int | None) -> None:
    _libc().munmap(address, size_bytes)
    if descriptor is not None:
        os.close(descriptor)


class Pages:
    """Mapped pages, with the descriptor that hands them on if one was kept."""

    def __init__(self, descriptor: int, size_bytes: int, *, keep_descriptor: bool) -> None:
        """Takes `descriptor` over."""
        mapped = Mapped(descriptor, size_bytes, keep_descriptor=keep_descriptor)
        self.bytes: Bytes = np.asarray(mapped)
        self.descriptor = mapped.descriptor

    @classmethod
    def create(cls, size_bytes: int, *, keep_descriptor: bool) -> Self:
        """Zeroed pages that take no memory until they are touched.

        The last quarter of the process's open files is left for connections, so pages that are
        made beyond that point keep no descriptor. Descriptors are handed out lowest first.
        """
        import fcntl

        try:
            descriptor = os.memfd_create("htpsim", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        except OSError as error:
            raise _host_refusal(error.errno or 0) from None
        os.ftruncate(descriptor, size_bytes)
        # Were a client able to shrink the file, our next access would die of SIGBUS.
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        keep_descriptor = keep_descriptor and descriptor < _open_file_limit() * 3 // 4
        return cls(descriptor, size_bytes, keep_descriptor=keep_descriptor)

    def require_descriptor(self) -> int:
        if self.descriptor is None:
            raise LimitExceeded(
                "these pages cannot be shared, because htpsim was near its limit of "
                f"{_open_file_limit()} open files when it made them. Use read() and write(), or "
                "raise the server's limit with `ulimit -n`."
            )
        return self.descriptor


def shareable_mapping(array: NDArray[Any]) -> Mapped | None:
    """The mapping that an array lies in densely, if that has a descriptor to hand on."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, Mapped) and owner.descriptor is not None and array.flags.c_contiguous:
        return owner
    return None


def _open_file_limit() -> int:
    return os.sysconf("SC_OPEN_MAX")


def _host_refusal(number: int) -> LimitExceeded:
    if number == errno.EMFILE:
        return LimitExceeded(
            f"htpsim has reached its limit of {_open_file_limit()} open files, and needs one to "
            "give a buffer pages. Raise it with `ulimit -n`."
        )
    return LimitExceeded(f"this machine cannot give the buffer pages: {os.strerror(number)}")
