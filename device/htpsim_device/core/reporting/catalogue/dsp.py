"""Rules for VTCM, DMA and kernels."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    CALLS,
    QUEUES,
    TVM_POOL,
    VTCM_CALLS,
    rule,
)
from htpsim_device.core.reporting.rules import fails, silent

VTCM_EXHAUSTED = rule(
    "vtcm-exhausted",
    "error",
    "Less VTCM is free than a reservation, a buffer or a graph needs.",
    "Release VTCM that is no longer needed, use smaller tiles, or ask for less.",
    fails(
        codes.MEM_ALLOC,
        "one operator needs more than all of VTCM, as reported in January 2024",
        "pytorch/executorch#1430",
        "load",
    ),
    fails(None, "HAP_compute_res_acquire finds no room, and returns 0", TVM_POOL, *VTCM_CALLS),
    fails(None, "a VTCM pool has no room for a buffer", TVM_POOL, case="pool"),
)
VTCM_FRAGMENTED = rule(
    "vtcm-fragmented",
    "error",
    "Enough VTCM is free, but not in one piece.",
    "Allocate long-lived buffers first, free in reverse order, or scatter a 2-D buffer.",
    fails(None, "HAP_compute_res_acquire finds no room, and returns 0", TVM_POOL, *VTCM_CALLS),
    fails(None, "a VTCM pool has no room for a buffer", TVM_POOL, case="pool"),
)
VTCM_YIELDED = rule(
    "vtcm-yielded",
    "error",
    "VTCM is used after its reservation yielded it to one of higher priority.",
    "Acquire the reservation again before each burst of work. Its old contents will be gone.",
)
UNINITIALIZED_READ = rule(
    "uninitialized-read",
    "error",
    "VTCM is read before anything has written it.",
    "Write the whole tile, padding included, or read only the part that was written.",
    silent("the read gets whatever VTCM held before", "apache/tvm#13144"),
)
DMA_IN_FLIGHT = rule(
    "dma-in-flight",
    "error",
    "Bytes are accessed while a DMA copy that has not been waited for may still be using them.",
    "Wait for the copy first.",
    silent("the access races with the copy", "derived from apache/tvm hexagon_user_dma.cc"),
)
MISALIGNED_VECTOR = rule(
    "misaligned-vector",
    "warning",
    "An aligned HVX access is given an address off a 128-byte boundary, and drops its low bits.",
    "Align the data to 128 bytes, or access it through an `HVX_UVector` pointer.",
    silent(
        "the access starts at the boundary below", "Qualcomm's HVX Programmer's Reference Manual"
    ),
)
# It is a warning because Hexagon's compiler may drop the access, or narrow it to an aligned one.
MISALIGNED_SCALAR = rule(
    "misaligned-scalar",
    "warning",
    "DSP code loads or stores 2, 4 or 8 bytes at an address that is no multiple of that size.",
    "Pad the data so that the value is aligned, or copy it with `memcpy`.",
    fails(None, "the access causes an exception on the DSP", "google/XNNPACK#6306"),
)
DIVISION_BY_ZERO = rule(
    "division-by-zero",
    "warning",
    "DSP code divides an integer by zero, or takes the remainder of that.",
    "Test the divisor first.",
    silent("the result is meaningless", "derived from LLVM compiler-rt's __hexagon_udivsi3"),
)
DMA_TOO_LARGE = rule(
    "dma-too-large",
    "error",
    "A copy's size, row count or stride is too large for a DMA descriptor.",
    "Split the copy into smaller ones.",
    fails(
        None,
        "TVM's DMA queue is given too long a copy, and returns -1",
        "apache/tvm hexagon_user_dma.cc",
        case="length",
    ),
)
KERNEL_CRASHED = rule(
    "kernel-crashed",
    "error",
    "A skel crashed, or a Python kernel raised an exception. Either ends the kernel's session.",
    "Fix the kernel. To recover, the program must close the session's objects and create new ones.",
    fails(codes.DSP_EBADSTATE, "a call causes an exception on the DSP", CALLS),
)
KERNEL_TIMEOUT = rule(
    "kernel-timeout",
    "error",
    "A kernel ran past `--max-kernel-seconds`, and its session was ended.",
    "Find what the kernel waits for. If it only needs longer, raise `--max-kernel-seconds`.",
)
KERNEL_FAILED = rule(
    "kernel-failed",
    "error",
    "A built-in kernel cannot compute on the values it was given.",
    "Check the inputs and the constants for empty tensors, NaN, Inf and scales of zero.",
)
NOT_MAPPED = rule(
    "not-mapped",
    "error",
    "A kernel or a packet names a buffer by its fd, but the buffer is not mapped in the session.",
    "Map the buffer into the kernel's session before the call.",
    fails(codes.ENOSUCHMAP, "a queue's packet refers to the fd", QUEUES, case="packet"),
    fails(
        None,
        "HAP_mmap_get is given the fd (its error code is not known)",
        "qualcomm/fastrpc inc/remote.h",
    ),
)
