"""Handles `remote_system_request`. No open source defines it, so its values are assumed."""

import struct

from htpsim_device.core.api.calls import handles
from htpsim_device.native.calls import Result, SystemRequest
from htpsim_device.native.cdsprpc import domains, violations

_GET_DOMAINS = 0
_ANY_TYPE, _NSP = 0, 1
_TYPE_BITS = 0xFF
_DOMAIN = struct.Struct("<4i32s")  # A `fastrpc_domain`.


class SystemRequests:
    """Lists the chip's DSPs, of which htpsim simulates only the cDSP."""

    @handles(SystemRequest)
    def request(self, call: SystemRequest) -> Result:
        if call.request is None:
            raise violations.rejected("remote_system_request is given NULL.")
        if call.request != _GET_DOMAINS:
            raise violations.not_modelled(f"remote_system_request {call.request}")
        if call.flags & _TYPE_BITS not in (_ANY_TYPE, _NSP):
            return Result()
        is_up, instance, name = 1, 0, domains.DSP_NAMES[domains.CDSP].encode()
        return Result(payload=memoryview(_DOMAIN.pack(domains.CDSP, _NSP, is_up, instance, name)))
