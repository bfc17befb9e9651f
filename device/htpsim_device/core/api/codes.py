"""The error codes that real devices give. Every value comes from a public source."""

from htpsim_device.core.api.aee_codes import AEE_CODES
from htpsim_device.core.api.base_models import Record


class Code(Record):
    """An error code of FastRPC or QNN."""

    name: str
    value: int

    def __str__(self) -> str:
        return f"{self.value} ({self.value:#x}, {self.name})"


def _from_host(name: str) -> Code:
    """Return a FastRPC code with the value that it has when the host's library gives it."""
    value = AEE_CODES[name].on_host
    assert value is not None
    return Code(name=name, value=value)


def _from_dsp(name: str) -> Code:
    """Return a FastRPC code with the value that it has when code on the DSP gives it."""
    value = AEE_CODES[name].on_dsp
    assert value is not None
    return Code(name=name, value=value)


# FastRPC: the codes that rules name. `AEE_CODES` has them all.
EFAILED = _from_host("AEE_EFAILED")
EALREADYLOADED = _from_host("AEE_EALREADYLOADED")
EBADPARM = _from_host("AEE_EBADPARM")
EUNSUPPORTED = _from_host("AEE_EUNSUPPORTED")
EALREADY = _from_host("AEE_EALREADY")
ENOSUCH = _from_host("AEE_ENOSUCH")
EINVHANDLE = _from_host("AEE_EINVHANDLE")
EINTERRUPTED = _from_host("AEE_EINTERRUPTED")
ENOSUCHMAP = _from_host("AEE_ENOSUCHMAP")
EBADSIZE = _from_host("AEE_EBADSIZE")
ECONNRESET = _from_host("AEE_ECONNRESET")
ENOTINITIALIZED = _from_host("AEE_ENOTINITIALIZED")
ECONNREFUSED = _from_host("AEE_ECONNREFUSED")
ENOSESSION = _from_host("AEE_ENOSESSION")
EWOULDBLOCK = _from_host("AEE_EWOULDBLOCK")
EITEMBUSY = _from_host("AEE_EITEMBUSY")
ERPC = _from_host("AEE_ERPC")
DSP_EUNABLETOLOAD = _from_dsp("AEE_EUNABLETOLOAD")
DSP_EBADSTATE = _from_dsp("AEE_EBADSTATE")

# QNN: Qualcomm's document 80-63442, topics api_error_codes and QairtMem. It lists the memory
# codes under the newer name QAIRT; QNN's logs show the same numbers.
MEM_ALLOC = Code(name="QNN_COMMON_ERROR_MEM_ALLOC", value=1002)
SYSTEM_COMMUNICATION = Code(name="QNN_COMMON_ERROR_SYSTEM_COMMUNICATION", value=1007)
MEM_INVALID_ARGUMENT = Code(name="QAIRT_MEM_ERROR_INVALID_ARGUMENT", value=8000)
MEM_ALREADY_REGISTERED = Code(name="QAIRT_MEM_ERROR_ALREADY_REGISTERED", value=8002)
MEM_MAPPING = Code(name="QAIRT_MEM_ERROR_MAPPING", value=8003)

# These are known from device logs, which give only the number. So each name is a description.
EXECUTE_FAILED = Code(name="QNN graph execution failed", value=6001)
BINARY_NOT_LOADED = Code(name="QNN could not load the context binary", value=5005)
DEVICE_NOT_CREATED = Code(name="QNN could not create the device", value=14001)
OP_INVALID = Code(name="QNN operator validation failed", value=3110)
