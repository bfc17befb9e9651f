"""The book in which each rule is entered, and the sources that rules share."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.rules import UNKNOWN, Hardware, Rule, Severity, fails, silent

RULES: dict[str, Rule] = {}

RPCMEM = "qualcomm/fastrpc src/rpcmem_linux.c"
MAPS = "qualcomm/fastrpc src/fastrpc_mem.c"
CALLS = "qualcomm/fastrpc src/fastrpc_apps_user.c"
DRIVER = "Linux drivers/misc/fastrpc.c"
ORT_TESTS = "onnxruntime/onnxruntime-qnn onnxruntime/test/providers/qnn"
ONE_REPORT = "assumed, from one unverified report"
TVM_POOL = "apache/tvm hexagon_vtcm_pool.cc"
VTCM_CALLS = ("reserve_vtcm", "acquire_vtcm")
QNN_CALLS = ("open_context", "register", "load", "execute")
BAD_HANDLE = (
    silent(
        "an invoke on a closed or unknown handle", f"derived from {CALLS}", "invoke", case="handle"
    ),
    fails(codes.EINVHANDLE, "another use of such a handle", CALLS, case="handle"),
)


def rule(rule_id: str, severity: Severity, summary: str, hint: str, *hardware: Hardware) -> Rule:
    if all(entry.calls or entry.case for entry in hardware):
        hardware = (*hardware, UNKNOWN)
    entry = Rule(id=rule_id, severity=severity, summary=summary, hint=hint, hardware=hardware)
    RULES[rule_id] = entry
    return entry
