"""Rules that only a native program, which calls libcdsprpc.so, can break."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    BAD_HANDLE,
    CALLS,
    DRIVER,
    MAPS,
    QUEUES,
    RPCMEM,
    SKEL_NOT_LOADED,
    rule,
)
from htpsim_device.core.reporting.rules import fails, silent

BAD_ARGUMENT = rule(
    "bad-argument",
    "error",
    "libcdsprpc.so, a service of the DSP or ONNX Runtime's QNN provider is given a value that it "
    "does not accept.",
    "Correct the argument, and check what the function returns.",
    fails(None, "a size or fd is wrong, and the function returns NULL", RPCMEM, case="null"),
    fails(
        None,
        "DMA_BUF_IOCTL_SYNC is given wrong flags, and sets EINVAL",
        "Linux dma-buf.c",
        case="sync",
    ),
    *BAD_HANDLE,
    fails(
        codes.EBADPARM,
        "a pointer, length, fd, domain or value is wrong",
        CALLS,
        case="AEE_EBADPARM",
    ),
    fails(
        codes.EFAILED,
        "fastrpc_mmap is given a closed fd, or too long a range",
        MAPS,
        case="AEE_EFAILED",
    ),
    fails(codes.EINVHANDLE, "the table of dma handles is full", MAPS, case="AEE_EINVHANDLE"),
    fails(
        codes.EALREADYLOADED,
        "an open session is made signed or unsigned",
        CALLS,
        case="AEE_EALREADYLOADED",
    ),
    fails(
        codes.EUNSUPPORTED,
        "an unsigned session's initial memory is set",
        CALLS,
        case="AEE_EUNSUPPORTED",
    ),
    fails(
        codes.EITEMBUSY,
        "a queue is imported twice",
        "qualcomm/fastrpc inc/dspqueue.h",
        case="AEE_EITEMBUSY",
    ),
    silent(
        "dspqueue_read competes with a packet callback, and inside that callback never returns",
        f"derived from {QUEUES}",
        case="callback",
    ),
    silent(
        "dspqueue_write waits until its timeout, or until a smaller packet moves the ring on",
        f"derived from {QUEUES}",
        case="never-fits",
    ),
    fails(codes.EBADSIZE, "a session's URI does not fit its buffer", CALLS, case="AEE_EBADSIZE"),
    fails(
        codes.ERPC, "a request is made too early or too late in a session", CALLS, case="AEE_ERPC"
    ),
)
NO_SESSION = rule(
    "no-session",
    "error",
    "A buffer is mapped or unmapped in a domain that has no open handle.",
    "Open a handle before you map anything, and unmap everything before you close the last handle.",
    fails(codes.ENOTINITIALIZED, "fastrpc_mmap or fastrpc_munmap finds no session", MAPS),
)
MODULE_NOT_LOADED = rule(
    "module-not-loaded",
    "error",
    "A handle is opened with a URI that names no kernel that can run, or has wrong parameters.",
    "Build the skel with `htpsim cc`, and put its folder on ADSP_LIBRARY_PATH. Or write the module "
    'as `@htpsim.kernel("name", raw=True)`, and load its file with `--kernels`.',
    fails(codes.DSP_EUNABLETOLOAD, "remote_handle64_open cannot load the module", SKEL_NOT_LOADED),
)
UNSUPPORTED_CALL = rule(
    "unsupported-call",
    "warning",
    "A native program asks for something that the chip lacks, or that htpsim does not model.",
    "Check that the program has a fallback for when this call fails.",
    fails(codes.EUNSUPPORTED, "the library does not implement the request", CALLS, case="lacking"),
    fails(codes.ECONNREFUSED, "the chip does not have that DSP", CALLS, case="absent-dsp"),
    fails(codes.ECONNREFUSED, "an untrusted process wants a signed session", DRIVER, case="signed"),
    fails(
        codes.EUNSUPPORTED,
        "htpsim does not model the call",
        "htpsim's answer only",
        case="not-modelled",
    ),
    silent("the DSP runs the skel that was built for it", "by definition", case="foreign-skel"),
)
NOTHING_OBSERVED = rule(
    "nothing-observed",
    "warning",
    "The program under `htpsim run` never reached the device.",
    "Check that it takes its DSP path, that it loads libcdsprpc.so by name and not by a full "
    "path, and that nothing on the way to it clears its environment. For ONNX Runtime, start "
    "Python without -E, -I or -S, add to PYTHONPATH instead of replacing it, and give "
    "--redirect-dlopen if the program opens it by dlopen.",
    silent("the program runs without the DSP", "by definition"),
)
