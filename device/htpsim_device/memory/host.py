"""The host's side of memory: the ION heap, and each process's fds and addresses."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.call_context import MAIN_PROCESS
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject, FreedRecord
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.memory import usage_table
from htpsim_device.memory.buffer import Buffer, Layout
from htpsim_device.memory.calls import BufferKind
from htpsim_device.memory.memory import Memory, PageSource
from htpsim_device.memory.pages import Pages
from htpsim_device.memory.ranges import PAGE_BYTES, RangeAllocator, Span, round_up

_FDS = Span(3, 2**31)  # After the three standard streams.
_ADDRESSES = Span(0x70_0000_0000, 2**52)  # Looks like Android's, and is exact in JSON.


class AddressAndFd(NamedTuple):
    """The real address and fd of a native program's buffer, used in place of simulated ones."""

    address: int
    fd: int


class _Process:
    """One process's free fds and addresses, and the buffer that each used one names."""

    def __init__(self) -> None:
        self.fds = RangeAllocator(_FDS)
        self.addresses = RangeAllocator(_ADDRESSES)
        self.by_number: dict[str, Buffer] = {}  # As "fd 3" or "address 0x7000000000".

    def forget(self, number: str, buffer: Buffer) -> None:
        """Drop a buffer's entry, unless a native program has reused the number for another one."""
        if self.by_number.get(number) is buffer:
            del self.by_number[number]


class HostMemory:
    """Allocates the host's buffers, and keeps the ION heap within its capacity."""

    def __init__(self, core: Core, source: PageSource) -> None:
        self._core = core
        self.source = source
        self.next_number = count(1).__next__
        self._processes: defaultdict[str, _Process] = defaultdict(_Process)
        self._heap: dict[Memory, Buffer] = {}  # Each ION memory, with its first buffer.
        self.heap_used_bytes = 0
        # FastRPC sets this, so that it can register each new rpcmem buffer.
        self.on_rpcmem: Callable[[Buffer], object] = lambda _: None

    def new_memory(
        self,
        size_bytes: int,
        on_free: Callable[[], object] = lambda: None,
        pages: Pages | None = None,
    ) -> Memory:
        """Make a memory that has no buffer yet, and that does not count against the ION heap."""
        return Memory(self.next_number(), size_bytes, self.source, on_free, pages)

    def allocate(
        self,
        size_bytes: int,
        kind: BufferKind,
        name: str | None,
        owner: DeviceObject | None = None,
        numbers: AddressAndFd | None = None,
    ) -> Buffer:
        """Allocate memory and return its buffer, which is the caller's unless `owner` is given."""
        heap_bytes = 0 if kind == "heap" else round_up(size_bytes, PAGE_BYTES)
        if self.heap_used_bytes + heap_bytes > self._core.settings.host_heap_bytes:
            raise self._heap_exhausted(heap_bytes)
        self._core.limits.require("buffer_bytes", size_bytes, "the buffer's bytes")

        def give_back() -> None:
            self.heap_used_bytes -= heap_bytes
            self._heap.pop(memory, None)

        memory = self.new_memory(size_bytes, give_back)
        process = owner.process if owner else self._core.call_context.process
        self.heap_used_bytes += heap_bytes  # If `open` fails, `give_back` undoes this.
        buffer = self.open(memory, kind, process, name, owner, numbers)
        if heap_bytes:
            self._heap[memory] = buffer
        if kind == "rpcmem":
            self.on_rpcmem(buffer)
        return buffer

    def open(
        self,
        memory: Memory,
        kind: BufferKind,
        process: str,
        name: str | None,
        owner: DeviceObject | None = None,
        numbers: AddressAndFd | None = None,
    ) -> Buffer:
        """Give a process a buffer on `memory`, by default with its lowest free fd and address."""
        buffer = Buffer(
            name=name,
            owner=owner,
            implicit=owner is not None,
            buffer_kind=kind,
            memory=memory,
            layout=Layout((0,), memory.size_bytes),
        )
        tables = self._processes[process]
        buffer.on_release(lambda: self._forget_if_empty(process))
        if numbers:
            buffer.address, buffer.fd = numbers
        else:
            paged_bytes = round_up(memory.size_bytes, PAGE_BYTES)
            buffer.address = _lease(buffer, tables.addresses, paged_bytes)
            buffer.fd = None if kind == "heap" else _lease(buffer, tables.fds, 1)
        labels = [f"fd {buffer.fd}"] * (buffer.fd is not None) + [f"address {buffer.address:#x}"]
        for label in labels:
            tables.by_number[label] = buffer
            buffer.on_release(partial(tables.forget, label, buffer))
        buffer.on_use_after_free = partial(self._used_after_free, labels)
        return self._core.objects.add(buffer, process=process)

    def _used_after_free(self, numbers: list[str], gone: FreedRecord) -> Violation:
        """Build a use-after-free that also names any buffer that now has the same fd or address."""
        tables = self._processes.get(gone.process)
        now = tables.by_number if tables else {}
        return lifetime_violations.used_after_free(gone, {n: now[n] for n in numbers if n in now})

    def _forget_if_empty(self, process: str) -> None:
        """Drop the tables of a process that has no buffers.

        The main process keeps its own, or a loop of alloc and free would rebuild them each time.
        """
        if process != MAIN_PROCESS and not self._processes[process].by_number:
            del self._processes[process]

    def _heap_exhausted(self, asked_bytes: int) -> Violation:
        capacity_bytes = self._core.settings.host_heap_bytes
        free_bytes = capacity_bytes - self.heap_used_bytes
        top = usage_table.largest(
            usage_table.holder_of(
                buffer,
                round_up(memory.size_bytes, PAGE_BYTES),
                f"{buffer} (freed, but still mapped or shared)" if buffer.freed else None,
            )
            for memory, buffer in self._heap.items()
        )
        return Violation(
            catalogue.ADDRESS_SPACE_EXHAUSTED,
            f"the host's ION heap has no room for {format_bytes(asked_bytes)}: "
            f"{format_bytes(free_bytes)} of {format_bytes(capacity_bytes)} are free."
            + (" Its largest holders:" if top else "")
            + usage_table.table(usage_table.rows(top)),
            hint="Free buffers that are no longer needed; another session would not help.",
            case="host-heap",
            space="host-heap",
            asked_bytes=asked_bytes,
            free_bytes=free_bytes,
            largest_gap_bytes=free_bytes,
            capacity_bytes=capacity_bytes,
            holders=[holder.data() for holder in top],
        )


def _lease(buffer: Buffer, numbers: RangeAllocator, size: int) -> int:
    """Take the lowest `size` free fds or addresses for as long as `buffer` lives."""
    span = numbers.take_lowest(size)
    if span is None:
        buffer.release()
        raise LimitExceeded("the simulated process has run out of host addresses")
    buffer.on_release(lambda: numbers.give_back(span))
    return span.start
