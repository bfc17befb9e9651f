"""The control requests: their ids, their names, and their structs as this machine lays them out."""

from struct import Struct
from typing import NamedTuple

from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.calls import Control, Result
from htpsim_device.native.cdsprpc import violations


class ControlStruct(NamedTuple):
    """A control request's name, and the layout of its struct."""

    name: str
    fields: str  # In the notation of Python's `struct`.

    def read(self, call: Control, core: Core) -> tuple[int, ...]:
        """Return the struct's fields, or refuse the request as the library would."""
        if self.name in core.settings.missing_requests:
            raise _lacking(f"the request {self.name}")
        layout = Struct(self.fields)
        wrong_length = call.size != layout.size and self is not DSP_INFO  # That one is unchecked.
        if wrong_length or call.payload.nbytes != layout.size:
            given = f"a length of {call.size}" if wrong_length else "NULL"
            raise violations.rejected(
                f"{self.name} is given {given}, and takes a struct of {layout.size} bytes."
            )
        fields = core.call_context.learned["struct"] = layout.unpack(call.payload)
        return fields

    def answer(self, *values: int, text: str = "") -> Result:
        """Return the changed struct, followed by `text`, which has one byte for each character."""
        raw = Struct(self.fields).pack(*values) + text.encode("latin-1", "replace")
        return Result(payload=memoryview(raw))


LATENCY = ControlStruct("DSPRPC_CONTROL_LATENCY", "II")
DSP_INFO = ControlStruct("DSPRPC_GET_DSP_INFO", "III")
WAKELOCK = ControlStruct("DSPRPC_CONTROL_WAKELOCK", "I")
GET_DOMAIN = ControlStruct("DSPRPC_GET_DOMAIN", "i")
HANDLE_REQUESTS = {1: LATENCY, 2: DSP_INFO, 3: WAKELOCK, 4: GET_DOMAIN}

THREAD_PARAMS = ControlStruct("FASTRPC_THREAD_PARAMS", "iii")
UNSIGNED_MODULE = ControlStruct("DSPRPC_CONTROL_UNSIGNED_MODULE", "ii")
RELATIVE_PRIORITY = ControlStruct("FASTRPC_RELATIVE_THREAD_PRIORITY", "ii")
PROCESS_KILL = ControlStruct("FASTRPC_REMOTE_PROCESS_KILL", "i")
SESSION_CLOSE = ControlStruct("FASTRPC_SESSION_CLOSE", "i")
PD_DUMP = ControlStruct("FASTRPC_CONTROL_PD_DUMP", "ii")
PROCESS_EXCEPTION = ControlStruct("FASTRPC_REMOTE_PROCESS_EXCEPTION", "i")
PROCESS_TYPE = ControlStruct("FASTRPC_REMOTE_PROCESS_TYPE", "ii")
NOTIFICATIONS = ControlStruct("FASTRPC_REGISTER_STATUS_NOTIFICATIONS", "PiP")
INITIAL_MEMORY = ControlStruct("FASTRPC_PD_INITMEM_SIZE", "iI")
RESERVE_SESSION = ControlStruct("FASTRPC_RESERVE_NEW_SESSION", "PIPIII0P")
EFFECTIVE_DOMAIN = ControlStruct("FASTRPC_GET_EFFECTIVE_DOMAIN_ID", "PIII0P")
GET_URI = ControlStruct("FASTRPC_GET_URI", "PIIPIPI0P")
SESSION_REQUESTS = {
    1: THREAD_PARAMS,
    2: UNSIGNED_MODULE,
    4: RELATIVE_PRIORITY,
    6: PROCESS_KILL,
    7: SESSION_CLOSE,
    8: PD_DUMP,
    9: PROCESS_EXCEPTION,
    10: PROCESS_TYPE,
    11: NOTIFICATIONS,
    12: INITIAL_MEMORY,
    13: RESERVE_SESSION,
    14: EFFECTIVE_DOMAIN,
    15: GET_URI,
}
NAMES = [each.name for each in (*HANDLE_REQUESTS.values(), *SESSION_REQUESTS.values())]

_CONTEXT_REQUESTS = {17: "FASTRPC_CONTEXT_CREATE", 18: "FASTRPC_CONTEXT_DESTROY"}


def find(call: Control, table: dict[int, ControlStruct]) -> ControlStruct:
    """Return the request that a call makes, or report `unsupported-call`."""
    if table is SESSION_REQUESTS and call.request in _CONTEXT_REQUESTS:
        raise violations.not_modelled(_CONTEXT_REQUESTS[call.request])
    if call.request not in table:
        raise _lacking(f"request {call.request} of {call.call_name}")
    return table[call.request]


def _lacking(what: str) -> Violation:
    """Build the violation for a request that this chip's library does not have."""
    return Violation(
        catalogue.UNSUPPORTED_CALL, f"this chip's library lacks {what}.", case="lacking", what=what
    )
