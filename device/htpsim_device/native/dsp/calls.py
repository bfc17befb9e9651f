"""The base of the calls that DSP code makes, and the calls of the DSP's runtime itself."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field

from htpsim_device.core.api import codes
from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Reply
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.api.fields import Payload
from htpsim_device.memory.pages import Pages
from htpsim_device.native.calls import NO_BYTES, Int, Text, Unsigned

DSP_CALLS: "dict[str, type[DspCall]]" = {}  # Every subclass of `DspCall` that has a name.

# C sends a return address in a field whose name ends in `_site`, and the call gets its line.
CodeSite = Text | None


class DspResult(Reply):
    """The answer to DSP code. A subclass may add fields, which C reads with `json_number`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    status: int = 0
    refused: bool = False
    value: int = 0
    payload: Payload = Field(default_factory=lambda: NO_BYTES, exclude=True)
    pages: Pages | None = Field(None, exclude=True, description="C gets them as the reply's fd.")

    @classmethod
    def of_refusal(cls, error: RuleBroken) -> Self:
        """Turn a refusal into the code that a device returns, or AEE_EFAILED if none is known."""
        return cls(status=(error.code or codes.EFAILED).value, refused=True)


class DspCall(Call[DspResult]):
    """A request of a DSP process. Its site is the line of the DSP code.

    Set `counts_as` to the name that histories should show, such as that of the C function.
    """

    # It reports a mistake that the code cannot handle, so its refusal fails the host's call too.
    is_report: ClassVar[bool] = False

    dsp_process: int
    host_call: int = Field(0, description="The `seq` of the call that this thread runs, if any.")
    callers: tuple[Text, ...] = Field((), description="For a report: outermost first.")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "call_name" in vars(cls):
            DSP_CALLS[cls.call_name] = cls

    def refusal(self, error: RuleBroken) -> DspResult:
        """Return the reply that tells the DSP code that this call was refused."""
        return DspResult.of_refusal(error)


class Place(Request):
    """A byte of the DSP's memory, as `regions_locate` names it."""

    region: Annotated[Unsigned, Field(description="0 for the DSP process's own memory.")]
    offset: Int


AccessKind = Literal[
    "load",
    "vector load",
    "gather",
    "HMX load",
    "DMA read",
    "store",
    "vector store",
    "scatter",
    "HMX store",
    "DMA write",
]


class AccessReport(DspCall):
    """The base of the reports about one access of the DSP code."""

    is_report = True

    kind: AccessKind
    place: Place
    size: Unsigned

    @property
    def counts_as(self) -> str:  # type: ignore[override]
        return self.kind


class OutsideRegion(AccessReport):
    """An access reaches outside its region, or into one that has ended."""

    call_name = "dsp_outside_region"


class OutsideVtcm(AccessReport):
    """An access that works only on VTCM is made elsewhere."""

    call_name = "dsp_outside_vtcm"


class UnsyncedLoad(AccessReport):
    """A load from a mapping meets bytes that the CPU had changed and not synced."""

    call_name = "dsp_unsynced_load"


class MisalignedVector(AccessReport):
    """An aligned vector access is given an address off its boundary."""

    call_name = "dsp_misaligned_vector"

    low_bits: Unsigned


class MisalignedScalar(AccessReport):
    """A scalar access is given an address that is no multiple of its size."""

    call_name = "dsp_misaligned_scalar"

    low_bits: Unsigned


class DivisionByZero(DspCall):
    """An integer division or remainder has a divisor of zero."""

    call_name, counts_as, is_report = "dsp_division_by_zero", "division", True


class NoRoomForArgument(DspCall):
    """The DSP process has no addresses for an argument, so the host's call is not run."""

    call_name, counts_as, is_report = "dsp_no_room_for_argument", "invoke", True

    place: Place


class Stack(Record):
    """The frames of one thread that are in the user's code, innermost first."""

    sites: tuple[Text, ...]
    threads: int = Field(1, description="How many threads are at this same place.")


class Crashed(DspCall):
    """The DSP process has crashed, or has ended by itself."""

    call_name, counts_as, is_report = "dsp_crashed", "crash", True

    reason: Text
    place: Place | None = Field(None, description="What it touched, if that was its fault.")


class TimedOut(DspCall):
    """A call from the host has run past the limit."""

    call_name, counts_as = "dsp_timed_out", "running"

    limit_seconds: float
    stacks: tuple[Stack, ...] = Field(description="That of the call's own thread comes first.")
