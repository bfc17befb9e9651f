"""The DSP threads that wait for VTCM, and whose turn it is."""

from typing import NamedTuple

from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.process import DspProcess
from htpsim_device.native.dsp.services.calls import GrantResult, VtcmAttempt
from htpsim_device.vtcm.manager import VtcmManager
from htpsim_device.vtcm.reservation import Reservation
from htpsim_device.vtcm.sharing import in_the_way


class _Waiter(NamedTuple):
    wanted: Span | int
    priority: int


class VtcmWaiters:
    """Serves waiters by priority, and equal ones in the order in which they came (assumed).

    No handler waits, so a waiter is a thread that will make another attempt once it is woken.
    """

    def __init__(self, vtcm: VtcmManager) -> None:
        self._vtcm = vtcm
        self._waiting: dict[tuple[DspProcess, int], _Waiter] = {}  # By thread, oldest first.
        vtcm.on_change = self.wake_all

    def defer(
        self, process: DspProcess, call: VtcmAttempt, wanted: Span | int
    ) -> GrantResult | None:
        """Return the reply for an attempt that must wait, or None if it can be decided now.

        `wanted` is a particular range, or a number of bytes. The holders that are in its way, and
        less urgent, are asked to release.
        """
        if call.is_last:
            return None
        thread = process, call.thread
        self._waiting[thread] = _Waiter(wanted, call.priority)
        holders = self._in_the_way(wanted, call.priority)
        asked = [each.ask_to_release for each in holders if each.can_be_asked(call.priority)]
        for ask in filter(None, asked):
            ask()
        if holders or self._next_in_turn() != thread:
            return GrantResult(must_wait=1, holders_asked=len(asked))
        return None

    def leave(self, process: DspProcess, call: VtcmAttempt) -> None:
        """Drop a thread whose attempt has been granted or refused."""
        if self._waiting.pop((process, call.thread), None):
            self.wake_all()

    def forget(self, process: DspProcess) -> None:
        """Drop the waiters of a process that has ended."""
        self._waiting = {key: each for key, each in self._waiting.items() if key[0] is not process}
        self.wake_all()

    def wake_all(self) -> None:
        for process in dict.fromkeys(process for process, _ in self._waiting):
            process.link.push("retry_vtcm")

    def _in_the_way(self, wanted: Span | int, priority: int) -> list[Reservation]:
        return in_the_way(self._vtcm.held, Span(0, self._vtcm.ranges.capacity), wanted, priority)

    def _next_in_turn(self) -> tuple[DspProcess, int]:
        """Return the first of the threads that could be granted their VTCM now."""
        ready = (key for key, each in self._waiting.items() if not self._in_the_way(*each))
        return min(ready, key=lambda key: self._waiting[key].priority)
