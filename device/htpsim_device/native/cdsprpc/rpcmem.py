"""`rpcmem_alloc`, `rpcmem_free` and `rpcmem_to_fd`."""

from htpsim_device.control.faults import Faults
from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import GIB, format_bytes, plural
from htpsim_device.memory.calls import Alloc
from htpsim_device.memory.host import AddressAndFd, HostMemory
from htpsim_device.native.calls import Result, RpcmemAlloc, RpcmemFree, RpcmemToFd
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.cdsprpc.register_buf import RegisterBufHandlers
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.state import Allocation, NativeProcess
from htpsim_device.native.process.table import ProcessTable

# How much that was freed keeps its addresses. These cost the program no memory.
_MOST_FREED = 1024
_MOST_FREED_BYTES = 64 * GIB
_NO_FD = -1


class Rpcmem:
    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        faults: Faults,
        host: HostMemory,
        files: OpenFiles,
        registrations: RegisterBufHandlers,
    ) -> None:
        self._core = core
        self._processes = processes
        self._faults = faults
        self._host = host
        self._files = files
        self._registrations = registrations

    @handles(RpcmemAlloc)
    def alloc(self, call: RpcmemAlloc) -> Result:
        with self._processes.calling(Alloc.call_name) as process:
            if not 0 < call.size < 2**63:
                raise _no_such_size(call.size - 2**64 if call.size else 0)
            self._faults.apply(Alloc(size=min(call.size, MAX_NUMBER)))
            numbers = AddressAndFd(call.address, call.fd)
            buffer = self._host.allocate(call.size, "rpcmem", None, numbers=numbers)
            if not call.address or call.fd < 0:
                raise LimitExceeded(
                    f"the program has no {'fd' if call.address else 'addresses'} left for "
                    f"{format_bytes(call.size)}; see `ulimit -a`"
                )
            file = self._files.of_rpcmem(buffer)
            process.allocations.add(Allocation(call.address, call.size, file))
            self._registrations.add_rpcmem(process, numbers, file)
            return Result(pages=buffer.memory.pages)

    @handles(RpcmemFree)
    def free(self, call: RpcmemFree) -> Result:
        with self._processes.calling("free") as process:
            allocation = _holding(process, call.address)
            if allocation is None or allocation.address != call.address:
                if call.address:
                    self._core.raise_or_record(_bad_free(call.address, allocation))
                return Result()
            buffer = allocation.buffer
            if allocation in process.freed:
                gone = buffer.freed or lifetime_violations.Forgotten(buffer.id)
                self._core.raise_or_record(lifetime_violations.deleted_after_end(gone))
                return Result()
            if buffer.process != process.name:
                self._core.raise_or_record(violations.inherited(buffer, process.name))
            else:
                self._core.objects.delete(buffer)
                self._registrations.drop_rpcmem(process, allocation)
            return self._keep_addresses(process, allocation)

    @handles(RpcmemToFd)
    def to_fd(self, call: RpcmemToFd) -> Result:
        with self._processes.calling(call.call_name) as process:
            allocation = _holding(process, call.address)
            if allocation is None:  # This is how a program asks whether a pointer is rpcmem.
                return Result(value=_NO_FD)
            buffer = allocation.buffer
            if allocation in process.freed:
                gone = buffer.freed
                raise (
                    violations.used_after_free(gone, "to-fd")
                    if gone
                    else lifetime_violations.foreign(buffer, process.name)
                )
            if allocation.address != call.address:
                raise _interior_has_no_fd(call.address, allocation)
            return Result(value=buffer.require_fd("looked up"))

    def _keep_addresses(self, process: NativeProcess, allocation: Allocation) -> Result:
        result = Result(value=allocation.buffer.require_fd("closed"))
        result.freed_bytes = allocation.size_bytes
        if len(process.freed) >= _MOST_FREED or process.freed_bytes > _MOST_FREED_BYTES:
            oldest = process.freed.popleft()
            process.freed_bytes -= oldest.size_bytes
            process.allocations.remove(oldest)
            self._registrations.forget_within(process, oldest)
            result.release_address, result.release_bytes = oldest.address, oldest.size_bytes
        process.freed.append(allocation)
        process.freed_bytes += allocation.size_bytes
        return result


def _holding(process: NativeProcess, address: int) -> Allocation | None:
    """The newest, should the program have unmapped an older one behind the library's back."""
    return next(reversed(process.allocations.holding(address)), None)


def _no_such_size(size: int) -> Violation:
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"rpcmem is asked for {size} bytes.",
        hint="`rpcmem_alloc` takes an int, so 2 GiB and more need `rpcmem_alloc2`."
        if size
        else "Allocate nothing for an empty tensor.",
        case="null",
        size=size,
    )


def _inside(address: int, allocation: Allocation) -> str:
    offset = plural(address - allocation.address, "byte")
    return f"{address:#x}, which is {offset} into {allocation.buffer.with_origin}"


def _bad_free(address: int, around: Allocation | None) -> Violation:
    if around is None:
        return Violation(
            catalogue.BAD_FREE,
            f"rpcmem_free is given {address:#x}, which rpcmem did not allocate, or long ago.",
            hint="Release it with the allocator that it came from.",
            case="pointer",
            address=address,
        )
    return Violation(
        catalogue.BAD_FREE,
        f"rpcmem_free is given {_inside(address, around)}. Nothing is freed.",
        around.buffer,
        hint="Keep the pointer that rpcmem_alloc returned, and free that.",
        case="pointer",
        address=address,
        offset=address - around.address,
    )


def _interior_has_no_fd(address: int, around: Allocation) -> Violation:
    return Violation(
        catalogue.NO_FD,
        f"rpcmem_to_fd is given {_inside(address, around)}.",
        around.buffer,
        hint="Look up the pointer that rpcmem_alloc returned, and keep the offset beside the fd.",
        case="to-fd",
        address=address,
        offset=address - around.address,
    )
