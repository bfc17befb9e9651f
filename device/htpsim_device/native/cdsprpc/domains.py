"""Starts and ends a process's sessions, which it names by their effective domain ids."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import partial

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.continuations import Answer, DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import quoted
from htpsim_device.fastrpc.calls import OpenSession
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.native.calls import NO_DOMAIN, InDomain, Result, StatusEvent
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.state import DomainState, NativeProcess

DSP_NAMES = ("adsp", "mdsp", "sdsp", "cdsp", "cdsp1", "gdsp0", "gdsp1")  # By domain id.
CDSP = DSP_NAMES.index("cdsp")
DSPS, SESSIONS_PER_DSP = 8, 4
DOMAINS = range(DSPS * SESSIONS_PER_DSP)

_DSP_NAME = re.compile("|".join(sorted(DSP_NAMES, key=len, reverse=True)))


class Status(IntEnum):
    """What a status callback is told."""

    UP = 0
    EXIT = 1
    FORCE_KILL = 2
    EXCEPTION = 3
    DSP_RESTART = 4


def dsp_named(name: str | None) -> int:
    """Return the id of the DSP whose name `name` starts with, as the library does."""
    match = _DSP_NAME.match(name or "")
    if match is None:
        raise violations.rejected(f"the domain name {name!r:.80} is none of {quoted(DSP_NAMES)}.")
    return DSP_NAMES.index(match[0])


def effective(dsp: int, session: int) -> int:
    """Return the effective domain id of one of a process's sessions on a DSP."""
    if session not in range(SESSIONS_PER_DSP):
        raise violations.rejected(f"session {session} is not within 0 to {SESSIONS_PER_DSP - 1}.")
    return dsp + DSPS * session


def checked(domain: int) -> int:
    """Return `domain`, or refuse it if it is no effective domain id."""
    if domain not in DOMAINS:
        raise violations.rejected(f"domain {domain} is not within 0 to {DOMAINS[-1]}.")
    return domain


def current(call: InDomain, domain: int = NO_DOMAIN) -> int:
    """Return the domain that a call means. -1 is the thread's last one, or else the cDSP."""
    return checked(next(each for each in (domain, call.last_domain, CDSP) if each != NO_DOMAIN))


def is_present(domain: int) -> bool:
    """Tell whether the chip has the domain's DSP. htpsim simulates only the cDSP."""
    return domain % DSPS == CDSP


def require_present(domain: int) -> None:
    if not is_present(domain):
        raise violations.absent_dsp(dict(enumerate(DSP_NAMES)).get(domain % DSPS, str(domain)))


class Domains:
    """Starts and ends the session of each domain, and tells the program's status callbacks."""

    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions

    def existing(self, process: NativeProcess, state: DomainState) -> Session | None:
        """Return the domain's session, or None. Refuse one that belongs to the parent process."""
        session = state.latest
        if session and not session.freed and session.process != process.name:
            raise lifetime_violations.foreign(session, process.name)
        return process.own_session(state)

    def with_session(
        self, process: NativeProcess, state: DomainState, then: Callable[[Session], Answer[Result]]
    ) -> Answer[Result]:
        """Go on with the domain's session, which is started first if need be.

        If the call is refused, a new session is ended again. Otherwise `then` must `announce` it.
        """
        if session := process.own_session(state):
            return then(session)
        require_present(state.domain)
        if not (state.unsigned or self._core.settings.signed_sessions):
            raise Violation(
                catalogue.UNSUPPORTED_CALL,
                "the process asks for a signed session, which this chip does not give it.",
                hint="Enable DSPRPC_CONTROL_UNSIGNED_MODULE before the first open.",
                case="signed",
            )
        name = f"domain {state.domain}"
        start = partial(self._sessions.open_new, name, implicit=True, native=True)
        return DriverCall(start, then=then, counts_as=OpenSession.call_name)

    def announce(self, process: NativeProcess, state: DomainState, session: Session) -> None:
        """Make a new session the domain's own, which reserves the domain, and run the callbacks."""
        if state.latest is not session:
            state.latest, state.killed, state.reserved = session, False, True
            _notify(process, state, Status.UP)
            session.on_release(lambda: _notify(process, state, _last_status(state, session)))

    def close(self, state: DomainState, session: Session) -> None:
        """End a domain's session, with all that is in it, and cancel the domain's reservation."""
        self._core.objects.end(session)
        state.reserved = False

    def close_if_unused(self, state: DomainState, session: Session) -> None:
        """End a session that has no handle left. The real library holds one for its queues."""
        if not any(child.kind in (Kind.KERNEL, Kind.QUEUE) for child in session.children):
            self.close(state, session)

    def kill(self, state: DomainState, session: Session, *, forced: bool) -> None:
        """Kill a session at the program's request: outright, or by an exception in it."""
        state.killed = forced
        cause = f"the program {'killed' if forced else 'raised an exception in'} {session}"
        self._sessions.kill(session, cause, noticed=True)


def _last_status(state: DomainState, session: Session) -> Status:
    """Return the status that tells a callback how a session ended."""
    if session.stale_cause is None:
        return Status.EXIT
    if session.stale_cause.whole_dsp:
        return Status.DSP_RESTART
    return Status.FORCE_KILL if state.killed else Status.EXCEPTION


def _notify(process: NativeProcess, state: DomainState, status: Status) -> None:
    """Send a status to each callback that the program registered for the domain."""
    session, dsp = divmod(state.domain, DSPS)
    for function, context in state.callbacks:
        process.deliver(
            StatusEvent(
                function=function, context=context, domain=dsp, session=session, status=status
            )
        )
