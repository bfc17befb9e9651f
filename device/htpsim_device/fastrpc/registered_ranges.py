"""`remote_register_buf`: the ranges that FastRPC knows to have an fd, and so need not copy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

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
    buffer: Buffer
    span: Span
    made: Event
    count: int = 0
    attributes: tuple[AttributeName, ...] = ()
    # What its attributes caused, by session or by name, to be undone with the last deregistration.
    effects: dict[object, Callable[[], object]] = field(default_factory=dict)


class RegisteredRanges:
    """It is the library's own bookkeeping, so it needs no session and survives a restart."""

    def __init__(self, core: Core, sessions: Sessions, mappings: Mappings) -> None:
        self._core = core
        self._sessions = sessions
        self._mappings = mappings
        self._entries: dict[Buffer, dict[Span, RegisteredRange]] = {}
        self._static: dict[RegisteredRange, None] = {}

    def covering(self, buffer: Buffer, offset: int) -> RegisteredRange | None:
        """The oldest entry that holds a range's first byte, which is all the library looks at."""
        entries = self._entries.get(buffer, {}).values()
        return next((e for e in entries if e.span.start <= offset < e.span.end), None)

    def knows(self, buffer: Buffer) -> bool:
        return bool(self._entries.get(buffer))

    def learn(self, buffer: Buffer, span: Span | None = None) -> RegisteredRange:
        span = span or Span(0, buffer.size_bytes)
        if buffer not in self._entries:
            self._entries[buffer] = {}
            buffer.on_release(partial(self._forget, buffer))
        entry = self._entries[buffer].setdefault(
            span, RegisteredRange(buffer, span, self._core.current_event())
        )
        entry.count += 1
        return entry

    @handles(RegisterFastrpc)
    def register(self, call: RegisterFastrpc) -> KnownRange:
        buffer, span = self._range(call)
        buffer.require_fd("registered with FastRPC")
        entry = self.learn(buffer, span)
        entry.attributes = tuple(dict.fromkeys(call.attributes)) or entry.attributes
        settings = self._core.settings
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
        return KnownRange(
            offset=span.start, size=span.size, count=entry.count, attributes=list(entry.attributes)
        )

    @handles(DeregisterFastrpc)
    def deregister(self, call: DeregisterFastrpc) -> Reply:
        buffer, span = self._range(call)
        entries = self._entries.get(buffer, {})
        if entry := entries.get(span):
            entry.count -= 1
            if entry.count == 0:
                self._undo(entries.pop(span))
        else:
            same_start = next((e for e in entries.values() if e.span.start == span.start), None)
            self._core.raise_or_record(_never_registered(buffer, span, same_start))
        return Reply()

    def map_static_buffers(self, session: Session) -> None:
        for entry in self._static:
            if entry.buffer.process == session.process:
                self._try_to_map(entry, session)

    def keep_mapped(self, entry: RegisteredRange, session: Session) -> None:
        """Android's `keep_map`: what a call has just mapped stays until it is deregistered."""
        if (session, "kept") not in entry.effects:
            claim = Claim.for_buffer(entry.buffer)
            entry.effects[session, "kept"] = self._sessions.charge(session, [claim])

    def _try_to_map(self, entry: RegisteredRange, session: Session) -> None:
        buffer = entry.buffer
        if self._mappings.find(session, buffer.fd) is None and session.space.has_room(
            [Claim.for_buffer(buffer)]
        ):
            mapping = self._mappings.add(session, buffer, "static", implicit=True)
            entry.effects[session] = partial(self._core.objects.end, mapping)

    def _range(self, call: RegisterFastrpc | DeregisterFastrpc) -> tuple[Buffer, Span]:
        buffer = self._core.objects.use(Buffer, call.id)
        size_bytes = call.size or max(1, buffer.size_bytes - call.offset)
        require_within(buffer, call.offset, size_bytes)
        return buffer, Span(call.offset, size_bytes)

    def _forget(self, buffer: Buffer) -> None:
        for entry in self._entries.pop(buffer).values():
            self._undo(entry)

    def _undo(self, entry: RegisteredRange) -> None:
        self._static.pop(entry, None)
        for undo in entry.effects.values():
            undo()


def _never_registered(buffer: Buffer, span: Span, same_start: RegisteredRange | None) -> Violation:
    asked = (
        f"{format_bytes(span.size)} at offset {span.start} of {buffer} "
        "are deregistered from FastRPC"
    )
    if same_start is None:
        return Violation(
            catalogue.BAD_FREE,
            f"{asked}, which has no registration there.",
            buffer,
            case="unregistered",
            offset=span.start,
            size=span.size,
        )
    return Violation(
        catalogue.BAD_FREE,
        f"{asked}, but {format_bytes(same_start.span.size)} were registered at "
        f"{same_start.made.place}.",
        buffer,
        hint="Deregister with the size that you registered.",
        events=[same_start.made],
        case="another-size",
        offset=span.start,
        size=span.size,
        registered_size=same_start.span.size,
    )
