"""The handlers that build an overview, a trace or a saved journal."""

from collections.abc import Iterable
from copy import copy
from functools import cache
from importlib.metadata import version
from typing import cast

from htpsim_device.control.calls import GetCapabilities, GetStats
from htpsim_device.control.inspection import Inspection
from htpsim_device.control.views import memory_maps
from htpsim_device.control.views.calls import (
    JOURNAL_FORMAT,
    JOURNAL_VERSION,
    GetOverview,
    GetTrace,
    Overview,
    OwnKernel,
    SavedJournal,
    SaveJournal,
    Trace,
)
from htpsim_device.control.views.recorder import Recorder, lifetime
from htpsim_device.control.views.trace import trace_of
from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.timeline import Level
from htpsim_device.fastrpc.calls import QueueInfo
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.memory.buffer import Buffer
from htpsim_device.vtcm.manager import VtcmManager
from htpsim_device.vtcm.reservation import Reservation


class ViewHandlers:
    """Gathers the state and history of every subsystem into one reply."""

    def __init__(
        self,
        core: Core,
        sessions: Sessions,
        vtcm: VtcmManager,
        inspection: Inspection,
        recorder: Recorder,
        kernels: Iterable[KernelDefinition],
        device_name: str | None,
    ) -> None:
        self._device_name = device_name
        self._core = core
        self._sessions = sessions
        self._vtcm = vtcm
        self._inspection = inspection
        self._recorder = recorder
        self._own_kernels = [each for each in kernels if each.signature is None]

    @handles(GetOverview)
    def overview(self, call: GetOverview) -> Overview | None:
        last_seq = self._core.journal.last_seq
        return None if call.since == last_seq else self._overview(max(0, last_seq - call.calls))

    @handles(GetTrace)
    def trace(self, call: GetTrace) -> Trace:
        return trace_of(self._overview(0))

    @handles(SaveJournal)
    def save_journal(self, call: SaveJournal) -> SavedJournal:
        core = self._core
        return SavedJournal(
            format=JOURNAL_FORMAT,
            version=JOURNAL_VERSION,
            htpsim=_release(),
            name=self._device_name,
            seed=core.seed,
            settings=core.settings.model_dump(mode="json"),
            limits={name: getattr(core.limits, name) for name in Limits.model_fields},
            warnings=[rule.id for rule in RULES.values() if rule.severity == "warning"],
            kernels=[
                OwnKernel(name=each.name, raw=each.raw, skel=each.skel.facts if each.skel else None)
                for each in self._own_kernels
            ],
            **dict(self._overview(0)),
        )

    def _overview(self, since: int) -> Overview:
        """Return the present state, with the history of the calls numbered above `since`."""
        core = self._core
        since = max(since, core.journal.first_seq - 1)
        timeline, reservations = core.journal.timeline, core.objects.all(Reservation)
        return Overview(
            profile=self._inspection.capabilities(GetCapabilities()).profile,
            mode=core.mode,
            seq=core.journal.last_seq,
            reset_seq=core.journal.reset_seq,
            stats=self._inspection.stats(GetStats()),
            findings=core.findings.select(0, None),
            vtcm=memory_maps.vtcm_map(self._vtcm),
            pools=[memory_maps.pool_map(each) for each in reservations if each.stale_cause is None],
            address_spaces=list(map(memory_maps.address_map, self._sessions.open_in(None))),
            queues=[cast("QueueInfo", each.info()) for each in core.objects.of_kind(Kind.QUEUE)],
            flows=list(map(copy, self._recorder.flows.values())),
            buffers=[
                *map(lifetime, core.objects.all(Buffer)),
                *(each for each in timeline.freed if (each.freed_seq or 0) > since),
            ],
            slices=list(timeline.slices_since(since)),
            levels=_levels_since(timeline.levels, since),
            calls=core.journal.since(since),
        )


@cache
def _release() -> str:
    """Return htpsim's version. Reading it costs more than saving a short journal does."""
    return version("htpsim")


def _levels_since(levels: Iterable[Level], seq: int) -> list[Level]:
    """Return each memory's level of use as of call `seq`, followed by all later changes."""
    in_force = {level.memory: level for level in levels if level.seq <= seq}
    later = (level for level in levels if level.seq > seq)
    return [*(level for level in in_force.values() if level.used_bytes), *later]
