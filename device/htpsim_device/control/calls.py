"""The calls on the device as a whole."""

from typing import Annotated, Literal

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll, Reply
from htpsim_device.core.api.fields import MAX_NUMBER, Id, Name, Positive, QueryNatural
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.figures import Figure
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.core.reporting.rules import Severity
from htpsim_device.core.settings import Settings
from htpsim_device.fastrpc.calls import AddressSpaceUse
from htpsim_device.vtcm.calls import VtcmUse

FaultableCall = Literal[
    "alloc",
    "share",
    "open_session",
    "map",
    "unmap",
    "open_kernel",
    "invoke",
    "write_packet",
    "reserve_vtcm",
    "acquire_vtcm",
    "copy",
    "open_context",
    "register",
    "load",
    "execute",
]
Effect = Literal["fail", "restart", "kill-session"]


class FaultInfo(Info):
    call: FaultableCall
    nth: int
    effect: Effect
    target: str | None
    fired: bool


class Inject(Create[FaultInfo]):
    """Make a later call fail, restart the DSP or kill its session. A fault fires once."""

    call_name = "inject"

    call: FaultableCall
    nth: Positive = Field(1, description="Counting such calls from now.")
    effect: Effect = "fail"
    target: Id | None = Field(None, description="Count only calls on this object or what it owns.")


class GetFault(Get[FaultInfo]):
    call_name, of = "get_fault", Kind.FAULT


class ListFaults(ListAll[FaultInfo]):
    call_name, of = "list_faults", Kind.FAULT


class DeleteFault(Delete):
    """Disarm a fault."""

    call_name, of = "delete_fault", Kind.FAULT


class Restart(Call[Reply]):
    """Restart the DSP. Host buffers survive, and everything on the DSP goes stale."""

    call_name = "restart"


class Reset(Call[Reply]):
    """Empty the device of its objects, findings, journal and counts. The reply has the leaks."""

    call_name = "reset"


class Close(Call[Reply]):
    """End the device. The reply has the leaks."""

    call_name = "close"


class ExitProcess(Call[Reply]):
    """End a simulated process, and delete all of its objects. The reply has the leaks."""

    call_name = "exit"

    name: Name


class Time(Reply):
    now_us: float


class AdvanceClock(Call[Time]):
    """Let virtual time pass."""

    call_name = "advance_clock"

    advance_us: Annotated[float, Field(strict=True, ge=0, le=MAX_NUMBER)]


class GetFindings(Call[list[Finding]]):
    """List the findings, ordered by their latest occurrence."""

    call_name, inspects = "findings", True

    since: QueryNatural = Field(0, description="Only those whose `seq` is greater.")
    severity: Severity | None = None


class GetJournal(Call[list[JournalEntry]]):
    """List the calls that were made, in order."""

    call_name, inspects = "journal", True

    since: QueryNatural = Field(0, description="Only those whose `seq` is greater.")


class Counts(Record):
    """The number of objects of each kind, including those that the device made for itself."""

    buffers: int
    models: int
    faults: int
    sessions: int
    mappings: int
    reservations: int
    kernels: int
    copies: int
    contexts: int
    graphs: int
    registrations: int
    queues: int = 0  # Earlier releases did not count them.

    def __getitem__(self, kinds: str) -> int:
        return int(vars(self)[kinds])


class MemoryUse(Record):
    capacity_bytes: int
    used_bytes: int
    peak_bytes: int


class Stats(Record):
    copied_bytes: int = Field(description="Staged by FastRPC or QNN.")
    zero_copy_bytes: int = Field(
        description="Arguments and packets' buffers used in place, and what DSP code mapped."
    )
    dma_bytes: int
    time_us: float = Field(description="The virtual clock.")
    live: Counts
    peak: Counts
    host_heap: MemoryUse
    vtcm: VtcmUse
    address_space: dict[str, AddressSpaceUse] = Field(description="By open session.")
    dropped_journal_entries: int
    dropped_findings: int
    figures: dict[str, Figure] = Field(
        {}, description="What a budget can limit, by name. Release 0.1.0 did not record these."
    )


class GetStats(Call[Stats]):
    """Report what the device holds, and how many bytes it has moved."""

    call_name, inspects = "stats", True


class Capabilities(Settings):
    """The chip that is simulated."""

    model_config = Record.model_config | {"extra": "ignore"}

    profile: str


class GetCapabilities(Call[Capabilities]):
    """Report the chip's architecture, sizes, features and operators."""

    call_name, inspects = "capabilities", True
