"""The rules of lifetimes."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    BAD_HANDLE,
    CALLS,
    DRIVER,
    MAPS,
    RPCMEM,
    rule,
)
from htpsim_device.core.reporting.rules import ASSUMED, fails, silent

USE_AFTER_FREE = rule(
    "use-after-free",
    "error",
    "A call names an object that was deleted, by itself or with its owner.",
    "Delete it after its last use, and drop every cached id, fd or pointer when you do.",
    silent(
        "the DSP still maps the freed buffer's pages",
        f"derived from {DRIVER}",
        case="still-mapped",
    ),
    fails(None, "rpcmem_to_fd, which returns -1", RPCMEM, case="to-fd"),
    fails(codes.EBADPARM, "a call is given freed memory", DRIVER, case="argument"),
    *BAD_HANDLE,
)
DOUBLE_FREE = rule(
    "double-free",
    "error",
    "An object is deleted twice.",
    "Give it one owner, and delete it only there.",
    silent("rpcmem_free", RPCMEM, "free"),
    fails(codes.ENOSUCHMAP, "fastrpc_munmap", MAPS, "unmap"),
    fails(codes.EINVHANDLE, "remote_handle64_close", CALLS, "close_kernel"),
)
BAD_FREE = rule(
    "bad-free",
    "error",
    "A call releases something that the caller never acquired.",
    "Release only what you allocated or registered.",
    silent("rpcmem_free of an interior or unknown pointer", RPCMEM, case="pointer"),
    fails(codes.ENOSUCHMAP, "fastrpc_munmap of an fd never mapped", MAPS, case="never-mapped"),
    fails(codes.EINVHANDLE, "remote_handle64_close of an unknown handle", CALLS, case="handle"),
    silent("remote_register_buf with fd -1 on an unknown address", MAPS, case="unregistered"),
    fails(
        None,
        "remote_register_buf with fd -1 and another size, which aborts the process",
        MAPS,
        case="another-size",
    ),
)
FREE_WHILE_IN_USE = rule(
    "free-while-in-use",
    "error",
    "An object is deleted while a registration, a mapping or a copy depends on it.",
    "Release what holds it first.",
    silent("rpcmem_free: the memory and its address space stay held", RPCMEM, "free"),
)
LEAK = rule(
    "leak",
    "warning",
    "An object was still alive when its process or device ended.",
    "Delete it when it is no longer needed.",
    silent("always", ASSUMED),
)
WRONG_PROCESS = rule(
    "wrong-process",
    "error",
    "A process uses an object of another process.",
    "Handles mean nothing in another process. Share the buffer, and make the rest there.",
    silent("a forked child uses its parent's rpcmem", f"derived from {RPCMEM}", case="inherited"),
)
