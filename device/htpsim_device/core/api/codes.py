"""The error codes that real devices give. Every value comes from a public source."""

from htpsim_device.core.api.base_models import Record


class Code(Record):
    """An error code of FastRPC or QNN."""

    name: str
    value: int

    def __str__(self) -> str:
        return f"{self.value} ({self.value:#x}, {self.name})"


# FastRPC: inc/AEEStdErr.h in qualcomm/fastrpc.
EFAILED = Code(name="AEE_EFAILED", value=0x01)
EALREADYLOADED = Code(name="AEE_EALREADYLOADED", value=0x05)
EBADPARM = Code(name="AEE_EBADPARM", value=0x0E)
EUNSUPPORTED = Code(name="AEE_EUNSUPPORTED", value=0x14)
EALREADY = Code(name="AEE_EALREADY", value=0x1A)
ENOSUCH = Code(name="AEE_ENOSUCH", value=39)
EINVHANDLE = Code(name="AEE_EINVHANDLE", value=0x2C)
ENOSUCHMAP = Code(name="AEE_ENOSUCHMAP", value=0x48)
EBADSIZE = Code(name="AEE_EBADSIZE", value=0x4D)
ECONNRESET = Code(name="AEE_ECONNRESET", value=104)
ENOTINITIALIZED = Code(name="AEE_ENOTINITIALIZED", value=0x6B)
ECONNREFUSED = Code(name="AEE_ECONNREFUSED", value=0x72)
ENOSESSION = Code(name="AEE_ENOSESSION", value=0x8A)
ERPC = Code(name="AEE_ERPC", value=0x200)

# A code raised on the DSP reaches the host with this added.
_DSP_OFFSET = 0x80000400
DSP_EUNABLETOLOAD = Code(name="AEE_EUNABLETOLOAD", value=_DSP_OFFSET + 0x06)
DSP_EBADSTATE = Code(name="AEE_EBADSTATE", value=_DSP_OFFSET + 0x0D)

# QNN: Qualcomm's document 80-63442, topics api_error_codes and QairtMem. It lists the memory
# codes under the newer name QAIRT; QNN's logs show the same numbers.
MEM_ALLOC = Code(name="QNN_COMMON_ERROR_MEM_ALLOC", value=1002)
SYSTEM_COMMUNICATION = Code(name="QNN_COMMON_ERROR_SYSTEM_COMMUNICATION", value=1007)
MEM_INVALID_ARGUMENT = Code(name="QAIRT_MEM_ERROR_INVALID_ARGUMENT", value=8000)
MEM_ALREADY_REGISTERED = Code(name="QAIRT_MEM_ERROR_ALREADY_REGISTERED", value=8002)
MEM_MAPPING = Code(name="QAIRT_MEM_ERROR_MAPPING", value=8003)

# Known from device logs, which give the number and no symbol; so the name is a description.
EXECUTE_FAILED = Code(name="QNN graph execution failed", value=6001)
VTCM_UNSUPPORTED = Code(name="QNN context binary wants too much VTCM", value=5005)
ARCH_UNSUPPORTED = Code(name="QNN context binary is for a newer architecture", value=14001)
OP_INVALID = Code(name="QNN operator validation failed", value=3110)
