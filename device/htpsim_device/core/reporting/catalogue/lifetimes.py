"""Rules for when an object may be used or deleted, and by which process."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    BAD_HANDLE,
    CALLS,
    DRIVER,
    MAPS,
    QUEUES,
    RPCMEM,
    rule,
)
from htpsim_device.core.reporting.rules import ASSUMED, fails, silent

USE_AFTER_FREE = rule(
    "use-after-free",
    "error",
    "A call uses an object that was deleted, either directly or together with its owner.",
    "Delete it after its last use, and drop every cached id, fd or pointer when you do.",
    silent(
        "the DSP still maps the freed buffer's pages",
        f"derived from {DRIVER}",
        case="still-mapped",
    ),
    fails(None, "rpcmem_to_fd is given freed memory, and returns -1", RPCMEM, case="to-fd"),
    fails(codes.EBADPARM, "a call is given freed memory", DRIVER, case="argument"),
    fails(None, "the CPU touches freed rpcmem, and gets SIGSEGV", RPCMEM, case="touched"),
    fails(codes.EINTERRUPTED, "a queue ends while a call waits on it", QUEUES, case="waiting"),
    *BAD_HANDLE,
)
DOUBLE_FREE = rule(
    "double-free",
    "error",
    "An object is deleted twice.",
    "Give the object one owner, and delete it only there.",
    silent("rpcmem_free is called twice", RPCMEM, "free"),
    fails(codes.ENOSUCHMAP, "fastrpc_munmap is called twice", MAPS, "unmap"),
    fails(codes.EINVHANDLE, "remote_handle64_close is called twice", CALLS, "close_kernel"),
)
BAD_FREE = rule(
    "bad-free",
    "error",
    "A call releases something that the caller never acquired.",
    "Release only what you allocated or registered.",
    silent("rpcmem_free is given an interior or unknown pointer", RPCMEM, case="pointer"),
    fails(
        codes.ENOSUCHMAP,
        "fastrpc_munmap is given an fd that was never mapped",
        MAPS,
        case="never-mapped",
    ),
    fails(
        codes.EINVHANDLE, "remote_handle64_close is given an unknown handle", CALLS, case="handle"
    ),
    silent("remote_register_buf deregisters (fd -1) an unknown address", MAPS, case="unregistered"),
    fails(
        None,
        "remote_register_buf deregisters (fd -1) with the wrong size, and aborts the process",
        MAPS,
        case="another-size",
    ),
)
FREE_WHILE_IN_USE = rule(
    "free-while-in-use",
    "error",
    "An object is deleted while a registration, a mapping, a copy or a packet depends on it.",
    "First release whatever depends on the object.",
    silent("rpcmem_free returns, but the memory and its addresses stay in use", RPCMEM, "free"),
    fails(
        codes.EBADPARM, "a packet holds a reference on the mapping", MAPS, "unmap", case="counted"
    ),
    fails(codes.EBADPARM, "the DSP still has the queue open", QUEUES, case="counted"),
    silent(
        "fastrpc_munmap returns, though an unread packet refers to the mapping",
        f"derived from {QUEUES}",
        case="queued",
    ),
)
LEAK = rule(
    "leak",
    "warning",
    "An object was still alive when its process or device ended.",
    "Delete it when it is no longer needed.",
    silent("the process ends with the object alive", ASSUMED),
)
WRONG_PROCESS = rule(
    "wrong-process",
    "error",
    "A process uses an object of another process.",
    "A handle works only in its own process. Share the buffer, and create the other objects there.",
    silent("a forked child uses its parent's rpcmem", f"derived from {RPCMEM}", case="inherited"),
)
