"""Rules for FastRPC's sessions, mappings and caches."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    CALLS,
    DRIVER,
    MAPS,
    ONE_REPORT,
    QNN_CALLS,
    QUEUES,
    RPCMEM,
    SKEL_NOT_LOADED,
    rule,
)
from htpsim_device.core.reporting.rules import ASSUMED, fails, silent

ADDRESS_SPACE_EXHAUSTED = rule(
    "address-space-exhausted",
    "error",
    "A session's 32-bit address space, or the host's ION heap, has no room for a request.",
    "Free what is not needed, share weights or spill-fill between graphs, or use another session.",
    fails(None, "rpcmem_alloc finds the heap full, and returns NULL", RPCMEM, case="host-heap"),
    fails(codes.EFAILED, "fastrpc_mmap finds no room", MAPS, "map"),
    fails(codes.EBADPARM, "there is no room to map a call's arguments", DRIVER, case="argument"),
    fails(
        codes.MEM_ALLOC,
        "a graph's weights cannot be mapped",
        "pytorch/executorch#4517",
        "load",
        "open_context",
    ),
    # htpsim gives the code above, which more reports show. This entry is for `htpsim explain`.
    fails(
        codes.BINARY_NOT_LOADED,
        "a graph's weights cannot be mapped, as QNN 2.23 reported it",
        "pytorch/executorch#4030",
        "load",
    ),
    fails(codes.MEM_MAPPING, "QnnMem_register finds no room", ONE_REPORT, "register"),
    fails(
        codes.MEM_ALLOC, "a run has no room for a copied tensor or an output", ASSUMED, "execute"
    ),
)
SESSIONS_EXHAUSTED = rule(
    "sessions-exhausted",
    "error",
    "The process, or the whole chip, has no session left.",
    "Close a session, or put more contexts in those that are open.",
    fails(
        codes.ENOSESSION, "the process has all the sessions that it may have", CALLS, case="process"
    ),
    fails(
        codes.ECONNREFUSED,
        "the chip has no free SMMU context bank, of which each session needs one",
        CALLS,
    ),
)
ALREADY_MAPPED = rule(
    "already-mapped",
    "error",
    "An fd number is mapped twice in one session.",
    "Map each buffer once, and unmap it before you free it. Mappings have no reference count.",
    fails(codes.EALREADY, "fastrpc_mmap is given that fd again", MAPS),
)
BAD_MAP_ARGUMENT = rule(
    "bad-map-argument",
    "error",
    "A mapping asks for a flag or an offset that FastRPC rejects.",
    "Map the whole buffer with flag 'static', 'fd', 'fd_delayed' or 'fd_nomap'.",
    fails(codes.EBADPARM, "fastrpc_mmap is given such a flag or offset", MAPS, case="rejected"),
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
    "Bytes are read while their newest values are still in the writer's cache.",
    "Sync the buffer after writing it and before the other side reads it.",
    silent("the read gets the old values", f"derived from {DRIVER}; apache/tvm#13844"),
)
STALE_AFTER_RESTART = rule(
    "stale-after-restart",
    "error",
    "A call uses an object that was lost when the DSP restarted or its session died.",
    "Delete the stale objects and make them again. Host buffers keep their contents.",
    fails(
        codes.EINTERRUPTED,
        "a call waits on a queue whose session has ended, in a restart or a crash",
        f"{QUEUES}; ggml-org/llama.cpp#26123",
        case="waiting",
    ),
    silent("a lost queue takes a packet, or a poll finds it empty", QUEUES, case="packet"),
    fails(
        codes.ENOSUCH, "a kernel is invoked after its session died", CALLS, "invoke", case="session"
    ),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "QNN is called after its session died",
        ASSUMED,
        *QNN_CALLS,
        case="session",
    ),
    fails(codes.ECONNRESET, "a kernel is invoked after a restart", DRIVER, "invoke", "open_kernel"),
    fails(codes.EFAILED, "fastrpc_mmap is called on a lost session", f"derived from {MAPS}", "map"),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "QNN is called after a restart",
        "Qualcomm 80-63442, htp_ssr",
        *QNN_CALLS,
    ),
)
INJECTED_FAULT = rule(
    "injected-fault",
    "error",
    "A call failed because a test injected a fault into it.",
    "Check that the program handles the failure and releases what it holds.",
    fails(None, "rpcmem_alloc fails, and returns NULL", RPCMEM, "alloc"),
    fails(codes.EFAILED, "fastrpc_mmap or fastrpc_munmap fails", MAPS, "map", "unmap"),
    fails(codes.ECONNREFUSED, "a session cannot be opened", CALLS, "open_session"),
    fails(codes.DSP_EUNABLETOLOAD, "a module cannot be loaded", SKEL_NOT_LOADED, "open_kernel"),
    fails(codes.EFAILED, "an invoke fails", ASSUMED, "invoke"),
    fails(codes.EFAILED, "dspqueue_write fails", ASSUMED, "write_packet"),
    fails(codes.MEM_MAPPING, "QnnMem_register fails", ONE_REPORT, "register"),
    fails(
        codes.MEM_ALLOC,
        "a graph cannot be loaded",
        "pytorch/executorch#4517",
        "load",
        "open_context",
    ),
    fails(codes.EXECUTE_FAILED, "a graph's run fails", "microsoft/onnxruntime#25335", "execute"),
)
