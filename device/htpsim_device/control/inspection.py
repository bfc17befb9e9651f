"""Handles the calls that look at a device and change nothing."""

from collections import Counter
from typing import Any

from htpsim_device.control.calls import (
    Capabilities,
    Counts,
    GetCapabilities,
    GetFindings,
    GetJournal,
    GetStats,
    MemoryUse,
    Stats,
)
from htpsim_device.core.api.calls import Get, Info, ListAll, handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.figures import Usage
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.memory.host import HostMemory
from htpsim_device.vtcm.manager import VtcmManager


class Inspection:
    """Describes a device's objects, findings, journal and statistics, and keeps its peaks."""

    def __init__(
        self, core: Core, profile: str, host: HostMemory, sessions: Sessions, vtcm: VtcmManager
    ) -> None:
        self._vtcm = vtcm
        self._core = core
        self._profile = profile
        self._host = host
        self._sessions = sessions
        self._peak_counts: Counter[Kind] = Counter()
        self._peak_heap_bytes = 0

    def note_peaks(self) -> None:
        """Update the peaks after a call that succeeded. Refused calls do not count."""
        for kind in self._core.call_context.added:
            self._peak_counts[kind] = max(self._peak_counts[kind], self._core.objects.count(kind))
        self._peak_heap_bytes = max(self._peak_heap_bytes, self._host.heap_used_bytes)
        self._core.usage.note_copies(self._core.call_context)

    def forget_peaks(self) -> None:
        self._peak_counts.clear()
        self._peak_heap_bytes = 0
        self._core.usage = Usage()

    @handles(Get)
    def get(self, call: Get[Any]) -> Info:
        return self._core.objects.inspect(call.of, call.id).info()

    @handles(ListAll)
    def list_all(self, call: ListAll[Any]) -> list[Info]:
        return [obj.info() for obj in self._core.objects.of_kind(call.of)]

    @handles(GetFindings)
    def findings(self, call: GetFindings) -> list[Finding]:
        return self._core.findings.select(call.since, call.severity)

    @handles(GetJournal)
    def journal(self, call: GetJournal) -> list[JournalEntry]:
        return self._core.journal.since(call.since)

    @handles(GetCapabilities)
    def capabilities(self, call: GetCapabilities) -> Capabilities:
        return Capabilities(profile=self._profile, **dict(self._core.settings))

    @handles(GetStats)
    def stats(self, call: GetStats) -> Stats:
        core = self._core
        return Stats(
            copied_bytes=core.traffic.copied_bytes,
            zero_copy_bytes=core.traffic.zero_copy_bytes,
            dma_bytes=core.traffic.dma_bytes,
            time_us=core.clock.now_us,
            live=Counts(**{kind.plural: core.objects.count(kind) for kind in Kind}),
            peak=Counts(**{kind.plural: self._peak_counts[kind] for kind in Kind}),
            host_heap=MemoryUse(
                capacity_bytes=core.settings.host_heap_bytes,
                used_bytes=self._host.heap_used_bytes,
                peak_bytes=self._peak_heap_bytes,
            ),
            vtcm=self._vtcm.use(),
            address_space={s.id: s.space.use() for s in self._sessions.open_in(None)},
            dropped_journal_entries=core.journal.dropped,
            dropped_findings=core.findings.dropped,
            figures=core.usage.figures(core.traffic.copied_bytes),
        )
