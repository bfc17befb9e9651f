"""The allocator `QnnHtpShared`, and the provider's cache of its tensors' registrations.

Both follow the real provider, in qnn_allocator.cc and qnn_context_mem_handle_manager.cc.
"""

from dataclasses import replace
from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.continuations import DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.region import Tensor
from htpsim_device.native.calls import Result
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem, allocation_holding
from htpsim_device.native.ort.calls import OrtAlloc, OrtFree
from htpsim_device.native.process.table import ProcessTable
from htpsim_device.qnn.contexts import Context
from htpsim_device.qnn.execution.bindings import Binding
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.registrations import Registration, Registrations


class SharedTensors:
    """Registers a tensor at its first run in a context, and finds it again by its address alone."""

    def __init__(
        self, core: Core, processes: ProcessTable, rpcmem: Rpcmem, registrations: Registrations
    ) -> None:
        self._core = core
        self._processes = processes
        self._rpcmem = rpcmem
        self._registrations = registrations
        # For each of the allocator's buffers, its registrations by context and offset.
        self._cache: dict[Buffer, dict[tuple[Context, int], Registration]] = {}

    @handles(OrtAlloc)
    def alloc(self, call: OrtAlloc) -> DriverCall[Result]:
        return replace(self._rpcmem.alloc(call), then=partial(self._track, call.address))

    @handles(OrtFree)
    def free(self, call: OrtFree) -> Result:
        process = self._processes.caller
        allocation = allocation_holding(process, call.address)
        is_its_start = allocation is not None and allocation.address == call.address
        if allocation and is_its_start and allocation.buffer.process == process.name:
            for registration in list(self._cache.get(allocation.buffer, {}).values()):
                self._core.objects.end(registration)
        return self._rpcmem.free(call)

    def tensor_at(self, address: int, graph: Graph, binding: Binding) -> Tensor:
        """Find the memory of a port that the program says is shared, and refuse any other kind."""
        process = self._processes.caller
        allocation = allocation_holding(process, address)
        if allocation and allocation.buffer.freed:
            raise lifetime_violations.used_after_end(allocation.buffer.freed)
        if allocation is None or allocation.buffer not in self._cache:
            raise _not_the_allocators(graph, binding, allocation.buffer if allocation else None)
        buffer = self._core.objects.use(Buffer, allocation.buffer.id)
        return Tensor(buffer, address - allocation.address, binding.port.dtype, binding.shape)

    def cached(self, graph: Graph, binding: Binding, tensor: Tensor) -> Registration | None:
        """Return the registration at a tensor's address. Its type and shape play no part."""
        registration = self._cache[tensor.buffer].get((graph.context, tensor.offset))
        if registration and tensor.size_bytes > registration.tensor.size_bytes:
            raise _outgrown(graph, binding, registration)
        return registration

    def register(self, context: Context, tensor: Tensor, name: str) -> Registration:
        """Register a tensor, until its buffer or its context is freed."""
        self._core.objects.require_not_stale(context)
        registration = self._registrations.register_new(context, tensor, "custom", name)
        entries, key = self._cache[tensor.buffer], (context, tensor.offset)
        entries[key] = registration
        registration.on_release(lambda: entries.pop(key))
        return registration

    def _track(self, address: int, result: Result) -> Result:
        allocation = allocation_holding(self._processes.caller, address)
        assert allocation is not None
        buffer = allocation.buffer
        self._cache[buffer] = {}
        buffer.on_release(lambda: self._cache.pop(buffer))
        return result


def _not_the_allocators(graph: Graph, binding: Binding, buffer: Buffer | None) -> Violation:
    where = f"{buffer.with_origin}, which is the program's own rpcmem" if buffer else "plain memory"
    return Violation(
        catalogue.NO_FD,
        f"{binding} of {graph} has the memory info of QnnHtpShared, but lies in {where}. The "
        "provider knows the fd only of what its own allocator gave.",
        graph,
        *filter(None, [buffer]),
        hint="Allocate it from QnnHtpShared, or give it the CPU's memory info for a copy.",
        tensor=binding.port.name,
    )


def _outgrown(graph: Graph, binding: Binding, registration: Registration) -> Violation:
    registered = registration.tensor
    return Violation(
        catalogue.OUT_OF_BOUNDS,
        f"{binding} of {graph} has {format_bytes(binding.size_bytes)}, but the provider has "
        f"{registration.with_origin} for its address, of {format_bytes(registered.size_bytes)}. "
        "It keeps one registration for each address.",
        graph,
        registration,
        registered.buffer,
        hint="Run the largest tensor at an address first, or give each size an address of its own.",
        tensor=binding.port.name,
        needed_bytes=binding.size_bytes,
        room_bytes=registered.size_bytes,
    )
