"""Sessions, which are protection domains on the DSP, and the mappings in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.figures import Gauge, Origin
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import plural
from htpsim_device.fastrpc.address_space import AddressSpace, Claim, NoRoom
from htpsim_device.fastrpc.calls import MapFlagName, MappingInfo, OpenSession, SessionInfo
from htpsim_device.fastrpc.violations import exhausted
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import Span


@dataclass(eq=False, repr=False, kw_only=True)
class Session(DeviceObject):
    """A process's protection domain on the DSP, with its own address space."""

    kind = Kind.SESSION
    on_dsp = True

    space: AddressSpace
    gauge: Gauge  # What fills `space`.
    native: bool = False  # A C program's. The library decides when it ends.
    runs: int = 0  # Kernel calls and graph runs.
    # The latest mapping for each fd number, even if it is stale or freed. The real library goes by
    # the number too, so a freed buffer's mapping blocks the next buffer that gets the same fd.
    mappings: "dict[int, Mapping]" = field(default_factory=dict)

    @property
    def ends_when_empty(self) -> bool:
        return self.implicit and not self.native

    def info(self) -> SessionInfo:
        return SessionInfo(**self.identity(), default=self.implicit, address_space=self.space.use())


@dataclass(eq=False, repr=False, kw_only=True)
class Mapping(DeviceObject):
    """A buffer that stays mapped in a session between calls."""

    kind = Kind.MAPPING
    on_dsp = True

    session: Session
    buffer: Buffer
    fd: int
    flag: MapFlagName
    host_range: Span  # The addresses that the host's library was given for it.
    address: int | None = None

    def info(self) -> MappingInfo:
        return MappingInfo(
            **self.identity(),
            session=self.session.id,
            buffer=self.buffer.id,
            fd=self.fd,
            flag=self.flag,
            size=self.buffer.size_bytes,
            address=self.address,
        )


class Sessions:
    """Opens sessions within the chip's limits, and charges their address spaces."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._open: dict[Session, None] = {}  # A dead session does not count towards a limit.
        self.on_open: Callable[[Session], None] = lambda _: None

    @handles(OpenSession)
    def open_session(self, call: OpenSession) -> SessionInfo:
        return self.open_new(call.name, implicit=False).info()

    def open_in(self, process: str | None) -> list[Session]:
        """List the open sessions of a process, or with None those of the whole chip."""
        return [session for session in self._open if process in (None, session.process)]

    def defaults_of(self, process: str) -> list[Session]:
        """List the sessions that the device opened for a process that named none."""
        return [session for session in self.open_in(process) if session.implicit]

    def named_or_default(self, session_id: str | None) -> Session:
        """Return the session with this id, or else the caller's default one, opened if need be."""
        if session_id is not None:
            return self._core.objects.use(Session, session_id)
        defaults = self.defaults_of(self._core.call_context.process)
        return defaults[0] if defaults else self.open_new(None, implicit=True)

    def with_room_for(self, claims: Sequence[Claim]) -> Session:
        """Return the caller's first default session that has room, or else open a new one."""
        process = self._core.call_context.process
        defaults = self.defaults_of(process)
        for session in defaults:
            if session.space.has_room(claims):
                return session
        if defaults and not AddressSpace(self._core.settings).has_room(claims):
            return defaults[0]  # No session can take it, and `charge` will say why.
        return self.open_new(None, implicit=True)

    def charge(
        self, session: Session, claims: Sequence[Claim], case: Case | None = None
    ) -> Callable[[], None]:
        """Take addresses for `claims`, and return the function that gives them back.

        If they do not fit, this raises `address-space-exhausted` and takes none.
        """
        space, peak_bytes = session.space, session.space.peak_bytes
        try:
            give_back = space.hold(claims)
        except NoRoom:
            raise exhausted(
                session,
                session.space,
                claims,
                seq=self._core.call_context.seq,
                spare_sessions=min(self._spare(session.process)),
                case=case,
            ) from None

        def undo() -> None:
            give_back()
            space.peak_bytes = peak_bytes

        core = self._core
        core.call_context.undo.append(undo)
        for gauge in (session.gauge, core.usage.weights, core.usage.spill_fill):
            gauge.note_peak(core.call_context.undo)
        # Recorded now, because a call's arguments give their addresses back before it ends.
        used_bytes = space.ranges.used_size
        core.journal.timeline.set_level(
            core.call_context.seq, core.clock.now_us, session.id, used_bytes
        )
        return give_back

    def restart(self, cause: str) -> None:
        """Restart the DSP, which makes everything on it stale."""
        self._core.objects.mark_stale(self._core.objects.of_process(None), cause, whole_dsp=True)

    def kill(self, session: Session, cause: str, *, noticed: bool = False) -> None:
        """Make one session and its objects stale. `ObjectTable.mark_stale` explains `noticed`."""
        self._core.objects.mark_stale(
            list(session.subtree()), cause, whole_dsp=False, noticed=noticed
        )

    def open_new(self, name: str | None, *, implicit: bool, native: bool = False) -> Session:
        """Open a session for the calling process, or report `sessions-exhausted`."""
        process = self._core.call_context.process
        in_process, on_chip = self._spare(process)
        if in_process <= 0 or on_chip <= 0:
            raise _none_left(
                process, self.open_in(process if in_process <= 0 else None), in_process
            )
        gauge = Gauge()
        space = AddressSpace(self._core.settings, partial(self._count, gauge))
        session = Session(name=name, implicit=implicit, native=native, space=space, gauge=gauge)
        self._open[self._core.objects.add(session)] = None
        session.on_release(lambda: self._open.pop(session))
        self._core.usage.follow_session(session, gauge)
        self.on_open(session)
        return session

    def _count(self, of_session: Gauge, claim: Claim) -> Callable[[], None]:
        """Add a claim to the figures that it is part of, and return what takes it out again."""
        usage, context = self._core.usage, self._core.call_context
        purpose = None if claim.purpose == "buffer" else claim.purpose
        origin = Origin.of(claim.holder, purpose, estimated=claim.estimated)
        charged_bytes = claim.charged_bytes
        if purpose == "staging":  # The line that copies asks for it, not the one that loads.
            origin = origin._replace(call=context.call, site=context.site)
        of_session.add(origin, charged_bytes)
        if purpose not in ("weights", "spill-fill"):
            return partial(of_session.add, origin, -charged_bytes)
        of_chip = usage.weights if purpose == "weights" else usage.spill_fill
        of_chip.add(origin, claim.size_bytes)

        def uncount() -> None:
            of_session.add(origin, -charged_bytes)
            of_chip.add(origin, -claim.size_bytes)

        return uncount

    def _spare(self, process: str) -> tuple[int, int]:
        """Return how many more sessions the process's limit allows, and how many the chip's."""
        settings = self._core.settings
        return (
            settings.max_sessions_per_process - len(self.open_in(process)),
            settings.max_sessions - len(self._open),
        )


def _none_left(process: str, held: Sequence[Session], spare_in_process: int) -> Violation:
    """Build `sessions-exhausted`, naming the sessions that use up the limit."""
    scope: Case = "process" if spare_in_process <= 0 else "chip"
    lines = [
        f"\n  {session.with_origin} of process {session.process!r}, which "
        + (f"has run {plural(session.runs, 'call')}" if session.runs else "never ran anything")
        for session in held
    ]
    return Violation(
        catalogue.SESSIONS_EXHAUSTED,
        f"process {process!r} needs a session, but a {scope} may have only {len(held)}. "
        f"They are:{''.join(lines)}",
        *held,
        case=scope,
        scope=scope,
        limit=len(held),
        holders=[{"id": s.id, "name": s.name, "process": s.process, "runs": s.runs} for s in held],
    )
