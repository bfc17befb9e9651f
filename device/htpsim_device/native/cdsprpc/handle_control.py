"""`remote_handle_control`: capability queries, and hints that change nothing in a simulator."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.settings import Settings
from htpsim_device.native.calls import HandleControl, Result
from htpsim_device.native.cdsprpc import control_structs, domains, violations
from htpsim_device.native.cdsprpc.handles import Handles
from htpsim_device.native.process.table import ProcessTable

_DOMAIN_SUPPORT = 0
_ATTRIBUTES = range(260)
_POLL_QOS, _POLL_LIMIT_US = 3, 10_000


class HandleControls:
    def __init__(self, settings: Settings, processes: ProcessTable, handles: Handles) -> None:
        self._settings = settings
        self._processes = processes
        self._handles = handles

    @handles(HandleControl)
    def control(self, call: HandleControl) -> Result:
        with self._processes.calling(call.call_name):
            domain = (
                domains.current(call)
                if call.handle is None
                else self._handles.find(call.handle)[1].domain
            )
            request = control_structs.find(call, control_structs.HANDLE_REQUESTS)
            fields = request.read(call, self._settings)
            match request:
                case control_structs.LATENCY:
                    _check_latency(*fields)
                case control_structs.DSP_INFO:
                    return request.answer(*fields[:2], self._capability(*fields[:2]))
                case control_structs.GET_DOMAIN:
                    return request.answer(domain)
            return Result()

    def _capability(self, domain: int, attribute: int) -> int:
        if attribute not in _ATTRIBUTES:
            raise violations.rejected(
                f"capability {attribute} is past the last, {_ATTRIBUTES[-1]}."
            )
        if attribute == _DOMAIN_SUPPORT:
            return int(domains.is_present(domains.checked(domain)))
        domains.require_present(domains.checked(domain))
        settings = self._settings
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


def _check_latency(mode: int, latency_us: int) -> None:
    if mode > _POLL_QOS:
        raise violations.rejected(f"the latency mode {mode} is not within 0 to {_POLL_QOS}.")
    if mode == _POLL_QOS and latency_us >= _POLL_LIMIT_US:
        raise violations.rejected(f"a poll time of {latency_us} us is not below {_POLL_LIMIT_US}.")
