"""The stubs that replace a skel. What its code asked of the device is in the journal."""

from typing import cast

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.skel import ForeignFile, Skel, SkelFacts
from htpsim_device.memory.pages import Pages
from htpsim_device.native.calls import HandleOpen
from htpsim_device.native.dsp.calls import Stack
from htpsim_device.native.dsp.link import LinkTerms, Returned, SkelRequest
from htpsim_device.native.dsp.search import SkelSearch
from htpsim_device.replay.recorded_call import ReplayCore


class RecordedSearch(SkelSearch):
    """Finds the skel that the recorded call found."""

    def _search(self, call: HandleOpen, file: str) -> Skel | None:
        learned = cast("ReplayCore", self._core).recorded.entry.learned
        if "foreign_skel" in learned:
            raise ForeignFile(learned["foreign_skel"])
        if "unusable_skel" in learned:
            raise InvalidRequest(learned["unusable_skel"])
        return Skel(SkelFacts.model_validate(learned["skel"])) if "skel" in learned else None


class RecordedLink:
    """Stands for a DSP process, whose every call returns at once with the recorded status."""

    def __init__(self, core: ReplayCore, terms: LinkTerms) -> None:
        self._core = core
        self._what = f"what the code of {terms.skel.facts.file} computed, and where it went"

    def push(
        self, event: str, pages: Pages | None = None, /, payload: bytes = b"", **fields: object
    ) -> None:
        """Drop the event, since no process is there to handle it."""

    def call(self, request: SkelRequest) -> "RecordedLink":
        return self

    def wait(self, timeout_s: float) -> Returned:
        recorded = self._core.recorded
        if "abandoned" in recorded.entry.learned:
            recorded.trust_refusal("calls that were given up")
        recorded.trust(self._what)
        return Returned(recorded.entry.learned.get("status", 0))

    def stacks(self, host_call: int) -> list[Stack]:
        return []

    def is_debugged(self) -> bool:
        return False

    def stop(self) -> None:
        """Do nothing, since no process is running."""
