"""Contexts, the sessions that they lie in, and the spill-fill buffers that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.qnn.calls import AUTO_SESSION, ContextInfo, OpenContext
from htpsim_device.qnn.execution.run_cache import CachedRun


@dataclass(eq=False, repr=False, kw_only=True)
class Context(DeviceObject):
    kind = Kind.CONTEXT
    on_dsp = True

    group: "SpillFillGroup | None" = None
    # Kept apart from its other children, which may be thousands of registrations.
    graphs: dict[DeviceObject, None] = field(default_factory=dict)
    # Each graph's last run.
    cached_runs: dict[DeviceObject, CachedRun] = field(default_factory=dict)

    @property
    def session(self) -> Session | None:
        return self.owner if isinstance(self.owner, Session) else None

    @property
    def claims(self) -> list[Claim]:
        group = self.group
        return [Claim(group, group.size_bytes, "spill-fill", group.first)] if group else []

    def add_graph(self, graph: DeviceObject) -> None:
        self.graphs[graph] = None
        graph.on_release(lambda: self.graphs.pop(graph))

    def info(self) -> ContextInfo:
        return ContextInfo(
            **self.identity(),
            session=self.session.id if self.session else None,
            spill_fill_group=self.group.first.id if self.group else None,
            spill_fill_bytes=self.group.size_bytes if self.group else None,
        )


@dataclass(eq=False)
class SpillFillGroup:
    """Contexts that run one at a time, and so need only one scratch buffer in each session."""

    first: Context
    size_bytes: int
    members: dict[Context, None]


class Contexts:
    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions
        self._groups: dict[str, SpillFillGroup] = {}

    @handles(OpenContext)
    def open_context(self, call: OpenContext) -> ContextInfo:
        group = self._group_named(call.spill_fill_group) if call.spill_fill_group else None
        auto = call.session == AUTO_SESSION
        session = None if auto else self._sessions.named_or_default(call.session)
        context = self._core.objects.add(Context(name=call.name))
        if group is None and call.spill_fill_bytes:
            group = self._groups[context.id] = SpillFillGroup(context, call.spill_fill_bytes, {})
        if group is not None:
            self._join(context, group)
        if session is not None:
            self._enter(context, session)
        return context.info()

    def charge(self, context: Context, holder: DeviceObject, claims: Sequence[Claim]) -> Session:
        """Take addresses for as long as `holder` lives. This places an `auto` context."""
        session = context.session
        if session is None:
            session = self._sessions.with_room_for([*context.claims, *claims])
            self._enter(context, session)
        holder.on_release(self._sessions.charge(session, claims))
        return session

    def _enter(self, context: Context, session: Session) -> None:
        context.on_release(self._sessions.charge(session, context.claims))
        context.move_under(session)
        self._core.call_context.undo.append(lambda: context.move_under(None))

    def _group_named(self, first_id: str) -> SpillFillGroup:
        group = self._groups.get(first_id)
        # The group outlives its first context, so any member stands for it in the checks.
        member = self._core.objects.use(
            Context, next(iter(group.members)).id if group else first_id
        )
        if member.group is None:
            raise InvalidRequest(
                f"{member} starts no spill-fill group; make it with 'spill_fill_bytes'"
            )
        return member.group

    def _join(self, context: Context, group: SpillFillGroup) -> None:
        def leave() -> None:
            del group.members[context]
            if not group.members:
                del self._groups[group.first.id]

        context.group = group
        group.members[context] = None
        context.on_release(leave)
