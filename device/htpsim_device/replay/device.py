"""The device on which a saved journal is replayed."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast, get_args

from htpsim_device.control.calls import Close, FaultableCall
from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.calls import Call, Caller, ContinueCall
from htpsim_device.core.api.errors import DeviceError, InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.core import Core
from htpsim_device.core.dispatcher import FaultSource, OpenCall
from htpsim_device.core.limits import DEFAULT_KERNEL_SECONDS, Limits
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Finding, Violation
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.core.settings import Settings
from htpsim_device.device import SimulatedDevice
from htpsim_device.kernels.builtin import BUILTIN_KERNELS
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.invoker import UsersKernelWork
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.link import Link, LinkTerms
from htpsim_device.profiles.files import DEFAULT_PROFILE, builtin_profiles, find_profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.replay import stubs
from htpsim_device.replay.migration import GUESSED, NOT_RECORDED
from htpsim_device.replay.rebuild_call import call_of
from htpsim_device.replay.recorded_call import RecordedCall, ReplayCore
from htpsim_device.replay.skel_stubs import RecordedLink, RecordedSearch

# These calls can be malformed in data that the journal leaves out.
_CALLS_WITH_DATA = frozenset({"upload_model", "load", "execute", "open_kernel", "invoke"})


class ReplayDevice(SimulatedDevice):
    """Repeats a journal's entries, with stubs for the data and the code that it does not hold."""

    core_type = ReplayCore
    files_type = stubs.RecordedFiles
    planner_type = stubs.RecordedPlanner
    models_type = stubs.AbsentModels
    loader_type = stubs.RecordedLoader
    search_type = RecordedSearch
    _core: ReplayCore

    def __init__(self, journal: SavedJournal, kernels: Iterable[KernelDefinition]) -> None:
        own = {each.name: stubs.ignore_value_errors(each) for each in BUILTIN_KERNELS}
        own |= {each.name: stubs.absent_kernel(each) for each in journal.kernels}
        own |= {each.name: stubs.run_where_possible(each) for each in kernels if not each.skel}
        super().__init__(
            _spec(journal),
            kernels=own.values(),
            limits=Limits.model_validate(_known(journal.limits, Limits.model_fields)),
            kernel_seconds=DEFAULT_KERNEL_SECONDS,
        )
        self._real_faults, self._faults = self._faults, _RecordedFaults(self._core, self._faults)
        # By the `seq` of their first entries, each with what gives back its recorded VTCM.
        self._open_calls: dict[int, tuple[OpenCall, Callable[[], None]]] = {}

    @staticmethod
    def link_maker(core: Core) -> Callable[[LinkTerms], Link]:
        return partial(RecordedLink, cast("ReplayCore", core))

    def resume_after(self, reset: JournalEntry) -> None:
        """Continue the call numbers and the ids from where a recorded reset left them."""
        self._core.journal.last_seq = reset.seq
        self._take_ids(reset)

    def repeat(self, recorded: RecordedCall) -> tuple[list[Finding], DeviceError | None]:
        """Repeat one entry, and return its findings, and its refusal if it was refused."""
        core, entry, refusal = self._core, recorded.entry, None
        core.recorded = recorded
        # Times are estimates, which a kernel's absence or a later release would shift.
        core.clock.now_us, core.journal.last_seq = entry.start_us, entry.seq - 1
        try:
            with stubs.missing_bytes(core):
                self._repeat(recorded)
        except DeviceError as error:
            refusal = error
        if refusal and entry.error:
            self._take_ids(entry)
        return list(core.call_context.findings.values()), refusal

    def close(self) -> None:
        self._faults = self._real_faults
        self.call(Close(), Caller())

    def _repeat(self, recorded: RecordedCall) -> None:
        """Make the call of one entry. If it overlapped others, leave it open until its end."""
        entry, call = recorded.entry, call_of(recorded.entry)
        self._trust_races_with_kernels(recorded)
        if not isinstance(call, ContinueCall):
            answer = self.begin(call, Caller(entry.process, entry.site))
        elif call.began in self._open_calls:
            answer, give_back_vtcm = self._open_calls.pop(call.began)
            give_back_vtcm()
        else:
            recorded.trust_refusal("the end of calls whose beginning was not repeated")
        if isinstance(answer, OpenCall) and "holdings" in entry.learned:
            began = call.began if isinstance(call, ContinueCall) else entry.seq
            self._open_calls[began] = answer, self._hold_as_recorded(answer, recorded)
        elif isinstance(answer, OpenCall):
            self.complete(answer, lambda: None)

    def _trust_races_with_kernels(self, recorded: RecordedCall) -> None:
        """Accept a race with the DMA of a kernel that is under way, as its stub makes no copies."""
        rule = catalogue.DMA_IN_FLIGHT.id
        for finding in map(recorded.findings.get, recorded.entry.findings):
            if finding is None or finding.rule != rule:
                continue
            for open_call, _ in self._open_calls.values():
                kernel = _invocation_of(open_call).kernel
                if kernel.id in finding.objects:
                    what = stubs.overlapped(kernel.definition.name)
                    recorded.trust(what, {rule})
                    if recorded.refused_by == rule:
                        recorded.missing_cause = what

    def _hold_as_recorded(self, open_call: OpenCall, recorded: RecordedCall) -> Callable[[], None]:
        """Take the VTCM and the mappings that a kernel had when another call was answered."""
        invocation = _invocation_of(open_call)
        holdings, before = recorded.entry.learned["holdings"], open_call.holdings or {}
        recorded.trust(stubs.overlapped(invocation.kernel.definition.name), recorded.entry.rules)
        with self.turn(open_call):
            for fd in set(holdings["mapped_fds"]) - set(before.get("mapped_fds", ())):
                with contextlib.suppress(Violation):  # The replay has differed before this.
                    invocation.use_mapping(fd)
            give_back = _take_vtcm(invocation, holdings)
            invocation.on_release(give_back)
            self._pause(journal=True)
        return give_back

    def _take_ids(self, entry: JournalEntry) -> None:
        """Skip the ids that an entry used up, so that later objects get their recorded ids."""
        issued = self._core.objects.issued
        for kind, count in entry.learned.get("issued", {}).items():
            issued[kind] = max(issued[kind], count)


@dataclass(frozen=True)
class _RecordedFaults:
    """Applies the device's faults, and then refuses a call that cannot be repeated.

    In that order, such a call still counts towards the faults, as it did when it was recorded.
    """

    core: ReplayCore
    faults: FaultSource

    def before_call(self, call: Call[Any]) -> None:
        self.faults.before_call(call)
        recorded = self.core.recorded
        if recorded.entry.error == InvalidRequest.__name__ and call.call_name in _CALLS_WITH_DATA:
            recorded.trust_refusal("why models, values or parameters were malformed")
        if what := recorded.entry.learned.get(GUESSED):
            recorded.trust(what)
        if what := recorded.entry.learned.get(NOT_RECORDED):
            recorded.trust_refusal(what)
        if call.counts_as not in get_args(FaultableCall):  # Else it is counted at the driver.
            self._refuse_as_recorded()

    def before_driver_call(self, name: str, objects: Sequence[DeviceObject]) -> None:
        self.faults.before_driver_call(name, objects)
        self._refuse_as_recorded()

    def _refuse_as_recorded(self) -> None:
        """End the call if it was refused for what a replay cannot cause, such as a limit."""
        recorded, error = self.core.recorded, self.core.recorded.entry.error
        if recorded.missing_cause:
            recorded.trust_refusal(recorded.missing_cause)
        if "abandoned" in recorded.entry.learned:  # A skel's call, whose session ends with it.
            return
        if error not in (None, RuleBroken.__name__, NotFound.__name__, InvalidRequest.__name__):
            recorded.trust_refusal(f"calls that ended in {error}")


def _invocation_of(open_call: OpenCall) -> Invocation:
    return cast("UsersKernelWork[Any]", open_call.work).invocation


def _take_vtcm(invocation: Invocation, holdings: Mapping[str, Any]) -> Callable[[], None]:
    """Take the place of a kernel's tiles, until the function that this returns is first called."""
    taken, vtcm = contextlib.ExitStack(), invocation.services.vtcm
    borrowed = [Span(*each) for each in holdings["vtcm"]]
    taken.callback(vtcm.set_aside(invocation, invocation.kernel.session, borrowed))
    if reservation := invocation.reservation:
        for span in (Span(*each) for each in holdings["reserved_tiles"]):
            reservation.pool.ranges.take(span)
            taken.callback(reservation.pool.free, [span])
    return taken.close


def _spec(journal: SavedJournal) -> DeviceSpec:
    """Return the journal's chip, with any missing setting from the profile of the same name."""
    namesakes = (each for each in builtin_profiles() if each.model == journal.profile)
    recorded = _known(journal.settings, Settings.model_fields)
    base = next(namesakes, find_profile(DEFAULT_PROFILE))
    profile = base.changed(recorded, check_operators=False)
    return DeviceSpec(profile=profile, mode=journal.mode, seed=journal.seed)


def _known(values: Mapping[str, Any], fields: Mapping[str, object]) -> dict[str, Any]:
    """Return `values` without the names that this release has no field for."""
    return {name: value for name, value in values.items() if name in fields}
