"""Models `remote_register_buf`, which tells FastRPC of ranges that it need not copy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

from htpsim_device.core.api.calls import Reply, handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.calls import (
    AttributeName,
    DeregisterFastrpc,
    KnownRange,
    RegisterFastrpc,
)
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import Span
from htpsim_device.memory.region import require_within

_CLIENT_DOES_CACHE_WORK = {"force_noflush", "force_noinvalidate"}


@dataclass(eq=False)
class RegisteredRange:
    """A range of a buffer that FastRPC can pass with no copy."""

    buffer: Buffer
    span: Span
    made: Event
    count: int = 0
    attributes: tuple[AttributeName, ...] = ()
    # What its attributes caused, by session or by name, to be undone with the last deregistration.
    effects: dict[object, Callable[[], object]] = field(default_factory=dict)

    @property
    def size_bytes(self) -> int:
        return self.span.size


class _Registered(Protocol):
    """A registration, whether it is known by its place in a buffer or by its address."""

    @property
    def size_bytes(self) -> int: ...

    @property
    def made(self) -> Event: ...


EntryT = TypeVar("EntryT", bound=_Registered)


class RegisteredRanges:
    """Keeps the registered ranges of every buffer.

    This is the library's own bookkeeping, so it needs no session and survives a restart.
    """

    def __init__(self, core: Core, sessions: Sessions, mappings: Mappings) -> None:
        self._core = core
        self._sessions = sessions
        self._mappings = mappings
        self._entries: dict[Buffer, dict[Span, RegisteredRange]] = {}
        self._static: dict[RegisteredRange, None] = {}

    def covering(self, buffer: Buffer, offset: int) -> RegisteredRange | None:
        """Return the oldest registered range that holds the byte at `offset`, or None."""
        entries = self._entries.get(buffer, {}).values()
        return next((e for e in entries if e.span.start <= offset < e.span.end), None)

    def knows(self, buffer: Buffer) -> bool:
        """Tell whether any range of the buffer is registered."""
        return bool(self._entries.get(buffer))

    @handles(RegisterFastrpc)
    def handle_register(self, call: RegisterFastrpc) -> KnownRange:
        buffer, span = self._range(call)
        buffer.require_fd("registered with FastRPC")
        entry = self.register(buffer, span)
        self.set_attributes(entry, call.attributes)
        return KnownRange(
            offset=span.start, size=span.size, count=entry.count, attributes=list(entry.attributes)
        )

    @handles(DeregisterFastrpc)
    def handle_deregister(self, call: DeregisterFastrpc) -> Reply:
        buffer, span = self._range(call)
        starting_there = [
            e for s, e in self._entries.get(buffer, {}).items() if s.start == span.start
        ]
        place = f"offset {span.start} of {buffer}"
        if entry := find_to_deregister(
            self._core, starting_there, span.size, place, [buffer], offset=span.start
        ):
            self.deregister(entry)
        return Reply()

    def register(self, buffer: Buffer, span: Span | None = None) -> RegisteredRange:
        """Count one registration of a range, by default of the whole buffer."""
        span = span or Span(0, buffer.size_bytes)
        if buffer not in self._entries:
            self._entries[buffer] = {}
            buffer.on_release(partial(self._forget, buffer))
        entry = self._entries[buffer].setdefault(
            span, RegisteredRange(buffer, span, self._core.current_event())
        )
        entry.count += 1
        return entry

    def deregister(self, entry: RegisteredRange) -> None:
        """Undo one registration. It does nothing if the buffer has been freed since."""
        if entry.count == 1:
            self._undo(self._entries[entry.buffer].pop(entry.span))
        elif entry.count:
            entry.count -= 1

    def set_attributes(self, entry: RegisteredRange, attributes: Iterable[AttributeName]) -> None:
        """Apply a registration's attributes. With none, the earlier ones stay."""
        entry.attributes = tuple(dict.fromkeys(attributes)) or entry.attributes
        buffer, settings = entry.buffer, self._core.settings
        if (
            not settings.io_coherent
            and settings.driver == "android"
            and _CLIENT_DOES_CACHE_WORK.intersection(entry.attributes)
            and "caches" not in entry.effects
        ):
            entry.effects["caches"] = buffer.memory.leave_caches_to_client(self._core.current_event)
        if "try_map_static" in entry.attributes:
            self._static[entry] = None
            for session in self._sessions.open_in(buffer.process):
                self._try_to_map(entry, session)

    def map_static_buffers(self, session: Session) -> None:
        """Map into a new session each range that its process registered with `try_map_static`."""
        for entry in self._static:
            if entry.buffer.process == session.process:
                self._try_to_map(entry, session)

    def keep_mapped(self, entry: RegisteredRange, session: Session) -> None:
        """Keep a call's argument mapped until it is deregistered, as Android's `keep_map` does."""
        if entry.count and (session, "kept") not in entry.effects:
            claim = Claim.for_buffer(entry.buffer)
            entry.effects[session, "kept"] = self._sessions.charge(session, [claim])

    def _try_to_map(self, entry: RegisteredRange, session: Session) -> None:
        """Map a range's buffer, unless its fd is mapped already or the session has no room."""
        buffer = entry.buffer
        if self._mappings.find(session, buffer.fd) is None and session.space.has_room(
            [Claim.for_buffer(buffer)]
        ):
            mapping = self._mappings.add(session, buffer, "static", implicit=True)
            entry.effects[session] = partial(self._core.objects.end, mapping)

    def _range(self, call: RegisterFastrpc | DeregisterFastrpc) -> tuple[Buffer, Span]:
        """Return the buffer and the range that a request names, after checking its bounds."""
        buffer = self._core.objects.use(Buffer, call.id)
        size_bytes = call.size or max(1, buffer.size_bytes - call.offset)
        require_within(buffer, call.offset, size_bytes)
        return buffer, Span(call.offset, size_bytes)

    def _forget(self, buffer: Buffer) -> None:
        for entry in self._entries.pop(buffer).values():
            self._undo(entry)

    def _undo(self, entry: RegisteredRange) -> None:
        """End a registration whatever its count, and undo the effects of its attributes."""
        entry.count = 0
        self._static.pop(entry, None)
        for undo in entry.effects.values():
            undo()


def find_to_deregister(
    core: Core,
    starting_there: Sequence[EntryT],
    size_bytes: int,
    place: str,
    subjects: Sequence[Buffer],
    **data: Any,
) -> EntryT | None:
    """Return the registration of this size among those that start at `place`.

    If there is none it reports `bad-free`, and returns None where the mode lets that pass.
    """
    if entry := next((each for each in starting_there if each.size_bytes == size_bytes), None):
        return entry
    asked = f"{format_bytes(size_bytes)} at {place} are deregistered from FastRPC"
    if not starting_there:
        detail = f"{asked}, which has no registration there."
        core.raise_or_record(
            Violation(
                catalogue.BAD_FREE, detail, *subjects, case="unregistered", size=size_bytes, **data
            )
        )
        return None
    other = starting_there[0]
    raise Violation(
        catalogue.BAD_FREE,
        f"{asked}, but {format_bytes(other.size_bytes)} were registered at {other.made.place}.",
        *subjects,
        hint="Deregister with the size that you registered.",
        events=[other.made],
        case="another-size",
        size=size_bytes,
        registered_size=other.size_bytes,
        aborts=True,
        **data,
    )
