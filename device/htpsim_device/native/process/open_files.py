"""The memory behind a program's fds: the device's own rpcmem, or a memfd in place of a dma-buf."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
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


class FileFacts(NamedTuple):
    """All that a handler learns from a descriptor. The journal keeps it, for a replay."""

    filesystem: int
    inode: int
    size_bytes: int


@dataclass(eq=False)
class OpenFile:
    """A process's buffer, with the inode that its fd had when the device learned of it."""

    buffer: Buffer
    inode: int
    users: int = 0  # Its registrations, dma handles and mappings.


class OpenFiles:
    """Finds the device's buffer for a program's fd, and makes one for memory that is new to it."""

    def __init__(self, core: Core, host: HostMemory) -> None:
        self._core = core
        self._host = host
        self._memories: WeakValueDictionary[tuple[int, int], Memory] = WeakValueDictionary()
        self._open: dict[tuple[str, int | None, Memory], OpenFile] = {}

    def add_rpcmem(self, buffer: Buffer) -> OpenFile:
        """Remember the file of a new rpcmem buffer, which the program is about to get."""
        facts = self._rpcmem_facts(buffer)
        self._memories[facts.filesystem, facts.inode] = buffer.memory
        return self._remember(buffer, facts.inode)

    def open(self, numbers: AddressAndFd, descriptor: int | None) -> OpenFile | None:
        """Return the caller's file for an fd, or None if the fd is not open on memory."""
        facts, process = self.facts(descriptor), self._core.call_context.process
        if facts is None:
            return None
        memory = self.memory_of(facts)
        if memory is None or memory.size_bytes < facts.size_bytes:  # Unlike a dma-buf, it can grow.
            size_bytes = facts.size_bytes
            self._core.limits.require("buffer_bytes", size_bytes, "the size of a program's memory")
            memory = self._adopt(descriptor, size_bytes)
            self._memories[facts.filesystem, facts.inode] = memory
        if known := self._open.get((process, numbers.fd, memory)):
            return known
        buffer = self._host.open(memory, "ion", process, f"fd {numbers.fd}", numbers=numbers)
        return self._remember(buffer, facts.inode)

    def facts(self, descriptor: int | None) -> FileFacts | None:
        """Identify a descriptor's file, or return None if it is not memory that can be read."""
        facts = None
        if descriptor is not None and _is_readable_memory(descriptor):
            status = os.fstat(descriptor)
            facts = FileFacts(status.st_dev, status.st_ino, status.st_size)
        self._core.call_context.learned["file"] = facts and facts._asdict()
        return facts

    def memory_of(self, facts: FileFacts) -> Memory | None:
        """Return the device's memory for a file, if it has any."""
        memory = self._memories.get((facts.filesystem, facts.inode))
        return memory if memory and memory.is_held else None

    def use(self, file: OpenFile | None) -> Callable[[], None]:
        """Count one use of a file, until the function that this returns is called.

        The device never sees the program's `close`. So the buffer for a file of the program's own
        is ended after its last use.
        """
        if file is None:
            return lambda: None

        def done() -> None:
            file.users -= 1
            if file.users == 0 and file.buffer.buffer_kind == "ion":
                self._core.objects.end(file.buffer)

        file.users += 1
        return done

    def _rpcmem_facts(self, buffer: Buffer) -> FileFacts:
        facts = self.facts(buffer.memory.pages.require_descriptor())
        assert facts is not None
        return facts

    def _remember(self, buffer: Buffer, inode: int) -> OpenFile:
        key = (buffer.process, buffer.fd, buffer.memory)
        file = self._open[key] = OpenFile(buffer, inode)
        buffer.on_release(lambda: self._open.pop(key, None))
        return file

    def _adopt(self, descriptor: int | None, size_bytes: int) -> Memory:
        """Map a program's file if that is safe, and else work on a copy of it."""
        assert descriptor is not None
        host = self._host
        # A huge page can be missing when it is touched, which is as fatal as a shorter file.
        if os.fstat(descriptor).st_blksize == PAGE_BYTES and _seal_for_mapping(descriptor):
            pages = Pages(os.dup(descriptor), size_bytes, keep_descriptor=False)
            return host.new_memory(size_bytes, pages=pages)
        copy = host.source(size_bytes)
        copy.require_descriptor()  # This shows that there is a descriptor to spare for `dup`.
        return CopiedFile(self._core, host.next_number(), host.source, os.dup(descriptor), copy)


def _is_readable_memory(descriptor: int) -> bool:
    # Only a file in memory has seals. Reading any other could keep the device waiting.
    if memfd.seals_of(descriptor) is None:
        return False
    return memfd.access_mode(descriptor) != os.O_WRONLY and os.fstat(descriptor).st_size > 0


def _seal_for_mapping(descriptor: int) -> bool:
    """Seal a file against shrinking if it allows that, and tell whether it can now be mapped."""
    with contextlib.suppress(PermissionError):
        memfd.add_seals(descriptor, Seal.SHRINK)  # A dma-buf cannot shrink either.
    seals = memfd.seals_of(descriptor) or Seal(0)
    writable = memfd.access_mode(descriptor) == os.O_RDWR and Seal.WRITE not in seals
    return writable and Seal.SHRINK in seals
