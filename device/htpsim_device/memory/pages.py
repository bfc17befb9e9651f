"""Real pages in a sealed memfd, which another process can map too."""

import errno
import os
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.memory import memfd
from htpsim_device.memory.memfd import Seal

Bytes = NDArray[np.uint8]


class Mapped:
    """A shared mapping of a file. Every NumPy view keeps it alive, so no view can dangle."""

    def __init__(self, descriptor: int, size_bytes: int, *, keep_descriptor: bool) -> None:
        """Map the file and take ownership of `descriptor`, which is closed now unless kept."""
        try:
            self.address = memfd.map_shared(descriptor, size_bytes)
        except OSError as error:
            os.close(descriptor)
            raise _host_refusal(error) from None
        self.size_bytes = size_bytes
        self.descriptor = descriptor if keep_descriptor else None
        if not keep_descriptor:
            os.close(descriptor)
        weakref.finalize(self, _release, self.address, size_bytes, self.descriptor).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (self.address, False),
        }


def _release(address: int, size_bytes: int, descriptor: int | None) -> None:
    memfd.unmap(address, size_bytes)
    if descriptor is not None:
        os.close(descriptor)


class Pages:
    """Mapped pages as an array of bytes and, if it was kept, the descriptor that shares them."""

    def __init__(self, descriptor: int, size_bytes: int, *, keep_descriptor: bool) -> None:
        """Map `descriptor` and take ownership of it, so the caller must not close it."""
        mapped = Mapped(descriptor, size_bytes, keep_descriptor=keep_descriptor)
        self.bytes: Bytes = np.asarray(mapped)
        self.descriptor = mapped.descriptor

    @classmethod
    def create(cls, size_bytes: int, *, keep_descriptor: bool) -> Self:
        """Make zeroed pages, which take no RAM until they are touched.

        The last quarter of the process's limit on open files is left for connections. Linux hands
        out the lowest free descriptor, so one in that quarter is closed once it has been mapped.
        """
        try:
            descriptor = memfd.create("htpsim")
        except OSError as error:
            raise _host_refusal(error) from None
        os.ftruncate(descriptor, size_bytes)
        # If a client could shrink the file, our next access would die of SIGBUS.
        memfd.add_seals(descriptor, Seal.SHRINK | Seal.GROW | Seal.SEAL)
        keep_descriptor = keep_descriptor and descriptor < _open_file_limit() * 3 // 4
        return cls(descriptor, size_bytes, keep_descriptor=keep_descriptor)

    def require_descriptor(self) -> int:
        """Return the descriptor by which another process can map these pages."""
        if self.descriptor is None:
            raise LimitExceeded(
                "these pages cannot be shared, because htpsim was near its limit of "
                f"{_open_file_limit()} open files when it made them. Use read() and write(), or "
                "raise the server's limit with `ulimit -n`."
            )
        return self.descriptor


def shareable_mapping(array: NDArray[Any]) -> Mapped | None:
    """Return the mapping behind an array, if the array is contiguous and can be shared by fd."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, Mapped) and owner.descriptor is not None and array.flags.c_contiguous:
        return owner
    return None


def _open_file_limit() -> int:
    return os.sysconf("SC_OPEN_MAX")


def _host_refusal(error: OSError) -> LimitExceeded:
    """Turn the operating system's refusal to make pages into an error for the caller."""
    if error.errno == errno.EMFILE:
        return LimitExceeded(
            f"htpsim has reached its limit of {_open_file_limit()} open files, and needs one to "
            "give a buffer pages. Raise it with `ulimit -n`."
        )
    return LimitExceeded(f"this machine cannot give the buffer pages: {error.strerror}")
