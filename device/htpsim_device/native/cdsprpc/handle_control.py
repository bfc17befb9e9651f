"""Handles `remote_handle_control`: capability queries, and hints about power and latency."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.continuations import Answer
from htpsim_device.core.core import Core
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.native.calls import HandleControl, Result
from htpsim_device.native.cdsprpc import control_structs, domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.handles import Handles
from htpsim_device.native.process.state import DomainState, NativeProcess
from htpsim_device.native.process.table import ProcessTable

_DOMAIN_SUPPORT = 0
_ATTRIBUTES = range(260)
_DISABLE_QOS, _POLL_QOS = 0, 3
_POLL_LIMIT_US = 10_000


class HandleControls:
    """Answers each request of `remote_handle_control`."""

    def __init__(
        self, core: Core, processes: ProcessTable, domains: Domains, handles: Handles
    ) -> None:
        self._core = core
        self._processes = processes
        self._domains = domains
        self._handles = handles

    @handles(HandleControl)
    def control(self, call: HandleControl) -> Answer[Result]:
        process = self._processes.caller
        domain = (
            domains.current(call)
            if call.handle is None
            else self._handles.find(call.handle)[1].domain
        )
        request = control_structs.find(call, control_structs.HANDLE_REQUESTS)
        fields = request.read(call, self._core)
        match request:
            case control_structs.LATENCY:
                return self._set_latency(process, process.domain_state(domain), *fields)
            case control_structs.DSP_INFO:
                return request.answer(*fields[:2], self._capability(*fields[:2]))
            case control_structs.GET_DOMAIN:
                return request.answer(domain)
        return Result()

    def _set_latency(
        self, process: NativeProcess, state: DomainState, mode: int, latency_us: int
    ) -> Answer[Result]:
        """Check a latency request. One that turns polling on or off needs a session to do so."""
        if mode > _POLL_QOS:
            raise violations.rejected(f"the latency mode {mode} is not within 0 to {_POLL_QOS}.")
        if mode not in (_DISABLE_QOS, _POLL_QOS):
            return Result()

        def set_polling(session: Session) -> Result:
            if latency_us >= _POLL_LIMIT_US:
                raise violations.rejected(
                    f"a poll time of {latency_us} us is not below {_POLL_LIMIT_US}."
                )
            self._domains.announce(process, state, session)
            return Result()

        return self._domains.with_session(process, state, set_polling)

    def _capability(self, domain: int, attribute: int) -> int:
        """Return the value of one attribute of `DSPRPC_GET_DSP_INFO`."""
        if attribute not in _ATTRIBUTES:
            raise violations.rejected(
                f"capability {attribute} is past the last, {_ATTRIBUTES[-1]}."
            )
        if attribute == _DOMAIN_SUPPORT:
            return int(domains.is_present(domains.checked(domain)))
        domains.require_present(domains.checked(domain))
        settings = self._core.settings
        capabilities = {
            1: 1,  # Unsigned sessions.
            3: settings.hvx_units,
            4: settings.vtcm_bytes,  # Assumed: VTCM is one page,
            5: 1,  # and this is their count.
            6: int(settings.arch.removeprefix("v"), 16),
            7: 32,  # Assumed: HMX's depth and spatial size are those of its int8 step.
            8: 64,
            10: int(control_structs.NOTIFICATIONS.name not in settings.missing_requests),
        }
        return capabilities.get(attribute, 0)
