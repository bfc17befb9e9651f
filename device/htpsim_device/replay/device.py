"""The device of a saved journal, made again."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from htpsim_device.control.calls import Close
from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.calls import Call, Caller
from htpsim_device.core.api.errors import DeviceError, InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.core.settings import Settings
from htpsim_device.device import SimulatedDevice
from htpsim_device.kernels.builtin import BUILTIN_KERNELS
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.profiles.files import DEFAULT_PROFILE, builtin_profiles, find_profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.replay import stubs
from htpsim_device.replay.rebuild_call import call_of
from htpsim_device.replay.recorded_call import RecordedCall, ReplayCore

# Whether one of these is malformed can lie in what the journal leaves out.
_CALLS_WITH_DATA = frozenset({"upload_model", "load", "execute", "open_kernel", "invoke"})


class ReplayDevice(SimulatedDevice):
    core_type = ReplayCore
    models_type = stubs.AbsentModels
    loader_type = stubs.RecordedLoader

    def __init__(self, journal: SavedJournal, kernels: Iterable[KernelDefinition]) -> None:
        own = {each.name: stubs.ignore_value_errors(each) for each in BUILTIN_KERNELS}
        own |= {each.name: stubs.absent_kernel(each) for each in journal.kernels}
        own |= {each.name: each for each in kernels}
        limits = Limits.model_validate(_known(journal.limits, Limits.model_fields))
        super().__init__(_spec(journal), kernels=own.values(), limits=limits)
        self._apply_faults, self._before = self._before, self._begin

    def resume_after(self, reset: JournalEntry) -> None:
        self._core.journal.last_seq = reset.seq
        self._take_ids(reset)

    def repeat(self, recorded: RecordedCall) -> tuple[list[Finding], DeviceError | None]:
        """The call's findings, and its refusal if it was refused."""
        core, entry, refusal = cast("ReplayCore", self._core), recorded.entry, None
        core.recorded = recorded
        # Times are estimates, which a kernel's absence or a later release would shift.
        core.clock.now_us, core.journal.last_seq = entry.start_us, entry.seq - 1
        try:
            with stubs.missing_bytes(core):
                self.call(call_of(entry), Caller(entry.process, entry.site))
        except DeviceError as error:
            refusal = error
        if refusal and entry.error:
            self._take_ids(entry)
        return list(core.call_context.findings.values()), refusal

    def close(self) -> None:
        self._before = self._apply_faults
        self.call(Close(), Caller())

    def _begin(self, call: Call[Any]) -> None:
        """A call that cannot be repeated still counts towards the faults."""
        self._apply_faults(call)
        recorded = cast("ReplayCore", self._core).recorded
        error = recorded.entry.error
        if error == InvalidRequest.__name__:
            if call.call_name in _CALLS_WITH_DATA:
                recorded.trust_refusal("why models, values or parameters were malformed")
        elif error not in (None, RuleBroken.__name__, NotFound.__name__):
            recorded.trust_refusal(f"calls that ended in {error}")

    def _take_ids(self, entry: JournalEntry) -> None:
        issued = self._core.objects.issued
        for kind, count in entry.learned.get("issued", {}).items():
            issued[kind] = max(issued[kind], count)


def _spec(journal: SavedJournal) -> DeviceSpec:
    """A setting that is newer than the journal comes from the profile of the same name."""
    namesakes = (each for each in builtin_profiles() if each.model == journal.profile)
    recorded = _known(journal.settings, Settings.model_fields)
    base = next(namesakes, find_profile(DEFAULT_PROFILE))
    profile = base.changed(recorded, check_operators=False)
    return DeviceSpec(profile=profile, mode=journal.mode, seed=journal.seed)


def _known(values: Mapping[str, Any], fields: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in fields}
