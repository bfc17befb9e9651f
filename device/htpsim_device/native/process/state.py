"""What the library keeps for one process."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from htpsim_device.core.reporting.findings import Event
from htpsim_device.fastrpc.mappings import Mapping
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.native.calls import StatusEvent
from htpsim_device.native.process.address_index import AddressIndex
from htpsim_device.native.process.open_files import OpenFile


@dataclass(eq=False)
class Allocation:
    address: int
    size_bytes: int
    file: OpenFile

    @property
    def buffer(self) -> Buffer:
        return self.file.buffer


@dataclass(eq=False)
class AddressRegistration:
    """The library checks nothing, so an entry may lead nowhere."""

    address: int
    size_bytes: int
    fd: int
    made: Event
    file: OpenFile | None  # None if the fd was closed, or was no memory.
    offset: int | None  # In the file. None if the address is not a mapping of it.
    done: Callable[[], None] = lambda: None
    count: int = 0
    is_placeholder: bool = False


@dataclass(eq=False)
class DmaHandle:
    file: OpenFile | None
    size_bytes: int
    done: Callable[[], None]
    uses: int


class Callback(NamedTuple):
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
    maps: dict[int, Mapping] = field(default_factory=dict)  # The latest of each fd number.
    callbacks: list[Callback] = field(default_factory=list)


@dataclass(eq=False)
class NativeProcess:
    name: str
    allocations: AddressIndex[Allocation] = field(default_factory=AddressIndex)
    # Oldest first. Their addresses are kept from reuse, so a stale pointer is known for one.
    freed: deque[Allocation] = field(default_factory=deque)
    freed_bytes: int = 0
    registrations: AddressIndex[AddressRegistration] = field(default_factory=AddressIndex)
    inherited: AddressIndex[AddressRegistration] = field(default_factory=AddressIndex)
    dma_handles: dict[int, DmaHandle] = field(default_factory=dict)
    domain_states: dict[int, DomainState] = field(default_factory=dict)
    deliver: Callable[[StatusEvent], object] = lambda _: None

    def domain_state(self, domain: int) -> DomainState:
        return self.domain_states.setdefault(domain, DomainState(domain))

    def own_session(self, state: DomainState) -> Session | None:
        """The slot's session if it is open, which it is until it is closed, even when dead."""
        session = state.latest
        return session if session and not session.freed and session.process == self.name else None

    def forked(self, name: str) -> "NativeProcess":
        """A child has its parent's pointers and settings, but the objects stay the parent's."""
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
