"""Contexts, the sessions that they lie in, and the spill-fill buffers that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, format_size
from htpsim_device.fastrpc.address_space import AddressSpace, Claim
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.memory import usage_table
from htpsim_device.qnn.calls import AUTO_SESSION, ContextInfo, OpenContext
from htpsim_device.qnn.execution.run_cache import CachedRun


@dataclass(eq=False, repr=False, kw_only=True)
class Context(DeviceObject):
    """A QNN context, which owns graphs and the registrations that they share."""

    kind = Kind.CONTEXT
    on_dsp = True

    group: "SpillFillGroup | None" = None
    reused_io_bytes: int | None = None
    # Kept apart from its other children, which may be thousands of registrations.
    graphs: dict[DeviceObject, None] = field(default_factory=dict)
    # Each graph's last run.
    cached_runs: dict[DeviceObject, CachedRun] = field(default_factory=dict)

    @property
    def session(self) -> Session | None:
        return self.owner if isinstance(self.owner, Session) else None

    @property
    def claims(self) -> list[Claim]:
        """The addresses that the context needs for itself: its group's spill-fill buffer."""
        group = self.group
        return [Claim(group, group.size_bytes, "spill-fill", self)] if group else []

    def add_graph(self, graph: DeviceObject) -> None:
        """Count a graph among the context's own, until the graph is released."""
        self.graphs[graph] = None
        graph.on_release(lambda: self.graphs.pop(graph))

    def info(self) -> ContextInfo:
        return ContextInfo(
            **self.identity(),
            session=self.session.id if self.session else None,
            spill_fill_group=self.group.first.id if self.group else None,
            spill_fill_bytes=self.group.size_bytes if self.group else None,
            reused_io_bytes=self.reused_io_bytes,
        )


@dataclass(eq=False)
class SpillFillGroup:
    """Contexts that run one at a time, and so need only one scratch buffer in each session."""

    first: Context
    size_bytes: int
    members: dict[Context, None]


class Contexts:
    """Opens contexts, and charges what they hold to their sessions."""

    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions
        self._groups: dict[str, SpillFillGroup] = {}
        # The estimated spill-fills that hold addresses, each with the function that frees them.
        self._estimates: dict[Claim, tuple[Session, Callable[[], None]]] = {}

    @handles(OpenContext)
    def open_context(self, call: OpenContext) -> ContextInfo:
        group = self._group_named(call.spill_fill_group) if call.spill_fill_group else None
        auto = call.session == AUTO_SESSION
        session = None if auto else self._sessions.named_or_default(call.session)
        return self.open(
            call.name,
            session=session,
            group=group,
            spill_fill_bytes=call.spill_fill_bytes,
            reused_io_bytes=call.reused_io_bytes,
        ).info()

    def open(
        self,
        name: str | None,
        *,
        session: Session | None,
        group: SpillFillGroup | None,
        spill_fill_bytes: int | None,
        reused_io_bytes: int | None,
    ) -> Context:
        """Open a context as `OpenContext` does. With no `session`, its first use places it."""
        context = self._core.objects.add(Context(name=name, reused_io_bytes=reused_io_bytes))
        if group is None and spill_fill_bytes:
            group = self._groups[context.id] = SpillFillGroup(context, spill_fill_bytes, {})
        if group is not None:
            self._join(context, group)
        if session is not None:
            self._enter(context, session)
        return context

    def charge(
        self,
        context: Context,
        holder: DeviceObject,
        claims: Sequence[Claim],
        estimate: Claim | None = None,
    ) -> Session:
        """Take addresses for as long as `holder` lives. This also places an `auto` context.

        `estimate` is a claim whose size is htpsim's guess. It never causes a refusal, now or
        later: where it does not fit, there is a warning and it goes uncharged.
        """
        session, warning = context.session, None
        if session is None:
            session, warning = self._choose_session(context, [*context.claims, *claims], estimate)
            self._enter(context, session)
        holder.on_release(self._charge_before_estimates(session, claims))
        if estimate and estimate.size_bytes:
            holder.on_release(lambda: self._free_estimate(estimate))
            try:
                self._estimates[estimate] = session, self._sessions.charge(session, [estimate])
            except Violation as shortage:
                self._core.record(_only_estimated(shortage))
        if warning:
            self._core.record(warning)
        return session

    def _choose_session(
        self, context: Context, claims: list[Claim], estimate: Claim | None
    ) -> tuple[Session, Violation | None]:
        """Find a session for an `auto` context, with a warning if it had to be opened."""
        wanted = claims
        if estimate and AddressSpace(self._core.settings).has_room([*claims, estimate]):
            wanted = [*claims, estimate]
        before = self._sessions.defaults_of(self._core.call_context.process)
        try:
            session = self._sessions.with_room_for(wanted)
        except Violation:
            if not before:
                raise
            # No other session can be opened. If this one is full too, charging it will say why.
            return max(before, key=lambda s: (s.space.has_room(claims), _free_bytes(s))), None
        if before and session not in before:
            return session, _extra_session(context, session, before, wanted)
        return session, None

    def _charge_before_estimates(
        self, session: Session, claims: Sequence[Claim]
    ) -> Callable[[], None]:
        """Charge `claims`. If they need the room, free the session's estimates and warn."""
        try:
            return self._sessions.charge(session, claims)
        except Violation as shortage:
            held = [claim for claim, (where, _) in self._estimates.items() if where is session]
            # Restored in this order, each finds room at or below its old address.
            held.sort(key=lambda claim: session.space.address_of(claim.key))
            for claim in held:
                self._free_estimate(claim)
            self._core.call_context.undo.append(lambda: self._restore_estimates(session, held))
            if not session.space.has_room(claims):
                raise
            self._core.record(_only_estimated(shortage))
            return self._sessions.charge(session, claims)

    def _free_estimate(self, claim: Claim) -> None:
        if entry := self._estimates.pop(claim, None):
            entry[1]()

    def _restore_estimates(self, session: Session, claims: Sequence[Claim]) -> None:
        """Charge again the estimates that a call freed before it was refused."""
        self._estimates |= {claim: (session, session.space.hold([claim])) for claim in claims}

    def _enter(self, context: Context, session: Session) -> None:
        """Put a context into a session."""
        context.on_release(self._charge_before_estimates(session, context.claims))
        context.move_under(session)
        self._core.call_context.undo.append(lambda: context.move_under(None))

    def _group_named(self, first_id: str) -> SpillFillGroup:
        """Return the spill-fill group that the context `first_id` started, if it may be used."""
        group = self._groups.get(first_id)
        # The group outlives its first context, so check a member that is still alive.
        member = self._core.objects.use(
            Context, next(iter(group.members)).id if group else first_id
        )
        if member.group is None:
            raise InvalidRequest(
                f"{member} starts no spill-fill group; make it with 'spill_fill_bytes'"
            )
        return member.group

    def _join(self, context: Context, group: SpillFillGroup) -> None:
        """Make a context a member of a group until it is released. This charges nothing."""

        def leave() -> None:
            del group.members[context]
            if not group.members:
                del self._groups[group.first.id]

        context.group = group
        group.members[context] = None
        context.on_release(leave)


def _free_bytes(session: Session) -> int:
    return session.space.ranges.free_size


def _only_estimated(shortage: Violation) -> Violation:
    """Turn a lack of address space into a warning, where estimated spill-fill alone causes it."""
    shortage.severity = "warning"
    shortage.detail += "\n  It fits without the spill-fill that is only htpsim's estimate."
    shortage.hint += " `htpsim check --compiler qnn` gives the real spill-fill."
    shortage.data["estimate"] = True
    return shortage


def _extra_session(
    context: Context, opened: Session, full: Sequence[Session], claims: Sequence[Claim]
) -> Violation:
    asked_bytes = sum(claim.charged_bytes for claim in claims)
    rows = (
        (
            _free_bytes(s),
            f"free in {s}, whose largest gap is {format_size(s.space.ranges.largest_gap)}",
        )
        for s in full
    )
    return Violation(
        catalogue.EXTRA_SESSION,
        f"{context} needs {format_bytes(asked_bytes)}, which fits only because another session, "
        f"{opened}, was opened for it. Some phones refuse that.{usage_table.table(rows)}",
        context,
        opened,
        asked_bytes=asked_bytes,
        free_bytes={session.id: _free_bytes(session) for session in full},
    )
