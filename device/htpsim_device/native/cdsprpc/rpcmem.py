"""Handles `rpcmem_alloc`, `rpcmem_free` and `rpcmem_to_fd`."""

from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.continuations import DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import GIB, format_bytes, plural
from htpsim_device.memory.host import AddressAndFd, HostMemory
from htpsim_device.native.calls import InvalidAccess, Result, RpcmemAlloc, RpcmemFree, RpcmemToFd
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.cdsprpc.register_buf import RegisterBufHandlers
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.state import Allocation, NativeProcess
from htpsim_device.native.process.table import ProcessTable

# How many freed allocations keep their addresses. That costs the program no memory.
_MOST_FREED = 1024
_MOST_FREED_BYTES = 64 * GIB
_NO_FD = -1


class Rpcmem:
    """Allocates a program's rpcmem, and recognizes pointers into what it has freed."""

    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        host: HostMemory,
        files: OpenFiles,
        registrations: RegisterBufHandlers,
    ) -> None:
        self._core = core
        self._processes = processes
        self._host = host
        self._files = files
        self._registrations = registrations

    @handles(RpcmemAlloc)
    def alloc(self, call: RpcmemAlloc) -> DriverCall[Result]:
        process = self._processes.caller
        if not 0 < call.size < 2**63:
            raise _no_such_size(call.size - 2**64 if call.size else 0)
        return DriverCall(partial(self._allocate, process, call))

    @handles(RpcmemFree)
    def free(self, call: RpcmemFree) -> Result:
        """Free an allocation, or report a wrong pointer or a second free. NULL does nothing.

        The addresses stay reserved for a while, so that a later use of them can be recognized.
        """
        process = self._processes.caller
        allocation = allocation_holding(process, call.address)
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
        """Return the fd of the allocation that starts at the address, or -1. Refuse a freed one."""
        process = self._processes.caller
        allocation = allocation_holding(process, call.address)
        if allocation is None:  # This is how a program asks whether a pointer is rpcmem.
            return Result(value=_NO_FD)
        if allocation in process.freed:
            raise _used_after_free(process, allocation, "to-fd")
        if allocation.address != call.address:
            self._core.record(_interior_has_no_fd(call.address, allocation))
            return Result(value=_NO_FD)
        return Result(value=allocation.buffer.require_fd("looked up"))

    @handles(InvalidAccess)
    def explain_invalid_access(self, call: InvalidAccess) -> Result:
        """Record a finding if the address that caused a SIGSEGV is in freed rpcmem."""
        process = self._processes.caller
        allocation = allocation_holding(process, call.address)
        if allocation and allocation in process.freed:
            violation = _used_after_free(process, allocation, "touched")
            offset = call.address - allocation.address
            violation.detail += f" The program touched its byte {offset}, and got SIGSEGV."
            violation.data["offset"] = offset
            self._core.record(violation)
        return Result()

    def _allocate(self, process: NativeProcess, call: RpcmemAlloc) -> Result:
        numbers = AddressAndFd(call.address, call.fd)
        buffer = self._host.allocate(call.size, "rpcmem", None, numbers=numbers)
        if not call.address or call.fd < 0:
            raise InvalidRequest(
                f"the program has no {'fd' if call.address else 'addresses'} left for "
                f"{format_bytes(call.size)}; see `ulimit -a`"
            )
        file = self._files.add_rpcmem(buffer)
        process.allocations.add(Allocation(call.address, call.size, file))
        self._registrations.add_rpcmem(process, call, file)
        return Result(pages=buffer.memory.pages)

    def _keep_addresses(self, process: NativeProcess, allocation: Allocation) -> Result:
        """Keep a freed allocation's addresses from reuse, and release the oldest if need be.

        The result tells the library which fd to close, and which ranges to protect and to unmap.
        """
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


def allocation_holding(process: NativeProcess, address: int) -> Allocation | None:
    """Return the allocation that holds `address`, or None.

    There are several only if the program unmapped one itself, and then the newest counts.
    """
    return next(reversed(process.allocations.holding(address)), None)


def _used_after_free(process: NativeProcess, freed: Allocation, case: Case) -> Violation:
    """Build `use-after-free`, or `wrong-process` if a forked child freed its parent's buffer."""
    if gone := freed.buffer.freed:
        return violations.used_after_free(gone, case)
    return lifetime_violations.foreign(freed.buffer, process.name)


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
    """Describe an address by its offset in an allocation."""
    offset = plural(address - allocation.address, "byte")
    return f"{address:#x}, which is {offset} into {allocation.buffer.with_origin}"


def _bad_free(address: int, around: Allocation | None) -> Violation:
    if around is None:
        return Violation(
            catalogue.BAD_FREE,
            f"rpcmem_free is given {address:#x}, which rpcmem never allocated, or which was "
            "freed too long ago to be tracked.",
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
        severity="warning",  # A program may well be asking whether the pointer has an fd.
        address=address,
        offset=address - around.address,
    )
