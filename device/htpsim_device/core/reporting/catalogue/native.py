"""The rules of native programs."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    BAD_HANDLE,
    CALLS,
    DRIVER,
    MAPS,
    RPCMEM,
    rule,
)
from htpsim_device.core.reporting.rules import fails

BAD_ARGUMENT = rule(
    "bad-argument",
    "error",
    "A function of libcdsprpc.so is given a value that it does not take.",
    "Correct the argument, and check what the function returns.",
    fails(None, "a size or fd for which the function returns NULL", RPCMEM, case="null"),
    fails(None, "DMA_BUF_IOCTL_SYNC, which sets EINVAL", "Linux dma-buf.c", case="sync"),
    *BAD_HANDLE,
    *(
        fails(code, when, source, case=code.name)
        for code, when, source in (
            (codes.EBADPARM, "a pointer, length, fd, domain or value is wrong", CALLS),
            (codes.EFAILED, "fastrpc_mmap of a closed fd, or past a buffer's end", MAPS),
            (codes.EINVHANDLE, "the table of dma handles is full", MAPS),
            (codes.EALREADYLOADED, "an open session is made signed or unsigned", CALLS),
            (codes.EUNSUPPORTED, "an unsigned session's initial memory is set", CALLS),
            (codes.EBADSIZE, "a session's URI does not fit", CALLS),
            (codes.ERPC, "a request needs a session to be open, or not to be", CALLS),
        )
    ),
)
NO_SESSION = rule(
    "no-session",
    "error",
    "A buffer is mapped or unmapped in a domain that has no open handle.",
    "Open a handle before the first map, and unmap before you close the last.",
    fails(codes.ENOTINITIALIZED, "fastrpc_mmap or fastrpc_munmap", MAPS),
)
MODULE_NOT_LOADED = rule(
    "module-not-loaded",
    "error",
    "A handle is opened on a URI that names no kernel, or gives it wrong parameters.",
    'Write the module as `@htpsim.kernel("name", raw=True)`, and load its file with `--kernels`.',
    fails(codes.DSP_EUNABLETOLOAD, "remote_handle64_open", "chraac/llama.cpp#41"),
)
UNSUPPORTED_CALL = rule(
    "unsupported-call",
    "warning",
    "A native program asks for something that the chip lacks, or that htpsim does not model.",
    "Check that the program falls back on another way.",
    fails(codes.EUNSUPPORTED, "the library lacks a request", CALLS, case="lacking"),
    fails(codes.ECONNREFUSED, "the chip lacks the DSP", CALLS, case="absent-dsp"),
    fails(codes.ECONNREFUSED, "an untrusted process wants a signed session", DRIVER, case="signed"),
    fails(
        codes.EUNSUPPORTED, "htpsim does not model it", "htpsim's answer only", case="not-modelled"
    ),
)
