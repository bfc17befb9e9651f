"""The memory behind a program's fds: the device's own, or a memfd that stands in for a dma-buf."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from htpsim_device.core.core import Core
from htpsim_device.memory import memfd
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.host import AddressAndFd, HostMemory
from htpsim_device.memory.memfd import Seal
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.pages import Pages
from htpsim_device.memory.ranges import PAGE_BYTES
from htpsim_device.native.process.copied_file import CopiedFile


@dataclass(eq=False)
class OpenFile:
    """A process's buffer, by the fd and the file that it had when the device learned of it."""

    buffer: Buffer
    inode: int
    users: int = 0  # Its registrations and mappings.


class OpenFiles:
    def __init__(self, core: Core, host: HostMemory) -> None:
        self._core = core
        self._host = host
        self._memories: WeakValueDictionary[tuple[int, int], Memory] = WeakValueDictionary()
        self._open: dict[tuple[str, int | None, Memory], OpenFile] = {}
        self._copies_in_use: dict[CopiedFile, None] = {}

    def of_rpcmem(self, buffer: Buffer) -> OpenFile:
        status = os.fstat(buffer.memory.pages.require_descriptor())
        self._memories[status.st_dev, status.st_ino] = buffer.memory
        return self._remember(buffer, status.st_ino)

    def open(self, numbers: AddressAndFd, descriptor: int | None) -> OpenFile | None:
        """None unless the fd is open, and on memory."""
        if descriptor is None or not is_memory(descriptor):
            return None
        status, process = os.fstat(descriptor), self._core.call_context.process
        memory = self.memory_of(descriptor)
        if memory is None or memory.size_bytes < status.st_size:  # Unlike a dma-buf, it can grow.
            memory = self._adopt(descriptor, status)
        if known := self._open.get((process, numbers.fd, memory)):
            return known
        buffer = self._host.open(memory, "ion", process, f"fd {numbers.fd}", numbers=numbers)
        return self._remember(buffer, status.st_ino)

    def memory_of(self, descriptor: int) -> Memory | None:
        status = os.fstat(descriptor)
        memory = self._memories.get((status.st_dev, status.st_ino))
        return memory if memory and memory.is_held else None

    def use(self, file: OpenFile) -> Callable[[], None]:
        """The device sees no `close`, so a buffer of the program's ends with its last use."""

        def done() -> None:
            file.users -= 1
            if file.users == 0 and file.buffer.buffer_kind == "ion":
                self._core.objects.end(file.buffer)

        file.users += 1
        return done

    def write_back(self) -> None:
        for copied_file in list(self._copies_in_use):
            copied_file.write_back()

    def _remember(self, buffer: Buffer, inode: int) -> OpenFile:
        key = (buffer.process, buffer.fd, buffer.memory)
        file = self._open[key] = OpenFile(buffer, inode)
        buffer.on_release(lambda: self._open.pop(key, None))
        return file

    def _adopt(self, descriptor: int, status: os.stat_result) -> Memory:
        host, size_bytes = self._host, status.st_size
        self._core.limits.require("buffer_bytes", size_bytes, "the size of a program's memory")
        # A huge page can be missing when it is touched, which is as fatal as a shorter file.
        if status.st_blksize == PAGE_BYTES and _seal_for_mapping(descriptor):
            pages = Pages(os.dup(descriptor), size_bytes, keep_descriptor=False)
            memory = host.new_memory(size_bytes, pages=pages)
        else:
            copy = host.source(size_bytes)
            copy.require_descriptor()  # Which shows that there is a descriptor to spare.
            memory = CopiedFile(
                host.next_number(), host.source, os.dup(descriptor), copy, self._copies_in_use
            )
        self._memories[status.st_dev, status.st_ino] = memory
        return memory


def is_memory(descriptor: int) -> bool:
    """Only a file in memory has seals, and so no read of one can keep the device waiting."""
    if memfd.seals_of(descriptor) is None:
        return False
    return memfd.access_mode(descriptor) != os.O_WRONLY and os.fstat(descriptor).st_size > 0


def _seal_for_mapping(descriptor: int) -> bool:
    """A dma-buf cannot shrink either, so the seal takes nothing from a program."""
    with contextlib.suppress(PermissionError):
        memfd.add_seals(descriptor, Seal.SHRINK)
    seals = memfd.seals_of(descriptor) or Seal(0)
    writable = memfd.access_mode(descriptor) == os.O_RDWR and Seal.WRITE not in seals
    return writable and Seal.SHRINK in seals
