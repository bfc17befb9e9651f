"""The calls of the stand-in QNN provider.

The program's own ONNX Runtime computes every result. So the device gets outlines, which are ONNX
models without their large weights, and for a run only the shapes and addresses of the tensors.
"""

from typing import Annotated, ClassVar

from pydantic import Field

from htpsim_device.core.api import codes
from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.api.fields import Natural, Payload, Shape
from htpsim_device.native.calls import NativeCall, Result, RpcmemAlloc, RpcmemFree, Text, Word


class ProviderCall(NativeCall):
    """A call whose refusal becomes an error of ONNX Runtime's, and so needs a message."""

    def refusal(self, error: RuleBroken) -> Result:
        message = f"{error.rule}: {error.detail}"
        if error.code is not None:
            message += f" Error code: {error.code}"
        if error.code == codes.SYSTEM_COMMUNICATION:  # Programs look for the real provider's words.
            message = f"NPU crashed. SSR detected. {message}"
        return super().refusal(error).model_copy(update={"payload": memoryview(message.encode())})


class OrtOpen(ProviderCall):
    """The program makes a session that uses the provider. The reply has the session's number."""

    call_name = "ort_open"

    options: dict[Text, Text] = Field(description="The session's, and the provider's own.")


class InSession(ProviderCall):
    """A call about a session that began with `OrtOpen`."""

    session: Natural


class OrtPartition(InSession):
    """Ask which nodes of the outlined model run on HTP. ONNX Runtime may ask more than once.

    The reply's `value` is the count of partitions. Its payload has a 32-bit number for each node:
    that of its partition, or -1 for the CPU.
    """

    call_name, counts_as = "ort_partition", "load"

    model: Text = Field(description="The name of its file, with one character for each byte.")
    payload: Payload


class OrtReportPlacement(InSession):
    """The latest partitions are final, so report the nodes that they leave on the CPU."""

    call_name, counts_as = "ort_report_placement", "load"


class LoadedPartition(Result):
    """The `value` is the partition's number, and the payload the model that computes it, if any."""

    spill_fill_bytes: int = Field(0, description="For a compiled model to state.")


class OrtLoad(InSession):
    """Load the outlined partition as a graph. The reply is a `LoadedPartition`."""

    call_name, counts_as = "ort_load", "load"

    payload: Payload


class OrtClose(InSession):
    """The program releases the session."""

    call_name, counts_as = "ort_close", "close_context"


class OrtTensor(Request):
    """An input or an output of a run."""

    shape: Shape
    shared_at: Word | None = Field(None, description="Its address, if it is said to be shared.")


class OfPartition(InSession):
    """A call about a run of one of the session's partitions."""

    counts_as = "execute"

    partition: Natural


class OrtRun(OfPartition):
    """Check and account for a run, which the provider computes if this succeeds."""

    call_name = "ort_run"

    tensors: Annotated[tuple[OrtTensor, ...], Field(description="The inputs, then the outputs.")]


class OrtRunFailed(OfPartition):
    """The provider could not compute the run."""

    call_name = "ort_run_failed"
    users_data: ClassVar = {"message": True}

    message: Text = ""


class OrtCheckPeaks(OfPartition):
    """Look for an overflow in a run in float16. The payload has each probe's peak, as float32."""

    call_name = "ort_check_peaks"

    payload: Payload


class OrtAlloc(ProviderCall, RpcmemAlloc):
    """Allocate rpcmem for the allocator `QnnHtpShared`."""

    call_name = "ort_alloc"


class OrtFree(ProviderCall, RpcmemFree):
    """Free that rpcmem, after deregistering its tensors in every context."""

    call_name = "ort_free"


_SENT: list[type[ProviderCall]] = [
    OrtOpen,
    OrtPartition,
    OrtReportPlacement,
    OrtLoad,
    OrtClose,
    OrtRun,
    OrtRunFailed,
    OrtCheckPeaks,
    OrtAlloc,
    OrtFree,
]
PROVIDER_CALLS = {call.call_name: call for call in _SENT}
