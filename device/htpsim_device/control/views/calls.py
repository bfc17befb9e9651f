"""The calls that show a device as a whole: to the dashboard, to Perfetto, and in a file."""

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
from htpsim_device.memory.ranges import Span

JOURNAL_FORMAT: Final = "htpsim-journal"
JOURNAL_VERSION: Final = 1


@dataclass(slots=True)
class Block:
    """A range that is in use."""

    start: int
    size_bytes: int
    purpose: str
    id: str
    name: str | None


class MemoryMap(Record):
    """The chip's VTCM, the pool of a reservation, or the address space of a session."""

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
    """A buffer that has been an input or an output of a graph or a kernel."""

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
    """A device at one moment, with its latest calls and what the chip did in them."""

    profile: str
    mode: Mode
    seq: int = Field(description="The number of the latest call.")
    stats: Stats
    findings: list[Finding]
    vtcm: MemoryMap
    pools: list[MemoryMap]
    address_spaces: list[MemoryMap]
    flows: list[Flow]
    buffers: list[Lifetime] = Field(description="The live ones, and those that `calls` freed.")
    slices: list[Slice]
    levels: list[Level]
    calls: list[JournalEntry]


class OwnKernel(Record):
    name: str
    raw: bool


class Recording(Record):
    """What it takes to make the same device again."""

    format: Literal["htpsim-journal"]
    version: int
    htpsim: str = Field(description="The release that saved it.")
    seed: int
    settings: dict[str, Any]
    limits: dict[str, int]
    kernels: list[OwnKernel] = Field(description="The user's own, whose code is not kept.")


class SavedJournal(Overview, Recording):
    """A device's settings, all of its calls and its final state. It holds nobody's data."""


class Trace(Record):
    """Chrome's JSON trace format, which Perfetto opens."""

    traceEvents: list[dict[str, Any]]
    displayTimeUnit: Literal["ns"] = "ns"


class _View(Call[ReplyT], Generic[ReplyT]):
    inspects = True

    @property
    def slow(self) -> bool:
        return True


class GetOverview(_View[Overview | None]):
    """All that the dashboard shows. It is null if no call has been made since `since`."""

    call_name = "overview"

    since: QueryNatural | None = Field(None, description="The `seq` of an earlier overview.")
    calls: QueryNatural = Field(2000, description="How many of the latest calls to include.")


class GetTrace(_View[Trace]):
    """The journal as a trace for Perfetto."""

    call_name = "trace"


class SaveJournal(_View[SavedJournal]):
    """The file that `htpsim replay` and `htpsim report` read."""

    call_name = "save_journal"
