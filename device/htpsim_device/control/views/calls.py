"""The calls that describe a whole device: for the dashboard, for Perfetto, or as a saved file."""

from dataclasses import dataclass
from typing import Any, Final, Generic, Literal

from pydantic import Field, with_config

from htpsim_device.control.calls import Stats
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Call, ReplyT
from htpsim_device.core.api.fields import QueryNatural
from htpsim_device.core.call_context import Role
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.core.reporting.timeline import Level, Lifetime, Slice
from htpsim_device.fastrpc.calls import QueueInfo
from htpsim_device.kernels.skel import SkelFacts
from htpsim_device.memory.ranges import Span

JOURNAL_FORMAT: Final = "htpsim-journal"
JOURNAL_VERSION: Final = 1
LATEST_CALLS: Final = 2000


@with_config(json_schema_serialization_defaults_required=True)  # pydantic 2.12 does not inherit it.
@dataclass(slots=True)
class Block:
    """A range of a memory that is in use, and the objects that hold it now."""

    start: int
    size_bytes: int
    purpose: str
    id: str
    name: str | None
    freed: bool = False  # The object has been freed, but a mapping still holds its range.
    shared_with: tuple[str, ...] = ()  # The other holders, each named as in a finding.


class MemoryMap(Record):
    """The used and free ranges of the chip's VTCM, a reservation's pool or an address space."""

    id: str
    name: str | None = None
    process: str | None = None
    yielded: bool = False
    start: int
    size_bytes: int
    blocks: list[Block]
    gaps: list[Span] = Field(description="Each is `[start, size]`.")


@with_config(json_schema_serialization_defaults_required=True)  # pydantic 2.12 does not inherit it.
@dataclass(slots=True)
class Flow:
    """A buffer's use as one input or output of a graph or a kernel, totalled over its runs."""

    user: str
    user_name: str | None
    role: Role
    port: str
    buffer: str | None
    buffer_name: str | None
    copied: bool
    runs: int = 0
    total_bytes: int = 0


class Overview(Record):
    """A device's present state, with its latest calls and the chip's work during them."""

    profile: str
    mode: Mode
    seq: int = Field(description="The number of the latest call.")
    reset_seq: int | None = Field(
        None, description="The number of the latest reset, which cleared the calls before it."
    )
    stats: Stats
    findings: list[Finding]
    vtcm: MemoryMap
    pools: list[MemoryMap]
    address_spaces: list[MemoryMap]
    queues: list[QueueInfo] = Field(default_factory=list)
    flows: list[Flow]
    buffers: list[Lifetime] = Field(description="Live buffers, and those freed by `calls`.")
    slices: list[Slice]
    levels: list[Level]
    calls: list[JournalEntry]


class OwnKernel(Record):
    """A user's kernel, of which a saved journal keeps only the name and the kind."""

    name: str
    raw: bool
    skel: SkelFacts | None = None


class Recording(Record):
    """The settings that a replay needs to make the same device again."""

    format: Literal["htpsim-journal"]
    version: int
    htpsim: str = Field(description="The release that saved it.")
    name: str | None = Field(None, description="The device's name, if it was given one.")
    seed: int
    settings: dict[str, Any]
    limits: dict[str, int]
    warnings: list[str] | None = Field(
        None, description="The warnings that the release could give. None from the first release."
    )
    kernels: list[OwnKernel] = Field(description="The user's kernels. Their code is not saved.")


class SavedJournal(Overview, Recording):
    """A device's settings, its calls and its final state, without any buffer's or model's data."""


class Trace(Record):
    """A trace in Chrome's JSON format, which Perfetto opens."""

    traceEvents: list[dict[str, Any]]
    displayTimeUnit: Literal["ns"] = "ns"


class _WholeDeviceView(Call[ReplyT], Generic[ReplyT]):
    inspects = True


class GetOverview(_WholeDeviceView[Overview | None]):
    """Get all that the dashboard shows, or null if no call has been made after `since`."""

    call_name = "overview"

    since: QueryNatural | None = Field(None, description="The `seq` of an earlier overview.")
    calls: QueryNatural = Field(
        LATEST_CALLS, description="How many of the latest calls to include."
    )


class GetTrace(_WholeDeviceView[Trace]):
    """Get the journal as a trace for Perfetto."""

    call_name = "trace"


class SaveJournal(_WholeDeviceView[SavedJournal]):
    """Get the contents of the file that `htpsim replay` and `htpsim report` read."""

    call_name, saves_journal = "save_journal", True
