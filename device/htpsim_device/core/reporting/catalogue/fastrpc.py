"""The rules of FastRPC."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    CALLS,
    DRIVER,
    MAPS,
    ONE_REPORT,
    QNN_CALLS,
    RPCMEM,
    rule,
)
from htpsim_device.core.reporting.rules import ASSUMED, fails, silent

ADDRESS_SPACE_EXHAUSTED = rule(
    "address-space-exhausted",
    "error",
    "A session's 32-bit address space, or the host's ION heap, has no room for a request.",
    "Release something, share weights or spill-fill, or use another session.",
    fails(None, "rpcmem_alloc, which returns NULL", RPCMEM, case="host-heap"),
    fails(codes.EFAILED, "fastrpc_mmap", MAPS, "map"),
    fails(codes.EBADPARM, "a call's arguments are mapped", DRIVER, case="argument"),
    fails(codes.MEM_ALLOC, "a graph is loaded", "pytorch/executorch#4517", "load", "open_context"),
    fails(codes.MEM_MAPPING, "QnnMem_register", ONE_REPORT, "register"),
    fails(codes.MEM_ALLOC, "a run needs staging or an output", ASSUMED, "execute"),
)
SESSIONS_EXHAUSTED = rule(
    "sessions-exhausted",
    "error",
    "The process, or the whole chip, has no session left.",
    "Close a session, or put more contexts in those that are open.",
    fails(codes.ENOSESSION, "the process is at its limit", CALLS, case="process"),
    fails(codes.ECONNREFUSED, "the chip has no context bank left", CALLS),
)
ALREADY_MAPPED = rule(
    "already-mapped",
    "error",
    "An fd number is mapped twice in one session.",
    "Mappings are not counted: map once, and unmap before the buffer is freed.",
    fails(codes.EALREADY, "fastrpc_mmap", MAPS),
)
BAD_MAP_ARGUMENT = rule(
    "bad-map-argument",
    "error",
    "A mapping asks for a flag or an offset that FastRPC rejects.",
    "Map the whole buffer with flag 'static', 'fd', 'fd_delayed' or 'fd_nomap'.",
    fails(codes.EBADPARM, "fastrpc_mmap", MAPS, case="rejected"),
)
STALE_MAPPING = rule(
    "stale-mapping",
    "error",
    "An argument's fd number still names the mapping of a buffer that was freed.",
    "Unmap a buffer before you free it.",
    silent("the mainline driver gives the DSP the old pages", f"derived from {DRIVER}"),
)
STALE_CACHE = rule(
    "stale-cache",
    "error",
    "One side reads bytes that the other side's cache still holds.",
    "Sync the buffer after writing it and before the other side reads it.",
    silent("the reader sees the old bytes", f"derived from {DRIVER}; apache/tvm#13844"),
)
STALE_AFTER_RESTART = rule(
    "stale-after-restart",
    "error",
    "A call uses an object that was lost when the DSP restarted or its session died.",
    "Delete the stale objects and make them again. Host buffers keep their contents.",
    fails(codes.ENOSUCH, "an invoke on a dead session", CALLS, "invoke", case="session"),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "a QNN call on a dead session",
        ASSUMED,
        *QNN_CALLS,
        case="session",
    ),
    fails(codes.ECONNRESET, "an invoke after a restart", DRIVER, "invoke", "open_kernel"),
    fails(codes.EFAILED, "fastrpc_mmap", f"derived from {MAPS}", "map"),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "a QNN call after a restart",
        "Qualcomm 80-63442, htp_ssr",
        *QNN_CALLS,
    ),
)
INJECTED_FAULT = rule(
    "injected-fault",
    "error",
    "A call failed because a test asked for that.",
    "Check that the program handles the failure and releases what it holds.",
    fails(None, "rpcmem_alloc, which returns NULL", RPCMEM, "alloc"),
    fails(codes.EFAILED, "fastrpc_mmap or fastrpc_munmap", MAPS, "map", "unmap"),
    fails(codes.ECONNREFUSED, "a session cannot be opened", CALLS, "open_session"),
    fails(codes.DSP_EUNABLETOLOAD, "a module cannot be loaded", CALLS, "open_kernel"),
    fails(codes.EFAILED, "an invoke", ASSUMED, "invoke"),
    fails(codes.MEM_MAPPING, "QnnMem_register", ONE_REPORT, "register"),
    fails(codes.MEM_ALLOC, "a graph is loaded", "pytorch/executorch#4517", "load", "open_context"),
    fails(codes.EXECUTE_FAILED, "a run", "microsoft/onnxruntime#25335", "execute"),
)
