"""Every rule, with what hardware does about it and how we know."""

from htpsim_device.core import codes
from htpsim_device.core.rules import ASSUMED, UNKNOWN, Hardware, Rule, Severity, fails, silent

RULES: dict[str, Rule] = {}

_RPCMEM = "qualcomm/fastrpc src/rpcmem_linux.c"
_MAPS = "qualcomm/fastrpc src/fastrpc_mem.c"
_CALLS = "qualcomm/fastrpc src/fastrpc_apps_user.c"
_DRIVER = "Linux drivers/misc/fastrpc.c"
_ORT_TESTS = "onnxruntime/onnxruntime-qnn onnxruntime/test/providers/qnn"
_ONE_REPORT = "assumed, from one unverified report"
_TVM_POOL = "apache/tvm hexagon_vtcm_pool.cc"
_VTCM_CALLS = ("reserve_vtcm", "acquire_vtcm")
_QNN_CALLS = ("open_context", "register", "load", "execute")


def _rule(rule_id: str, severity: Severity, summary: str, hint: str, *hardware: Hardware) -> Rule:
    if all(entry.calls or entry.case for entry in hardware):
        hardware = (*hardware, UNKNOWN)
    rule = Rule(id=rule_id, severity=severity, summary=summary, hint=hint, hardware=hardware)
    RULES[rule_id] = rule
    return rule


# Lifetimes

USE_AFTER_FREE = _rule(
    "use-after-free",
    "error",
    "A call names an object that was deleted, by itself or with its owner.",
    "Delete it after its last use, and drop every cached id, fd or pointer when you do.",
    silent(
        "the DSP still maps the freed buffer's pages",
        f"derived from {_DRIVER}",
        case="still-mapped",
    ),
)
DOUBLE_FREE = _rule(
    "double-free",
    "error",
    "An object is deleted twice.",
    "Give it one owner, and delete it only there.",
    silent("rpcmem_free", _RPCMEM, "free"),
    fails(codes.ENOSUCHMAP, "fastrpc_munmap", _MAPS, "unmap"),
    fails(codes.EINVHANDLE, "remote_handle64_close", _CALLS, "close_kernel"),
)
BAD_FREE = _rule(
    "bad-free",
    "error",
    "A call releases something that the caller never acquired.",
    "Release only what you allocated or registered.",
    silent("remote_register_buf with fd -1 on an unknown address", _MAPS, case="unregistered"),
    fails(
        None,
        "remote_register_buf with fd -1 and another size, which aborts the process",
        _MAPS,
        case="another-size",
    ),
)
FREE_WHILE_IN_USE = _rule(
    "free-while-in-use",
    "error",
    "An object is deleted while a registration, a mapping or a copy depends on it.",
    "Release what holds it first.",
    silent("rpcmem_free: the memory and its address space stay held", _RPCMEM, "free"),
)
LEAK = _rule(
    "leak",
    "warning",
    "An object was still alive when its process or device ended.",
    "Delete it when it is no longer needed.",
    silent("always", ASSUMED),
)
WRONG_PROCESS = _rule(
    "wrong-process",
    "error",
    "A process uses an object of another process.",
    "Handles mean nothing in another process. Share the buffer, and make the rest there.",
)

# Tensors and registrations

OUT_OF_BOUNDS = _rule(
    "out-of-bounds",
    "error",
    "A range runs past the end of its buffer or registration.",
    "Allocate a larger buffer, or correct the offset or the size.",
    fails(codes.MEM_INVALID_ARGUMENT, "QnnMem_register", _ONE_REPORT, "register"),
    fails(codes.EBADPARM, "an argument ends past its registration", _MAPS, case="argument"),
)
MISALIGNED = _rule(
    "misaligned",
    "error",
    "A tensor's offset is no multiple of its element size.",
    "Round the offset up to a multiple of the element size.",
)
NO_FD = _rule(
    "no-fd",
    "error",
    "Memory that has no file descriptor is registered, mapped or shared.",
    "Allocate it as kind 'rpcmem', or pass it as a plain tensor, which is copied.",
    fails(codes.EBADPARM, "fastrpc_mmap", _MAPS, "map"),
)
DUPLICATE_REGISTRATION = _rule(
    "duplicate-registration",
    "error",
    "The same tensor is registered twice in one context.",
    "Register once and keep the handle: every graph of the context can use it.",
    fails(codes.MEM_ALREADY_REGISTERED, "QnnMem_register", "pytorch/executorch#13410"),
)
WRONG_CONTEXT = _rule(
    "wrong-context",
    "error",
    "A graph is given a registration of another context.",
    "Register the buffer in the graph's context too.",
)

# Graphs

TENSOR_MISMATCH = _rule(
    "tensor-mismatch",
    "error",
    "A tensor's type or shape is not the one that is expected.",
    "Each type and shape needs its own handle: key a cache by buffer, offset, dtype and shape.",
)
SHAPE_EXCEEDS_BOUND = _rule(
    "shape-exceeds-bound",
    "error",
    "A dynamic dimension is larger than the bound that the graph was loaded with.",
    "Load the graph with a larger bound, or split the input.",
)
OVERLAPPING_BINDINGS = _rule(
    "overlapping-bindings",
    "error",
    "An output shares bytes with an input or with another output.",
    "Give the output bytes of its own, or declare the pair in the graph's aliases.",
)
STALE_OUTPUT = _rule(
    "stale-output",
    "error",
    "A graph's own output is read after a later run put its result elsewhere.",
    "Use the tensor that the latest run returned, or bind a buffer of your own.",
)
GRAPH_FAILED = _rule(
    "graph-failed",
    "error",
    "An operator could not compute on the values it was given.",
    "Check the inputs' values, such as indices and shapes passed as data.",
)
SPILL_FILL_TOO_SMALL = _rule(
    "spill-fill-too-small",
    "error",
    "A graph needs more scratch memory than its context's spill-fill group has.",
    "Give the group's first context the largest need of any member.",
)
UNSUPPORTED_OP = _rule(
    "unsupported-op",
    "error",
    "HTP cannot run a node, and the graph may not fall back to the CPU.",
    "Replace the node with operators that HTP has, or allow `cpu_fallback`.",
    fails(
        codes.OP_INVALID, "a node fails validation", f"{_ORT_TESTS}/simple_op_test.cc", case="op"
    ),
)
TARGET_MISMATCH = _rule(
    "target-mismatch",
    "error",
    "A graph was built for a newer architecture, or for more VTCM, than the chip has.",
    "Build the graph for the oldest and smallest chip that must run it.",
    fails(codes.VTCM_UNSUPPORTED, "more VTCM", "pytorch/executorch#9084", case="vtcm"),
    fails(codes.ARCH_UNSUPPORTED, "a newer architecture", "pytorch/executorch#1176", case="arch"),
)
CPU_FALLBACK = _rule(
    "cpu-fallback",
    "warning",
    "HTP cannot run some nodes, so they run on the CPU and their tensors cross back and forth.",
    "Replace those nodes with operators that HTP has.",
    silent(
        "the runtime partitions the graph", "onnxruntime/onnxruntime-qnn, its provider's manual"
    ),
)
DYNAMIC_SHAPE_UNSUPPORTED = _rule(
    "dynamic-shape-unsupported",
    "warning",
    "A shape varies through a node that HTP runs only with static shapes.",
    "Pad to a fixed size with a mask, or load several static graphs that share their weights.",
)
FP16_OVERFLOW = _rule(
    "fp16-overflow",
    "warning",
    "A value passes 65504, the largest that HTP's floating point holds.",
    "Scale the node's inputs or weights down, or quantize it.",
    silent("the result holds Inf or NaN", "onnxruntime/onnxruntime-qnn#686"),
)
HIDDEN_COPY = _rule(
    "hidden-copy",
    "warning",
    "A tensor is copied on its way to or from the DSP.",
    "Keep it in an ION buffer, and register that.",
    silent("QNN stages a raw tensor", "Qualcomm 80-63442, htp_qmem_graph", "execute"),
    silent("FastRPC stages an argument", _DRIVER),
)

# FastRPC

ADDRESS_SPACE_EXHAUSTED = _rule(
    "address-space-exhausted",
    "error",
    "A session's 32-bit address space, or the host's ION heap, has no room for a request.",
    "Release something, share weights or spill-fill, or use another session.",
    fails(None, "rpcmem_alloc, which returns NULL", _RPCMEM, case="host-heap"),
    fails(codes.EFAILED, "fastrpc_mmap", _MAPS, "map"),
    fails(codes.EBADPARM, "a call's arguments are mapped", _DRIVER, case="argument"),
    fails(codes.MEM_ALLOC, "a graph is loaded", "pytorch/executorch#4517", "load", "open_context"),
    fails(codes.MEM_MAPPING, "QnnMem_register", _ONE_REPORT, "register"),
    fails(codes.MEM_ALLOC, "a run needs staging or an output", ASSUMED, "execute"),
)
SESSIONS_EXHAUSTED = _rule(
    "sessions-exhausted",
    "error",
    "The process, or the whole chip, has no session left.",
    "Close a session, or put more contexts in those that are open.",
    fails(codes.ENOSESSION, "the process is at its limit", _CALLS, case="process"),
    fails(codes.ECONNREFUSED, "the chip has no context bank left", _CALLS),
)
ALREADY_MAPPED = _rule(
    "already-mapped",
    "error",
    "An fd number is mapped twice in one session.",
    "Mappings are not counted: map once, and unmap before the buffer is freed.",
    fails(codes.EALREADY, "fastrpc_mmap", _MAPS),
)
BAD_MAP_ARGUMENT = _rule(
    "bad-map-argument",
    "error",
    "A mapping asks for a flag or an offset that FastRPC rejects.",
    "Map the whole buffer with flag 'static', 'fd', 'fd_delayed' or 'fd_nomap'.",
    fails(codes.EBADPARM, "fastrpc_mmap", _MAPS, case="rejected"),
)
STALE_MAPPING = _rule(
    "stale-mapping",
    "error",
    "An argument's fd number still names the mapping of a buffer that was freed.",
    "Unmap a buffer before you free it.",
    silent("the mainline driver gives the DSP the old pages", f"derived from {_DRIVER}"),
)
STALE_CACHE = _rule(
    "stale-cache",
    "error",
    "One side reads bytes that the other side's cache still holds.",
    "Sync the buffer after writing it and before the other side reads it.",
    silent("the reader sees the old bytes", f"derived from {_DRIVER}; apache/tvm#13844"),
)
STALE_AFTER_RESTART = _rule(
    "stale-after-restart",
    "error",
    "A call uses an object that was lost when the DSP restarted or its session died.",
    "Delete the stale objects and make them again. Host buffers keep their contents.",
    fails(codes.ENOSUCH, "an invoke on a dead session", _CALLS, "invoke", case="session"),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "a QNN call on a dead session",
        ASSUMED,
        *_QNN_CALLS,
        case="session",
    ),
    fails(codes.ECONNRESET, "an invoke after a restart", _DRIVER, "invoke", "open_kernel"),
    fails(codes.EFAILED, "fastrpc_mmap", f"derived from {_MAPS}", "map"),
    fails(
        codes.SYSTEM_COMMUNICATION,
        "a QNN call after a restart",
        "Qualcomm 80-63442, htp_ssr",
        *_QNN_CALLS,
    ),
)
INJECTED_FAULT = _rule(
    "injected-fault",
    "error",
    "A call failed because a test asked for that.",
    "Check that the program handles the failure and releases what it holds.",
    fails(None, "rpcmem_alloc, which returns NULL", _RPCMEM, "alloc"),
    fails(codes.EFAILED, "fastrpc_mmap or fastrpc_munmap", _MAPS, "map", "unmap"),
    fails(codes.ECONNREFUSED, "a session cannot be opened", _CALLS, "open_session"),
    fails(codes.DSP_EUNABLETOLOAD, "a module cannot be loaded", _CALLS, "open_kernel"),
    fails(codes.EFAILED, "an invoke", ASSUMED, "invoke"),
    fails(codes.MEM_MAPPING, "QnnMem_register", _ONE_REPORT, "register"),
    fails(codes.MEM_ALLOC, "a graph is loaded", "pytorch/executorch#4517", "load", "open_context"),
    fails(codes.EXECUTE_FAILED, "a run", "microsoft/onnxruntime#25335", "execute"),
)

# VTCM, DMA and kernels

VTCM_EXHAUSTED = _rule(
    "vtcm-exhausted",
    "error",
    "Less VTCM is free than a reservation, a buffer or a graph needs.",
    "Release some, use smaller tiles, or ask for less.",
    fails(codes.MEM_ALLOC, "one operator needs more than VTCM", "pytorch/executorch#1430", "load"),
    fails(None, "HAP_compute_res_acquire, which returns 0", _TVM_POOL, *_VTCM_CALLS),
    fails(None, "a pool has no room", _TVM_POOL, case="pool"),
)
VTCM_FRAGMENTED = _rule(
    "vtcm-fragmented",
    "error",
    "Enough VTCM is free, but not in one piece.",
    "Allocate long-lived buffers first, free in reverse order, or scatter a 2-D buffer.",
    fails(None, "HAP_compute_res_acquire, which returns 0", _TVM_POOL, *_VTCM_CALLS),
    fails(None, "a pool has no room", _TVM_POOL, case="pool"),
)
VTCM_YIELDED = _rule(
    "vtcm-yielded",
    "error",
    "VTCM is used after its reservation gave way to a more urgent one.",
    "Acquire the reservation again before each burst of work, and expect junk in it.",
)
UNINITIALIZED_READ = _rule(
    "uninitialized-read",
    "error",
    "VTCM is read that nobody has written.",
    "Write the whole tile, padding included, or read only the part that was written.",
    silent("the reader gets whatever was there", "apache/tvm#13144"),
)
DMA_IN_FLIGHT = _rule(
    "dma-in-flight",
    "error",
    "Bytes are touched while a copy that nobody has waited for reads or writes them.",
    "Wait for the copy first.",
    silent("the access races with the engine", "derived from apache/tvm hexagon_user_dma.cc"),
)
DMA_TOO_LARGE = _rule(
    "dma-too-large",
    "error",
    "A copy does not fit the fields of a DMA descriptor.",
    "Split it into copies that each fit.",
    fails(None, "TVM's queue, which returns -1", "apache/tvm hexagon_user_dma.cc", case="length"),
)
KERNEL_CRASHED = _rule(
    "kernel-crashed",
    "error",
    "A kernel raised an exception, which stands for a crash of its session.",
    "Mend the kernel. The program must close the session's objects and make them again.",
    fails(codes.DSP_EBADSTATE, "the call that raises an exception in a session", _CALLS),
)
KERNEL_FAILED = _rule(
    "kernel-failed",
    "error",
    "A built-in kernel cannot compute on the values it was given.",
    "Check the inputs and the constants for empty tensors, NaN, Inf and scales of zero.",
)
NOT_MAPPED = _rule(
    "not-mapped",
    "error",
    "A kernel asks for the buffer behind an fd that its session has not mapped.",
    "Map the buffer into the kernel's session before the call.",
    fails(None, "HAP_mmap_get, whose code is not known", "qualcomm/fastrpc inc/remote.h"),
)
