"""Real pages in a sealed memfd, which another process can map too.

What only Linux has is imported where it is used, so that an HTTP client can run anywhere.
"""

import ctypes
import errno
import mmap
import os
import weakref
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.errors import LimitExceeded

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

    def __init__(self, descriptor: int, size_bytes: int) -> None:
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = _libc().mmap(None, size_bytes, protection, mmap.MAP_SHARED, descriptor, 0)
        if address == -1:
            raise _host_refusal(ctypes.get_errno())
        weakref.finalize(self, _libc().munmap, address, size_bytes).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (address, False),
        }


class Pages:
    """Mapped pages, with the descriptor that hands them on if one was kept."""

    def __init__(self, descriptor: int, size_bytes: int, *, keep_descriptor: bool) -> None:
        """Takes `descriptor` over."""
        close = weakref.finalize(self, os.close, descriptor)
        self.bytes: Bytes = np.asarray(Mapped(descriptor, size_bytes))
        self.descriptor = descriptor if keep_descriptor else None
        if not keep_descriptor:
            close()

    @classmethod
    def create(cls, size_bytes: int, *, keep_descriptor: bool) -> Self:
        """Zeroed pages that take no memory until they are touched."""
        import fcntl

        try:
            descriptor = os.memfd_create("htpsim", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        except OSError as error:
            raise _host_refusal(error.errno or 0) from None
        os.ftruncate(descriptor, size_bytes)
        # Were a client able to shrink the file, our next access would die of SIGBUS.
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        return cls(descriptor, size_bytes, keep_descriptor=keep_descriptor)


def _host_refusal(number: int) -> LimitExceeded:
    if number == errno.EMFILE:
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return LimitExceeded(
            f"htpsim has reached its limit of {limit} open files, and needs one for each buffer "
            "that has been touched. Raise it with `ulimit -n`."
        )
    return LimitExceeded(f"this machine cannot give the buffer pages: {os.strerror(number)}")
