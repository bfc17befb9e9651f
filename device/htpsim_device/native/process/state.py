"""The state that the real library would keep in each process."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from htpsim_device.core.reporting.findings import Event
from htpsim_device.fastrpc.registered_ranges import RegisteredRange
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.native.calls import StatusEvent
from htpsim_device.native.process.address_index import AddressIndex
from htpsim_device.native.process.open_files import OpenFile


@dataclass(eq=False)
class Allocation:
    """The addresses of one `rpcmem_alloc`. It is kept for a while after they are freed."""

    address: int
    size_bytes: int
    file: OpenFile

    @property
    def buffer(self) -> Buffer:
        return self.file.buffer


@dataclass(eq=False)
class AddressRegistration:
    """A range of addresses that is registered with an fd.

    The library checks nothing when it registers, so the fd may be closed or the wrong one.
    """

    address: int
    size_bytes: int
    fd: int
    made: Event
    file: OpenFile | None  # None if the fd was closed, or was no memory.
    offset: int | None  # In the file. None if the address is not a mapping of it.
    done: Callable[[], None]  # Ends its use of `file`.
    range: RegisteredRange | None = None  # The part of a buffer that it leads to, if any.
    count: int = 1  # How many deregistrations it takes to end it.
    is_placeholder: bool = False


@dataclass(eq=False)
class DmaHandle:
    """An fd that may be passed to an invoke, as many times as it was registered."""

    file: OpenFile | None
    size_bytes: int
    done: Callable[[], None]
    uses: int


class Callback(NamedTuple):
    """A status callback, as two pointers of the program's."""

    function: int
    context: int


@dataclass(eq=False)
class DomainState:
    """One effective domain, which is a DSP and one of the process's sessions on it."""

    domain: int
    unsigned: bool = False
    reserved: bool = False
    killed: bool = False  # At the program's own request.
    latest: Session | None = None  # It may have ended, or be that of a parent process.
    callbacks: list[Callback] = field(default_factory=list)


@dataclass(eq=False)
class NativeProcess:
    """One process's allocations, registrations, dma handles and domains."""

    name: str
    allocations: AddressIndex[Allocation] = field(default_factory=AddressIndex)
    # Oldest first. Their addresses are not reused, so that a stale pointer can be recognized.
    freed: deque[Allocation] = field(default_factory=deque)
    freed_bytes: int = 0
    registrations: AddressIndex[AddressRegistration] = field(default_factory=AddressIndex)
    inherited: AddressIndex[AddressRegistration] = field(default_factory=AddressIndex)
    dma_handles: dict[int, DmaHandle] = field(default_factory=dict)
    domain_states: dict[int, DomainState] = field(default_factory=dict)
    deliver: Callable[[StatusEvent], object] = lambda _: None
    on_exit: dict[str, Callable[[], object]] = field(default_factory=dict)  # By what each clears.

    def domain_state(self, domain: int) -> DomainState:
        return self.domain_states.setdefault(domain, DomainState(domain))

    def own_session(self, state: DomainState) -> Session | None:
        """Return the domain's session if this process has it open, even if it is dead."""
        session = state.latest
        return session if session and not session.freed and session.process == self.name else None

    def forked(self, name: str) -> "NativeProcess":
        """Return the state of a child: the same pointers and settings, but no objects."""
        child = NativeProcess(name, freed=self.freed.copy(), freed_bytes=self.freed_bytes)
        for allocation in self.allocations:
            child.allocations.add(allocation)
        for registration in (*self.inherited, *self.registrations):
            child.inherited.add(registration)
        for domain, state in self.domain_states.items():
            child.domain_states[domain] = DomainState(
                domain, state.unsigned, state.reserved, latest=state.latest
            )
        return child
