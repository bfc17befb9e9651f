"""The table of all rules, and the sources and hardware entries that several rules share."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.rules import UNKNOWN, Hardware, Rule, Severity, fails

RULES: dict[str, Rule] = {}

RPCMEM = "qualcomm/fastrpc src/rpcmem_linux.c"
MAPS = "qualcomm/fastrpc src/fastrpc_mem.c"
CALLS = "qualcomm/fastrpc src/fastrpc_apps_user.c"
QUEUES = "qualcomm/fastrpc src/dspqueue/dspqueue_cpu.c"
DRIVER = "Linux drivers/misc/fastrpc.c"
ORT_TESTS = "onnxruntime/onnxruntime-qnn onnxruntime/test/providers/qnn"
ONE_REPORT = "assumed, from one unverified report"
TVM_POOL = "apache/tvm hexagon_vtcm_pool.cc"
VTCM_CALLS = ("reserve_vtcm", "acquire_vtcm")
QNN_CALLS = ("open_context", "register", "load", "execute")
# The open-source library passes this code on from the DSP, and never names it. Logs show it.
SKEL_NOT_LOADED = "chraac/llama.cpp#41"
BAD_HANDLE = (
    # The open-source library finds this error too, but hides it and returns 0. Phones return it.
    fails(
        codes.EINVHANDLE,
        "an invoke is given a closed or unknown handle",
        "chraac/llama.cpp#41, for handle 0",
        "invoke",
        case="handle",
    ),
    fails(codes.EINVHANDLE, "another call is given such a handle", CALLS, case="handle"),
)


def rule(rule_id: str, severity: Severity, summary: str, hint: str, *hardware: Hardware) -> Rule:
    """Define a rule and add it to `RULES`.

    The first `hardware` entry that fits a situation decides what htpsim does in it. If no entry
    fits every situation, a last one is added that says the behaviour is not known.
    """
    if all(entry.calls or entry.case for entry in hardware):
        hardware = (*hardware, UNKNOWN)
    entry = Rule(id=rule_id, severity=severity, summary=summary, hint=hint, hardware=hardware)
    RULES[rule_id] = entry
    return entry
