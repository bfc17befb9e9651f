"""A process's sessions, which it knows only by their effective domain ids."""

import re
from enum import IntEnum

from htpsim_device.control.faults import Faults
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import quoted
from htpsim_device.fastrpc.calls import OpenSession
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.native.calls import NO_DOMAIN, InDomain, StatusEvent
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.state import DomainState, NativeProcess
from htpsim_device.native.process.table import acting_as

DSP_NAMES = ("adsp", "mdsp", "sdsp", "cdsp", "cdsp1", "gdsp0", "gdsp1")  # By domain id.
CDSP = DSP_NAMES.index("cdsp")
DSPS, SESSIONS_PER_DSP = 8, 4
DOMAINS = range(DSPS * SESSIONS_PER_DSP)

_DSP_NAME = re.compile("|".join(sorted(DSP_NAMES, key=len, reverse=True)))


class Status(IntEnum):
    UP = 0
    EXIT = 1
    FORCE_KILL = 2
    EXCEPTION = 3
    DSP_RESTART = 4


def dsp_named(name: str | None) -> int:
    """As in the library, whatever follows the name is ignored."""
    match = _DSP_NAME.match(name or "")
    if match is None:
        raise violations.rejected(f"the domain name {name!r:.80} is none of {quoted(DSP_NAMES)}.")
    return DSP_NAMES.index(match[0])


def effective(dsp: int, session: int) -> int:
    if session not in range(SESSIONS_PER_DSP):
        raise violations.rejected(f"session {session} is not within 0 to {SESSIONS_PER_DSP - 1}.")
    return dsp + DSPS * session


def checked(domain: int) -> int:
    if domain not in DOMAINS:
        raise violations.rejected(f"domain {domain} is not within 0 to {DOMAINS[-1]}.")
    return domain


def current(call: InDomain, domain: int = NO_DOMAIN) -> int:
    """Domain -1 is the one that the thread used last, or else the cDSP."""
    return checked(next(each for each in (domain, call.last_domain, CDSP) if each != NO_DOMAIN))


def is_present(domain: int) -> bool:
    return domain % DSPS == CDSP


def require_present(domain: int) -> None:
    if not is_present(domain):
        raise violations.absent_dsp(dict(enumerate(DSP_NAMES)).get(domain % DSPS, str(domain)))


class Domains:
    def __init__(self, core: Core, faults: Faults, sessions: Sessions) -> None:
        self._core = core
        self._faults = faults
        self._sessions = sessions

    def existing(self, process: NativeProcess, state: DomainState) -> Session | None:
        """The session that a call in this slot acts on, which must not be the parent's."""
        session = state.latest
        if session and not session.freed and session.process != process.name:
            raise lifetime_violations.foreign(session, process.name)
        return process.own_session(state)

    def open(self, state: DomainState) -> Session:
        """A new session, which ends again if the call is refused before `announce`."""
        require_present(state.domain)
        if not (state.unsigned or self._core.settings.signed_sessions):
            raise Violation(
                catalogue.UNSUPPORTED_CALL,
                "the process asks for a signed session, which this chip does not give it.",
                hint="Enable DSPRPC_CONTROL_UNSIGNED_MODULE before the first open.",
                case="signed",
            )
        with acting_as(self._core, OpenSession.call_name):
            self._faults.apply(OpenSession())
            return self._sessions.open_new(f"domain {state.domain}", implicit=True)

    def announce(self, process: NativeProcess, state: DomainState, session: Session) -> None:
        state.latest, state.killed, state.maps = session, False, {}
        _notify(process, state, Status.UP)
        session.on_release(lambda: _notify(process, state, _last_status(state, session)))

    def close(self, state: DomainState, session: Session) -> None:
        self._core.objects.end(session)
        state.reserved = False

    def kill(self, state: DomainState, session: Session, *, forced: bool) -> None:
        state.killed = forced
        cause = f"the program {'killed' if forced else 'raised an exception in'} {session}"
        self._sessions.kill(session, cause, noticed=True)


def _last_status(state: DomainState, session: Session) -> Status:
    if session.stale_cause is None:
        return Status.EXIT
    if session.stale_cause.whole_dsp:
        return Status.DSP_RESTART
    return Status.FORCE_KILL if state.killed else Status.EXCEPTION


def _notify(process: NativeProcess, state: DomainState, status: Status) -> None:
    session, dsp = divmod(state.domain, DSPS)
    for function, context in state.callbacks:
        process.deliver(
            StatusEvent(
                function=function, context=context, domain=dsp, session=session, status=status
            )
        )
