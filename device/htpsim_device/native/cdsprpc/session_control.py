"""Handles `remote_session_control`. Priorities, stacks and dumps are only checked."""

from collections.abc import Callable

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import KIB, MIB, plural
from htpsim_device.core.settings import Settings
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.native.calls import Result, SessionControl
from htpsim_device.native.cdsprpc import control_structs, domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.process.state import Callback, DomainState, NativeProcess
from htpsim_device.native.process.table import ProcessTable

_ALL = _DEFAULT = -1
_PRIORITIES = range(1, 256)
_STACK_BYTES = range(16 * KIB, 8 * MIB + 1)
_INITIAL_MEMORY_BYTES = range(3 * MIB, 200 * MIB + 1)


class SessionControls:
    """Reads a request's struct, and passes its fields to the method that answers it."""

    def __init__(self, core: Core, processes: ProcessTable, domains: Domains) -> None:
        self._core = core
        self._processes = processes
        self._domains = domains

    @handles(SessionControl)
    def control(self, call: SessionControl) -> Result:
        answerer = _SessionRequest(self._core.settings, self._domains, self._processes.caller, call)
        request = control_structs.find(call, control_structs.SESSION_REQUESTS)
        return _ANSWERS[request](answerer, *request.read(call, self._core)) or Result()


class _SessionRequest:
    """Answers one request. Each method is named for a request, and takes its struct's fields."""

    def __init__(
        self, settings: Settings, domains: Domains, process: NativeProcess, call: SessionControl
    ) -> None:
        self._settings = settings
        self._domains = domains
        self._process = process
        self._call = call

    def thread_params(self, domain: int, priority: int, stack_bytes: int) -> None:
        self._domain_states(domain)
        if priority != _DEFAULT:
            _require_within("a thread priority", priority, _PRIORITIES)
        if stack_bytes != _DEFAULT:
            _require_within("a stack size", stack_bytes, _STACK_BYTES)

    def relative_priority(self, domain: int, _change: int) -> None:
        self._domain_states(domain)

    def unsigned_module(self, domain: int, enable: int) -> None:
        domain_states = self._domain_states(domain)
        for state in domain_states:
            if (session := self._process.own_session(state)) and state.unsigned != bool(enable):
                raise violations.rejected(
                    f"{session.with_origin} is open, and is {'un' * state.unsigned}signed.",
                    session,
                    code="AEE_EALREADYLOADED",
                    hint="Choose signed or unsigned before the first open.",
                )
        for state in domain_states:
            state.unsigned = bool(enable)

    def pd_dump(self, domain: int, _enable: int) -> None:
        for session in filter(None, map(self._process.own_session, self._domain_states(domain))):
            raise violations.rejected(
                f"dumps are set while {session.with_origin} is open.",
                session,
                code="AEE_ERPC",
                hint="Set them before the first open.",
            )

    def initial_memory(self, domain: int, size_bytes: int) -> None:
        if domain != _ALL and self._domain_state(domain).unsigned:
            raise violations.rejected(
                "an unsigned session's initial memory is fixed.", code="AEE_EUNSUPPORTED"
            )
        _require_within("an initial memory size", size_bytes, _INITIAL_MEMORY_BYTES)

    def process_type(self, domain: int, _type: int) -> Result:
        return control_structs.PROCESS_TYPE.answer(domain, self._domain_state(domain).unsigned)

    def notifications(self, context: int, domain: int, function: int) -> None:
        state = self._domain_state(domain)
        if not function:
            raise violations.rejected("the status callback is NULL.")
        state.callbacks.append(Callback(function, context))

    def kill(self, domain: int) -> None:
        state = self._domain_state(domain)
        self._domains.kill(state, self._open_session(state), forced=True)

    def exception(self, domain: int) -> None:
        """Raise an exception in a domain's session, which kills it."""
        state = self._domain_state(domain)
        self._domains.kill(state, self._open_session(state), forced=False)

    def close(self, domain: int) -> None:
        for state in self._domain_states(domain):
            if session := self._domains.existing(self._process, state):
                self._domains.close(state, session)

    def reserve_session(self, *fields: int) -> Result:
        """Reserve the lowest free session above 0 on a DSP."""
        given = fields[:4]  # Two names, each with its length.
        _require_given(control_structs.RESERVE_SESSION, *given)
        dsp = domains.dsp_named(self._call.domain_name)
        count = min(domains.SESSIONS_PER_DSP, self._settings.max_sessions_per_process)
        for number in range(1, count):
            state = self._domain_state(domains.effective(dsp, number))
            if not state.reserved:
                state.reserved = True
                return control_structs.RESERVE_SESSION.answer(*given, state.domain, number)
        raise Violation(
            catalogue.SESSIONS_EXHAUSTED,
            f"process {self._process.name!r} has reserved {plural(count - 1, 'session')} beside "
            "session 0, and may have no more.",
            hint="A reservation ends when the last handle of its session is closed.",
            case="process",
            scope="process",
            limit=count,
        )

    def effective_domain(self, name: int, length: int, session: int, _domain: int) -> Result:
        _require_given(control_structs.EFFECTIVE_DOMAIN, name, length)
        domain = domains.effective(domains.dsp_named(self._call.domain_name), session)
        return control_structs.EFFECTIVE_DOMAIN.answer(name, length, session, domain)

    def uri(self, *fields: int) -> Result:
        """Append a domain and a session to a module's URI."""
        name, name_length, session, module, module_length, uri, room = fields
        _require_given(control_structs.GET_URI, name, name_length, module, module_length, uri)
        dsp = domains.dsp_named(self._call.domain_name)
        domains.effective(dsp, session)
        text = f"{self._call.module_uri}&_dom={domains.DSP_NAMES[dsp]}&_session={session}\0"
        if room < (needed := max(len(text), module_length + 1)):
            raise violations.rejected(
                f"the session's URI needs {needed} bytes, and has room for {room}.",
                code="AEE_EBADSIZE",
            )
        return control_structs.GET_URI.answer(*fields, text=text)

    def _domain_state(self, domain: int) -> DomainState:
        return self._process.domain_state(domains.checked(domain))

    def _domain_states(self, domain: int) -> list[DomainState]:
        return [
            self._domain_state(each) for each in (domains.DOMAINS if domain == _ALL else [domain])
        ]

    def _open_session(self, state: DomainState) -> Session:
        if session := self._domains.existing(self._process, state):
            return session
        raise violations.rejected(f"domain {state.domain} has no open session.", code="AEE_ERPC")


_ANSWERS: dict[control_structs.ControlStruct, Callable[..., Result | None]] = {
    control_structs.THREAD_PARAMS: _SessionRequest.thread_params,
    control_structs.UNSIGNED_MODULE: _SessionRequest.unsigned_module,
    control_structs.RELATIVE_PRIORITY: _SessionRequest.relative_priority,
    control_structs.PROCESS_KILL: _SessionRequest.kill,
    control_structs.SESSION_CLOSE: _SessionRequest.close,
    control_structs.PD_DUMP: _SessionRequest.pd_dump,
    control_structs.PROCESS_EXCEPTION: _SessionRequest.exception,
    control_structs.PROCESS_TYPE: _SessionRequest.process_type,
    control_structs.NOTIFICATIONS: _SessionRequest.notifications,
    control_structs.INITIAL_MEMORY: _SessionRequest.initial_memory,
    control_structs.RESERVE_SESSION: _SessionRequest.reserve_session,
    control_structs.EFFECTIVE_DOMAIN: _SessionRequest.effective_domain,
    control_structs.GET_URI: _SessionRequest.uri,
}


def _require_within(what: str, value: int, allowed: range) -> None:
    if value not in allowed:
        raise violations.rejected(f"{what} of {value} is not within {allowed[0]} to {allowed[-1]}.")


def _require_given(request: control_structs.ControlStruct, *pointers_and_lengths: int) -> None:
    if not all(pointers_and_lengths):
        raise violations.rejected(f"{request.name} is given a NULL string, or a length of 0.")
