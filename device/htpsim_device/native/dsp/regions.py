"""The ranges of the device's memory that a DSP process can reach, and those that it once could."""

from array import array
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event
from htpsim_device.core.reporting.rules import Rule
from htpsim_device.memory.hazards import Access, Agent, Piece, Use
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.link import Link

RegionKind = Literal["argument", "mapping", "vtcm"]
OWN_MEMORY = "the DSP's heap, stack or globals"  # What findings call memory that is in no region.
UNSYNCED_GAP_BYTES = 16  # A write may leave a few bytes as they were, such as a number's zeros.
_MOST_UNSYNCED_RUNS = 256  # In one mapping.
_MOST_ENDED = 1024  # The process remembers fewer, so it never names one that is forgotten here.
_KEEP_NO_POINTER = (
    "Keep no pointer to an argument after its call. Copy the data, or map the buffer with "
    "`fastrpc_mmap` and reach it through `HAP_mmap_get`."
)


class Ending(NamedTuple):
    """How a region ended, and which rule a later access breaks."""

    how: str  # It completes "the region, which ...", as in "was unmapped".
    event: Event
    rule: Rule
    hint: str | None


@dataclass(eq=False)
class DspRegion:
    """A range of a memory at an address of its own in the DSP process, with unused room around."""

    number: int
    kind: RegionKind
    label: str  # What findings call it.
    subjects: tuple[DeviceObject, ...]  # The objects whose history findings give.
    memory: Memory
    span: Span
    read_only: bool
    made: Event
    ending: Ending | None = None

    def __str__(self) -> str:
        return self.label


class Regions:
    """Numbers one process's regions, and has the process map and unmap them."""

    def __init__(self, core: Core, link: Link) -> None:
        self._core = core
        self._link = link
        self._issued = 0
        self._live: dict[int, DspRegion] = {}
        self._suspended: dict[int, DspRegion] = {}
        self._ended: OrderedDict[int, DspRegion] = OrderedDict()
        self._unsynced_runs = array("I")

    def add(
        self,
        kind: RegionKind,
        label: str,
        memory: Memory,
        span: Span,
        *subjects: DeviceObject,
        read_only: bool = False,
    ) -> DspRegion:
        """Let the process reach `span` of `memory`, at an address with the same place in a page."""
        made = self._now(subjects)
        region = DspRegion(self._issued + 1, kind, label, subjects, memory, span, read_only, made)
        self._map(region)
        self._issued += 1
        return region

    def find(self, number: int) -> DspRegion | None:
        """Return a region, even one that has ended. The process's own memory, 0, is none."""
        return self._live.get(number) or self._suspended.get(number) or self._ended.get(number)

    def end(
        self,
        region: DspRegion,
        how: str,
        rule: Rule = catalogue.USE_AFTER_FREE,
        hint: str | None = None,
    ) -> None:
        """Make each later access break `rule`. This does nothing if the region has ended."""
        self._end(region, Ending(how, self._now(region.subjects), rule, hint))

    def end_with_call(self, region: DspRegion, call: Event) -> None:
        """End an argument's region. Findings list its call once, as its making and its ending."""
        region.made = call
        how = "was good only for the call"
        self._end(region, Ending(how, call, catalogue.USE_AFTER_FREE, _KEEP_NO_POINTER))

    def suspend(self, region: DspRegion, how: str, rule: Rule, hint: str | None = None) -> None:
        """Do as `end` does, but keep the region's address for `resume`."""
        if self._live.pop(region.number, None):
            self._suspended[region.number] = region
            self._unmap(region, Ending(how, self._now(region.subjects), rule, hint), for_good=False)

    def resume(self, region: DspRegion, span: Span | None = None) -> None:
        """Make a suspended region usable again.

        Its address stays the same, unless `span` has another size or another place in a page.
        """
        if self._suspended.pop(region.number, None):
            region.span, region.ending = span or region.span, None
            self._map(region)

    def drop_from_dsp_cache(self, region: DspRegion) -> None:
        """Flush and invalidate a region, as FastRPC does with an argument when its call ends."""
        self._link.push("renew_region", region=region.number)

    def follow_cpu_caches(self) -> None:
        """Allow for stores to each mapping that is not coherent, and say which loads are stale."""
        runs = array("I")
        for region in self._live.values():
            if (cpu_cache := region.memory.cpu_cache) and region.kind == "mapping":
                whole = [Piece(0, region.span)]
                cpu_cache.note(Access(region.subjects[0], whole, Agent.DSP, Use.VIEW))
                unsynced = cpu_cache.unsynced_runs(region.span, UNSYNCED_GAP_BYTES)
                for start, size in islice(unsynced, _MOST_UNSYNCED_RUNS):
                    runs.extend((region.number, start - region.span.start, size))
        if runs != self._unsynced_runs:
            self._unsynced_runs = runs
            self._link.push("unsynced_runs", payload=runs.tobytes())

    def _now(self, subjects: tuple[DeviceObject, ...]) -> Event:
        """Return the present call as a subject's history has it, so that findings list it once."""
        now = self._core.current_event()
        known = (event for subject in subjects for event in subject.history)
        return next((each for each in known if (each.seq, each.call) == (now.seq, now.call)), now)

    def _map(self, region: DspRegion) -> None:
        memory = region.memory
        self._link.push(
            "map_region",
            memory.cpu_cache.pages if memory.cpu_cache else memory.pages,
            region=region.number,
            start=region.span.start,
            size=region.span.size,
            argument=region.kind == "argument",
            vtcm=region.kind == "vtcm",
            read_only=region.read_only,
        )
        self._live[region.number] = region
        if memory.cpu_cache and region.kind == "mapping":
            self.follow_cpu_caches()

    def _end(self, region: DspRegion, ending: Ending) -> None:
        if self._live.pop(region.number, None) or self._suspended.pop(region.number, None):
            self._ended[region.number] = region
            if len(self._ended) > _MOST_ENDED:
                self._ended.popitem(last=False)
            self._unmap(region, ending, for_good=True)

    def _unmap(self, region: DspRegion, ending: Ending, *, for_good: bool) -> None:
        region.ending = ending
        self._link.push("unmap_region", region=region.number, for_good=for_good)
