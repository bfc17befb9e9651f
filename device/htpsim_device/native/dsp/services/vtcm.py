"""Models the resource manager: each context that DSP code acquires is a reservation of VTCM."""

import contextlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.continuations import Answer, DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.dsp.calls import DspCall, DspResult
from htpsim_device.native.dsp.process import DspProcess, DspProcesses
from htpsim_device.native.dsp.regions import DspRegion
from htpsim_device.native.dsp.services import calls
from htpsim_device.native.dsp.services.calls import GrantResult
from htpsim_device.native.dsp.services.waiters import VtcmWaiters
from htpsim_device.vtcm.calls import Reserve
from htpsim_device.vtcm.manager import VtcmManager
from htpsim_device.vtcm.reservation import Reservation

_ACQUIRE_FIRST = "Call `HAP_compute_res_acquire_cached` first. The VTCM will then hold junk."
_WAYS_TO_GET_VTCM = (
    "Release a holder, or ask for less. To take turns, give each holder a release callback and a "
    "larger priority number, and give this request a timeout."
)


@dataclass(eq=False)
class _ProcessContexts:
    """The contexts of one DSP process. Each has the number of its reservation."""

    live: dict[int, tuple[Reservation, DspRegion]] = field(default_factory=dict)
    asked: set[int] = field(default_factory=set)  # Those whose release callback is unanswered.
    grants: int = 0


class VtcmHandlers:
    """Acquires and releases VTCM for DSP code, through the manager that all other users share."""

    def __init__(self, core: Core, vtcm: VtcmManager, processes: DspProcesses) -> None:
        self._core = core
        self._vtcm = vtcm
        self._processes = processes
        self._waiters = VtcmWaiters(vtcm)
        self._contexts: dict[DspProcess, _ProcessContexts] = {}

    @handles(calls.QueryVtcm)
    def query(self, _: calls.QueryVtcm) -> DspResult:
        return DspResult(value=self._vtcm.ranges.largest_gap)

    @handles(calls.AcquireVtcm)
    def acquire(self, call: calls.AcquireVtcm) -> Answer[DspResult]:
        process = self._attempter(call)
        if not call.cached and (wait := self._waiters.defer(process, call, call.min_size)):
            self._core.call_context.changed_nothing = True
            return wait
        return DriverCall(partial(self._make_context, process, call), [process.session])

    @handles(calls.AcquireCached)
    def acquire_cached(self, call: calls.AcquireCached) -> Answer[DspResult]:
        process = self._attempter(call)
        reservation, region = self._context(process, call.context)
        if reservation.yielded and (
            wait := self._waiters.defer(process, call, reservation.footprint)
        ):
            self._core.call_context.changed_nothing = True
            return wait

        def take_back() -> GrantResult:
            self._core.objects.require_not_stale(process.session)
            terms = {"priority": call.priority, "timeout_us": call.timeout_us}
            before, reservation.terms = (
                reservation.terms,
                reservation.terms.model_copy(update=terms),
            )
            self._core.call_context.undo.append(partial(setattr, reservation, "terms", before))
            with self._hint_for_dsp_code(reservation.span.size):
                self._vtcm.take_back(reservation)
            process.regions.resume(region)
            return self._grant(process, call.context)

        return DriverCall(take_back, [reservation])

    @handles(calls.ReleaseCached)
    def release_cached(self, call: calls.ReleaseCached) -> DspResult:
        process = self._caller(call)
        reservation, region = self._context(process, call.context)
        if reservation.yielded is None:
            process.regions.suspend(
                region, "was given back", catalogue.VTCM_YIELDED, _ACQUIRE_FIRST
            )
            self._vtcm.give_up(reservation)
        asked = self._contexts[process].asked
        if call.context in asked:
            asked.remove(call.context)
            self._core.call_context.learned["asked_by_callback"] = True
        return DspResult()

    @handles(calls.SetVtcmPriority)
    def set_priority(self, call: calls.SetVtcmPriority) -> DspResult:
        reservation, _ = self._context(self._caller(call), call.context)
        reservation.terms = reservation.terms.model_copy(update={"priority": call.priority})
        self._waiters.wake_all()  # One of them may now be the more urgent.
        return DspResult()

    @handles(calls.ReleaseVtcm)
    def release(self, call: calls.ReleaseVtcm) -> DspResult:
        process = self._caller(call)
        reservation, _ = self._context(process, call.context, releasing=True)
        self._core.objects.delete(reservation)
        return DspResult()

    @handles(calls.ReleaseVtcmAt)
    def release_at(self, call: calls.ReleaseVtcmAt) -> DspResult:
        region = self._caller(call).regions.find(call.place.region)
        if region and region.kind == "vtcm" and call.place.offset == 0 and region.subjects[0].freed:
            raise lifetime_violations.deleted_after_end(region.subjects[0].freed)
        where = f" It is at offset {call.place.offset} of {region}." if region else ""
        raise Violation(
            catalogue.BAD_FREE,
            f"`HAP_release_VTCM` is given an address that no request for VTCM returned.{where}",
            *(region.subjects if region else ()),
        )

    def _caller(self, call: DspCall) -> DspProcess:
        process = self._processes.caller(call)
        if process not in self._contexts:
            self._contexts[process] = _ProcessContexts()
            process.on_end.append(partial(self._end_contexts, process))
        return process

    def _attempter(self, call: calls.VtcmAttempt) -> DspProcess:
        """Return the process, whose thread stops being a waiter unless it is told to wait."""
        process, context = self._caller(call), self._core.call_context

        def leave_unless_waiting() -> None:
            if not context.changed_nothing:
                self._waiters.leave(process, call)

        context.on_end.append(leave_unless_waiting)
        return process

    def _context(
        self, process: DspProcess, number: int, *, releasing: bool = False
    ) -> tuple[Reservation, DspRegion]:
        """Return one of a process's contexts. Refuse a number that has ended, or never was one."""
        if context := self._contexts[process].live.get(number):
            return context
        gone = self._core.objects.freed_record(f"{Kind.RESERVATION}-{number}")
        if gone and releasing:
            raise lifetime_violations.deleted_after_end(gone)
        if gone:
            raise lifetime_violations.used_after_end(gone)
        raise Violation(
            catalogue.BAD_FREE if releasing else catalogue.BAD_ARGUMENT,
            f"{process} has no context {number}.",
            hint="Pass what `HAP_compute_res_acquire` returned. It returns 0 when it fails.",
        )

    def _make_context(self, process: DspProcess, call: calls.AcquireVtcm) -> GrantResult:
        self._core.objects.require_not_stale(process.session)
        terms = Reserve(
            size=call.size,
            min_size=call.min_size,
            priority=call.priority,
            timeout_us=call.timeout_us,
        )
        with self._hint_for_dsp_code(call.min_size):
            make = self._vtcm.place if call.cached else self._vtcm.grant
            reservation = make(process.session, terms)
        number, regions = reservation.id_number, process.regions
        label = f"the VTCM of {reservation}"
        region = regions.add("vtcm", label, self._vtcm.memory, reservation.span, reservation)
        if call.cached:
            how = "is cached, and has not been acquired since it was made"
            regions.suspend(region, how, catalogue.VTCM_YIELDED, _ACQUIRE_FIRST)
        if call.has_callback:
            reservation.ask_to_release = partial(self._ask_to_release, process, number)
        live = self._contexts[process].live
        live[number] = reservation, region
        reservation.on_release(partial(live.pop, number))
        reservation.on_release(partial(regions.end, region, "was released"))
        return self._grant(process, number)

    def _ask_to_release(self, process: DspProcess, number: int) -> None:
        """Have a context's release callback run. The journal notes the release that answers it."""
        self._contexts[process].asked.add(number)
        process.link.push("release_vtcm", context=number)

    def _grant(self, process: DspProcess, number: int) -> GrantResult:
        """Describe a context to its process. The same seed and calls give the same junk."""
        contexts = self._contexts[process]
        reservation, region = contexts.live[number]
        contexts.grants += 1
        seed = zlib.crc32(f"{self._core.seed} {process.number} {contexts.grants}".encode())
        size_bytes = reservation.span.size
        return GrantResult(context=number, region=region.number, size=size_bytes, junk_seed=seed)

    @contextlib.contextmanager
    def _hint_for_dsp_code(self, size_bytes: int) -> Iterator[None]:
        """Give a refusal the ways out that C has, in place of the SDK's."""
        try:
            yield
        except Violation as violation:
            fits_chip = size_bytes <= self._vtcm.ranges.capacity
            violation.hint = (
                _WAYS_TO_GET_VTCM if fits_chip else "Ask `HAP_compute_res_query_VTCM` for the size."
            )
            raise

    def _end_contexts(self, process: DspProcess) -> None:
        """End the contexts of a process that has ended. If its skel was closed, each is a leak."""
        objects = self._core.objects
        self._waiters.forget(process)
        for reservation, _ in list(self._contexts.pop(process).live.values()):
            if process.was_closed:
                self._core.record(lifetime_violations.leaked(reservation))
            objects.end(reservation, freed_with=str(process))
