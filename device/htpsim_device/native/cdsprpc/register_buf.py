"""Handles `remote_register_buf`, `remote_register_fd` and `remote_register_dma_handle`."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.fastrpc.calls import AttributeName
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges, find_to_deregister
from htpsim_device.memory.host import AddressAndFd
from htpsim_device.memory.ranges import Span
from htpsim_device.native.calls import (
    RegisterBuf,
    RegisterDmaHandle,
    RegisterFd,
    Result,
    RpcmemAlloc,
)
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
_MOST_DMA_HANDLES = 256


class RegisterBufHandlers:
    """Keeps each process's registered addresses, and the ranges of buffers that they lead to."""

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
        if call.deregisters:
            return self._deregister(self._processes.caller, call.address, call.size)
        entry = self._register(self._processes.caller, call)
        if entry.range and entry.range.count:
            names = (name for bit, name in _ATTRIBUTES.items() if call.attributes & bit)
            self._registry.set_attributes(entry.range, names)
        return Result()

    @handles(RegisterFd)
    def register_fd(self, call: RegisterFd) -> Result:
        process = self._processes.caller
        if call.fd < 0 or not call.address:
            raise Violation(
                catalogue.BAD_ARGUMENT,
                f"remote_register_fd is given fd {call.fd} and a size of {call.size}.",
                case="null",
            )
        file = self._files.open(AddressAndFd(call.address, call.fd), call.descriptor)
        self._add(process, call, file, offset=0).is_placeholder = True
        return Result()

    @handles(RegisterDmaHandle)
    def register_dma_handle(self, call: RegisterDmaHandle) -> Result:
        table = self._processes.caller.dma_handles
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
        uses = 1 + (earlier.uses if earlier else 0)
        table[call.fd] = DmaHandle(file, call.size, self._files.use(file), uses)
        if earlier:
            earlier.done()
        return Result()

    def add_rpcmem(self, process: NativeProcess, call: RpcmemAlloc, file: OpenFile) -> None:
        """Register the addresses of a new rpcmem buffer, as rpcmem does for itself."""
        entry = self._add(process, call, file, offset=0)
        assert entry.range is not None
        self._registry.deregister(entry.range)  # `HostMemory` had counted this registration too.

    def drop_rpcmem(self, process: NativeProcess, freed: Allocation) -> None:
        """Undo the registration that rpcmem made for itself. The program's own ones stay."""
        for each in process.registrations.starting_at(freed.address):
            if each.size_bytes == freed.size_bytes:
                self._count_down(process, each)
                return

    def forget_within(self, process: NativeProcess, freed: Allocation) -> None:
        """Drop the registrations left in a freed buffer, whose addresses are about to be reused."""
        for index in (process.registrations, process.inherited) if freed.file.users else ():
            for entry in [each for each in index if each.file is freed.file]:
                index.remove(entry)

    def _register(self, process: NativeProcess, call: RegisterBuf) -> AddressRegistration:
        """Count one more registration of a range, which is new unless an equal one exists."""
        numbers = AddressAndFd(call.address - (call.offset or 0), call.fd)
        file = self._files.open(numbers, call.descriptor)
        entries = process.registrations.starting_at(call.address)
        same = next((e for e in entries if (e.size_bytes, e.fd) == (call.size, call.fd)), None)
        if same and (same.file, same.offset) == (file, call.offset):
            same.count += 1
            return same
        entry = self._add(process, call, file, call.offset)
        if same:  # The numbers have been reused, so its registrations mean the new file now.
            entry.count, same.count = same.count + 1, 1
            self._count_down(process, same)
        return entry

    def _add(
        self,
        process: NativeProcess,
        call: RegisterBuf | RegisterFd | RpcmemAlloc,
        file: OpenFile | None,
        offset: int | None,
    ) -> AddressRegistration:
        """Record a new registration, and tell FastRPC of the part of a buffer that it covers."""
        made, done = self._core.current_event(), self._files.use(file)
        entry = AddressRegistration(call.address, call.size, call.fd, made, file, offset, done)
        if file and offset is not None and offset < file.buffer.size_bytes:
            size_bytes = min(call.size, file.buffer.size_bytes - offset)
            entry.range = self._registry.register(file.buffer, Span(offset, size_bytes))
        process.registrations.add(entry)
        return entry

    def _count_down(self, process: NativeProcess, entry: AddressRegistration) -> None:
        """Undo one registration of a range, and remove the range with the last."""
        entry.count -= 1
        if entry.count == 0:
            if entry.range:
                self._registry.deregister(entry.range)
            process.registrations.remove(entry)
            entry.done()

    def _deregister(self, process: NativeProcess, address: int, size_bytes: int) -> Result:
        """Undo the registration at `address`. For a placeholder, have the library unmap it."""
        own = process.registrations.starting_at(address)
        parents = [each.file for each in process.inherited.starting_at(address) if each.file]
        if parents and not own:
            self._core.raise_or_record(violations.inherited(parents[0].buffer, process.name))
            return Result()
        buffers = [each.file.buffer for each in own[:1] if each.file]
        place = f"{address:#x}"
        if entry := find_to_deregister(
            self._core, own, size_bytes, place, buffers, address=address
        ):
            self._count_down(process, entry)
            if entry.is_placeholder and entry.count == 0:
                return Result(release_address=address, release_bytes=size_bytes)
        return Result()
