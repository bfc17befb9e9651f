"""Rules for tensors and their registration."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    MAPS,
    ONE_REPORT,
    QUEUES,
    RPCMEM,
    rule,
)
from htpsim_device.core.reporting.rules import fails

OUT_OF_BOUNDS = rule(
    "out-of-bounds",
    "error",
    "A range runs past the end of its buffer or registration.",
    "Allocate a larger buffer, or correct the offset or the size.",
    fails(
        codes.MEM_INVALID_ARGUMENT, "QnnMem_register is given such a range", ONE_REPORT, "register"
    ),
    fails(codes.EBADPARM, "an argument ends past its registration", MAPS, case="argument"),
    fails(codes.EBADPARM, "a packet's buffer ends past its mapping", QUEUES, case="packet"),
)
MISALIGNED = rule(
    "misaligned",
    "error",
    "A tensor's offset is not a multiple of its element size.",
    "Round the offset up to a multiple of the element size.",
)
NO_FD = rule(
    "no-fd",
    "error",
    "Memory that has no file descriptor is registered, mapped or shared.",
    "Allocate it as kind 'rpcmem', or pass it as a plain tensor, which is copied.",
    fails(codes.EBADPARM, "fastrpc_mmap is given no fd", MAPS, "map"),
    fails(None, "rpcmem_to_fd is given an interior pointer, and returns -1", RPCMEM, case="to-fd"),
)
DUPLICATE_REGISTRATION = rule(
    "duplicate-registration",
    "error",
    "The same tensor is registered twice in one context.",
    "Register once and keep the handle: every graph of the context can use it.",
    fails(
        codes.MEM_ALREADY_REGISTERED, "QnnMem_register is called again", "pytorch/executorch#13410"
    ),
)
WRONG_CONTEXT = rule(
    "wrong-context",
    "error",
    "A graph is given a registration of another context.",
    "Register the buffer in the graph's context too.",
)
