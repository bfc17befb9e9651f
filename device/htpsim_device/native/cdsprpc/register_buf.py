"""`remote_register_buf` and its kin: from a program's addresses to the device's buffers."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.calls import AttributeName, DeregisterFastrpc, RegisterFastrpc
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.memory.host import AddressAndFd
from htpsim_device.native.calls import RegisterBuf, RegisterDmaHandle, RegisterFd, Result
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.open_files import OpenFile, OpenFiles
from htpsim_device.native.process.state import (
    AddressRegistration,
    Allocation,
    DmaHandle,
    NativeProcess,
)
from htpsim_device.native.process.table import ProcessTable

_NOMAP = 16
_ATTRIBUTES: dict[int, AttributeName] = {
    2: "non_coherent",
    4: "coherent",
    8: "keep_map",
    _NOMAP: "nomap",
    32: "force_noflush",
    64: "force_noinvalidate",
    128: "try_map_static",
}
_DEREGISTER = -1
_MOST_DMA_HANDLES = 256


class RegisterBufHandlers:
    def __init__(
        self, core: Core, processes: ProcessTable, files: OpenFiles, registry: RegisteredRanges
    ) -> None:
        self._core = core
        self._processes = processes
        self._files = files
        self._registry = registry

    @handles(RegisterBuf)
    def register_buf(self, call: RegisterBuf) -> Result:
        if not (call.address and call.size):
            return Result()
        if call.fd == _DEREGISTER:
            with self._processes.calling(DeregisterFastrpc.call_name) as process:
                return self._deregister(process, call.address, call.size)
        with self._processes.calling(RegisterFastrpc.call_name) as process:
            self._count(self._entry_for(process, call), call.attributes)
            return Result()

    @handles(RegisterFd)
    def register_fd(self, call: RegisterFd) -> Result:
        with self._processes.calling(RegisterFastrpc.call_name) as process:
            if call.fd < 0 or not call.address:
                raise Violation(
                    catalogue.BAD_ARGUMENT,
                    f"remote_register_fd is given fd {call.fd} and a size of {call.size}.",
                    case="null",
                )
            file = self._files.open(AddressAndFd(call.address, call.fd), call.descriptor)
            registration = self._add(process, call, file, offset=0)
            registration.is_placeholder = True
            self._count(registration, 0)
            return Result()

    @handles(RegisterDmaHandle)
    def register_dma_handle(self, call: RegisterDmaHandle) -> Result:
        with self._processes.calling(RegisterFastrpc.call_name) as process:
            table = process.dma_handles
            if call.fd < 0 or call.attributes not in (0, _NOMAP):
                raise violations.rejected(
                    f"a dma handle is registered with fd {call.fd} and attributes "
                    f"{call.attributes}; it takes an open fd, and 0 or FASTRPC_ATTR_NOMAP."
                )
            earlier = table.get(call.fd)
            if earlier is None and len(table) == _MOST_DMA_HANDLES:
                raise violations.rejected(
                    f"{len(table)} fds are registered as dma handles, and no more can be.",
                    code="AEE_EINVHANDLE",
                    hint="Register a handle just before the call that passes it.",
                )
            # The table counts by number, and the number may name another file by now.
            file = self._files.open(AddressAndFd(0, call.fd), call.descriptor)
            done = self._files.use(file) if file else lambda: None
            table[call.fd] = DmaHandle(file, call.size, done, 1 + (earlier.uses if earlier else 0))
            if earlier:
                earlier.done()
            return Result()

    def add_rpcmem(self, process: NativeProcess, numbers: AddressAndFd, file: OpenFile) -> None:
        """The registry has learned of the buffer already."""
        size_bytes, made = file.buffer.size_bytes, self._core.current_event()
        entry = AddressRegistration(numbers.address, size_bytes, numbers.fd, made, file, offset=0)
        entry.count, entry.done = 1, self._files.use(file)
        process.registrations.add(entry)

    def drop_rpcmem(self, process: NativeProcess, freed: Allocation) -> None:
        """Only rpcmem's own registration goes. The program may undo its own afterwards."""
        for each in process.registrations.starting_at(freed.address):
            if each.size_bytes == freed.size_bytes:
                self._uncount(process, each)
                return

    def forget_within(self, process: NativeProcess, freed: Allocation) -> None:
        """Its addresses are about to mean something else."""
        for index in (process.registrations, process.inherited) if freed.file.users else ():
            for entry in [each for each in index if each.file is freed.file]:
                index.remove(entry)

    def _entry_for(self, process: NativeProcess, call: RegisterBuf) -> AddressRegistration:
        file = self._files.open(
            AddressAndFd(call.address - (call.offset or 0), call.fd), call.descriptor
        )
        entries = process.registrations.starting_at(call.address)
        same = next((e for e in entries if (e.size_bytes, e.fd) == (call.size, call.fd)), None)
        if same and (same.file, same.offset) == (file, call.offset):
            return same
        entry = self._add(process, call, file, call.offset)
        while same and same.count:  # The numbers have been reused, and mean the new file now.
            self._count(entry, 0)
            self._uncount(process, same)
        return entry

    def _add(
        self,
        process: NativeProcess,
        call: RegisterBuf | RegisterFd,
        file: OpenFile | None,
        offset: int | None,
    ) -> AddressRegistration:
        entry = AddressRegistration(
            call.address, call.size, call.fd, self._core.current_event(), file, offset
        )
        if file:
            entry.done = self._files.use(file)
        process.registrations.add(entry)
        return entry

    def _count(self, entry: AddressRegistration, attributes: int) -> None:
        entry.count += 1
        if known := _known_range(entry):
            names = tuple(name for bit, name in _ATTRIBUTES.items() if attributes & bit)
            self._registry.register(RegisterFastrpc(**dict(known), attributes=names))

    def _uncount(self, process: NativeProcess, entry: AddressRegistration) -> None:
        entry.count -= 1
        if known := _known_range(entry):
            self._registry.deregister(known)
        if entry.count == 0:
            process.registrations.remove(entry)
            entry.done()

    def _deregister(self, process: NativeProcess, address: int, size_bytes: int) -> Result:
        own = process.registrations.starting_at(address)
        if entry := next((each for each in own if each.size_bytes == size_bytes), None):
            self._uncount(process, entry)
            if entry.is_placeholder and entry.count == 0:
                return Result(release_address=address, release_bytes=size_bytes)
        elif own:
            raise _another_size(own[0], size_bytes)
        elif parents := [each.file for each in process.inherited.starting_at(address) if each.file]:
            self._core.raise_or_record(violations.inherited(parents[0].buffer, process.name))
        else:
            self._core.raise_or_record(
                Violation(
                    catalogue.BAD_FREE,
                    f"{address:#x} is deregistered from FastRPC, which has no registration there.",
                    case="unregistered",
                    address=address,
                    size=size_bytes,
                )
            )
        return Result()


def _known_range(entry: AddressRegistration) -> DeregisterFastrpc | None:
    """The part of a live buffer that the entry leads to."""
    if entry.file is None or entry.offset is None or entry.file.buffer.freed:
        return None
    buffer = entry.file.buffer
    size = min(entry.size_bytes, buffer.size_bytes - entry.offset)
    return DeregisterFastrpc(id=buffer.id, offset=entry.offset, size=size) if size > 0 else None


def _another_size(entry: AddressRegistration, size_bytes: int) -> Violation:
    return Violation(
        catalogue.BAD_FREE,
        f"{format_bytes(size_bytes)} at {entry.address:#x} are deregistered from FastRPC, but "
        f"{format_bytes(entry.size_bytes)} were registered at {entry.made.place}.",
        *([entry.file.buffer] if entry.file else []),
        hint="Deregister with the size that you registered.",
        events=[entry.made],
        case="another-size",
        size=size_bytes,
        registered_size=entry.size_bytes,
        aborts=True,
    )
