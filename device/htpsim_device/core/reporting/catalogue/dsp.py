"""The rules of VTCM, DMA and kernels."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    CALLS,
    TVM_POOL,
    VTCM_CALLS,
    rule,
)
from htpsim_device.core.reporting.rules import fails, silent

VTCM_EXHAUSTED = rule(
    "vtcm-exhausted",
    "error",
    "Less VTCM is free than a reservation, a buffer or a graph needs.",
    "Release some, use smaller tiles, or ask for less.",
    fails(codes.MEM_ALLOC, "one operator needs more than VTCM", "pytorch/executorch#1430", "load"),
    fails(None, "HAP_compute_res_acquire, which returns 0", TVM_POOL, *VTCM_CALLS),
    fails(None, "a pool has no room", TVM_POOL, case="pool"),
)
VTCM_FRAGMENTED = rule(
    "vtcm-fragmented",
    "error",
    "Enough VTCM is free, but not in one piece.",
    "Allocate long-lived buffers first, free in reverse order, or scatter a 2-D buffer.",
    fails(None, "HAP_compute_res_acquire, which returns 0", TVM_POOL, *VTCM_CALLS),
    fails(None, "a pool has no room", TVM_POOL, case="pool"),
)
VTCM_YIELDED = rule(
    "vtcm-yielded",
    "error",
    "VTCM is used after its reservation gave way to a more urgent one.",
    "Acquire the reservation again before each burst of work, and expect junk in it.",
)
UNINITIALIZED_READ = rule(
    "uninitialized-read",
    "error",
    "VTCM is read that nobody has written.",
    "Write the whole tile, padding included, or read only the part that was written.",
    silent("the reader gets whatever was there", "apache/tvm#13144"),
)
DMA_IN_FLIGHT = rule(
    "dma-in-flight",
    "error",
    "Bytes are touched while a copy that nobody has waited for reads or writes them.",
    "Wait for the copy first.",
    silent("the access races with the engine", "derived from apache/tvm hexagon_user_dma.cc"),
)
DMA_TOO_LARGE = rule(
    "dma-too-large",
    "error",
    "A copy does not fit the fields of a DMA descriptor.",
    "Split it into copies that each fit.",
    fails(None, "TVM's queue, which returns -1", "apache/tvm hexagon_user_dma.cc", case="length"),
)
KERNEL_CRASHED = rule(
    "kernel-crashed",
    "error",
    "A kernel raised an exception, which stands for a crash of its session.",
    "Mend the kernel. The program must close the session's objects and make them again.",
    fails(codes.DSP_EBADSTATE, "the call that raises an exception in a session", CALLS),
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
    "A kernel asks for the buffer behind an fd that its session has not mapped.",
    "Map the buffer into the kernel's session before the call.",
    fails(None, "HAP_mmap_get, whose code is not known", "qualcomm/fastrpc inc/remote.h"),
)
