"""Resolves an invoke's pointers and fds to ranges of buffers, as the library and the driver do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.marshalling import QUIET_BYTES
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.memory.buffer import Buffer, Layout
from htpsim_device.memory.hazards import Agent
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.region import Region
from htpsim_device.native.calls import COPY, IGNORE, FdArgument, Pointer
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.state import AddressRegistration, NativeProcess

_MOST_COPIED_BYTES = 2**32 - 1  # No session could map a larger packet.


@dataclass(eq=False, repr=False, kw_only=True)
class CopiedArgument(Buffer):
    """A copy, for one call, of memory that only the program can reach."""

    def __str__(self) -> str:
        return f"the range at {self.address:#x}"


class Pointers:
    """Looks up each argument's address among the process's registrations."""

    def __init__(
        self, core: Core, host: HostMemory, mappings: Mappings, registry: RegisteredRanges
    ) -> None:
        self._core = core
        self._host = host
        self._mappings = mappings
        self._registry = registry

    def plan(self, process: NativeProcess, pointers: Sequence[Pointer]) -> list[int]:
        """Tell the library what to send for each pointer. `PlanInvoke` explains the numbers."""
        entries = [self._registration(process, each) for each in pointers]
        pairs = list(zip(pointers, entries, strict=True))
        fits = sum(each.size for each, entry in pairs if entry is None) <= _MOST_COPIED_BYTES
        return [_step(each, entry, may_copy=fits) for each, entry in pairs]

    def regions(
        self,
        process: NativeProcess,
        kernel: Kernel,
        pointers: Sequence[Pointer],
        roles: Sequence[str],
    ) -> list[Region]:
        """Return each pointer's range. One that is copied gets a zeroed `CopiedArgument`."""
        entries = [self._registration(process, each) for each in pointers]
        copied_bytes = sum(p.size for p, entry in zip(pointers, entries, strict=True) if not entry)
        if copied_bytes > _MOST_COPIED_BYTES:
            raise _too_much_to_copy(kernel, copied_bytes)
        memory, start, regions = self._host.new_memory(max(1, copied_bytes)), 0, []
        for pointer, entry, role in zip(pointers, entries, roles, strict=True):
            if entry:
                regions.append(self._shared(process, kernel, role, pointer, entry))
                continue
            if pointer.faults:
                raise _bad_pointer(process, kernel, role, pointer)
            buffer = CopiedArgument(
                buffer_kind="heap",
                memory=memory,
                layout=Layout((start,), pointer.size),
                address=pointer.address,
                fd=self._fd_mapped_at(kernel, pointer),
            )
            buffer.borrow_identity(kernel, kernel.created)
            self._core.call_context.on_end.append(buffer.release)
            regions.append(Region(buffer, 0, pointer.size))
            start += pointer.size
        return regions

    def of_dma_handle(self, process: NativeProcess, role: str, argument: FdArgument) -> Region:
        """Return the range of a dma handle, and use up one of its registrations."""
        handle, on_end = process.dma_handles.get(argument.fd), self._core.call_context.on_end
        if handle is None:
            raise Violation(
                catalogue.BAD_ARGUMENT,
                f"{role} passes fd {argument.fd}, which is not registered as a dma handle.",
                hint="Call `remote_register_dma_handle` before each call that passes the fd.",
            )
        handle.uses -= 1
        if handle.uses == 0:
            on_end.append(process.dma_handles.pop(argument.fd).done)
        if handle.file is None:
            raise violations.rejected(
                f"{role} passes fd {argument.fd}, which is not open on memory."
            )
        buffer = handle.file.buffer
        if buffer.freed:
            raise violations.used_after_free(buffer.freed, "argument")
        on_end.append(partial(self._registry.deregister, self._registry.register(buffer)))
        size_bytes = min(handle.size_bytes, buffer.size_bytes - argument.offset)
        return Region(buffer, argument.offset, max(0, size_bytes), role, "argument")

    def _registration(self, process: NativeProcess, pointer: Pointer) -> AddressRegistration | None:
        """Return the oldest registration that holds the argument's first byte, or None."""
        if pointer.size == 0:
            return None
        entries = process.registrations.holding(pointer.address) or [
            each
            for each in process.inherited.holding(pointer.address)
            if each.count and each.file and not each.file.buffer.freed
        ]
        # The mainline driver takes fd 0 to mean that an argument has no fd.
        if not entries or (entries[0].fd == 0 and self._core.settings.driver == "mainline"):
            return None
        return entries[0]

    def _shared(
        self,
        process: NativeProcess,
        kernel: Kernel,
        role: str,
        pointer: Pointer,
        entry: AddressRegistration,
    ) -> Region:
        """Return the range that a registered pointer leads to, or say why it leads to none."""
        if entry.file is None:
            raise _stale_fd(role, entry, "was not open on a dma-buf or a memfd")
        buffer = entry.file.buffer
        if buffer.freed:
            raise violations.used_after_free(buffer.freed, "argument")
        if buffer.process != process.name:
            self._core.raise_or_record(violations.inherited(buffer, process.name))
        mapping = self._mappings.find(kernel.session, entry.fd)
        if pointer.inode != entry.file.inode and not (mapping and mapping.buffer is buffer):
            raise _stale_fd(role, entry, "the program has closed since")
        if entry.offset is None:
            raise _not_its_mapping(role, entry, buffer)
        offset = entry.offset + pointer.address - entry.address
        return Region(buffer, offset, pointer.size, role, "argument")

    def _fd_mapped_at(self, kernel: Kernel, pointer: Pointer) -> int | None:
        """Return the fd of a mapping that holds `pointer`, so that `hidden-copy` can mention it."""
        if pointer.size <= QUIET_BYTES:
            return None
        for mapping in kernel.session.mappings.values():
            buffer = mapping.buffer
            within = 0 <= pointer.address - (buffer.address or 0) < buffer.size_bytes
            if within and not mapping.freed:
                return mapping.fd
        return None


def _step(pointer: Pointer, entry: AddressRegistration | None, *, may_copy: bool) -> int:
    """Return what the library must send for one pointer: an fd's number, `COPY` or `IGNORE`."""
    if entry:
        return entry.fd if entry.file else IGNORE
    return COPY if pointer.size and may_copy else IGNORE


def copy_in(inputs: Sequence[Region], payload: memoryview) -> None:
    """Fill the copied inputs, in order, from the bytes that the library sent.

    Inputs that are shared are skipped. Raises `InvalidRequest` if the payload has the wrong size.
    """
    copied = _copied(inputs)
    if payload.nbytes != (wanted := sum(each.size_bytes for each in copied)):
        raise InvalidRequest(f"the copied inputs have {wanted} bytes, but {payload.nbytes} came")
    rest = np.frombuffer(payload, np.uint8)
    for region in copied:
        for view in region.views(Agent.CPU):
            view[:], rest = rest[: view.size], rest[view.size :]


def copy_out(outputs: Sequence[Region]) -> memoryview:
    """Return the bytes of the outputs that are copied, end to end."""
    views = (view for each in _copied(outputs) for view in each.views(Agent.CPU))
    return memoryview(b"".join(view.data for view in views))


def _copied(regions: Sequence[Region]) -> list[Region]:
    return [each for each in regions if isinstance(each.buffer, CopiedArgument) and each.size_bytes]


def _too_much_to_copy(kernel: Kernel, copied_bytes: int) -> Violation:
    return Violation(
        catalogue.ADDRESS_SPACE_EXHAUSTED,
        f"a call to {kernel} would copy {format_bytes(copied_bytes)}, which no 32-bit session can "
        "map.",
        kernel,
        hint="Check the arguments' lengths, or pass less at a time.",
        case="argument",
        asked_bytes=copied_bytes,
    )


def _bad_pointer(process: NativeProcess, kernel: Kernel, role: str, pointer: Pointer) -> Violation:
    """Build the violation for a pointer that cannot be accessed, which may be freed rpcmem."""
    for allocation in process.allocations.holding(pointer.address):
        if gone := allocation.buffer.freed:
            return violations.used_after_free(gone, "argument")
    access = "read" if role.startswith("input") else "written"
    return violations.rejected(
        f"{role}, {format_bytes(pointer.size)} at {pointer.address:#x}, cannot be {access}.", kernel
    )


def _stale_fd(role: str, entry: AddressRegistration, state: str) -> Violation:
    """Build the violation for an argument whose registered fd is unusable, as `state` says."""
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"{role} lies in the range that was registered at {entry.made.place} with fd {entry.fd}, "
        f"which {state}.",
        hint="Keep the fd open until the range is deregistered, and deregister it before `munmap`.",
        events=[entry.made],
        case="AEE_EBADPARM",
        fd=entry.fd,
    )


def _not_its_mapping(role: str, entry: AddressRegistration, buffer: Buffer) -> Violation:
    """Build the violation for a range that was registered with an fd that it does not map."""
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"{role} lies in the range that was registered at {entry.made.place} with fd {entry.fd}, "
        "but that range is not a shared mapping of the fd. The DSP would get other bytes.",
        buffer,
        hint="Register the address that `mmap` gave for the fd, with MAP_SHARED.",
        events=[entry.made],
        fd=entry.fd,
    )
