"""What the dashboard lists of each device, and what it keeps of those that have ended."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.rules import Mode
from htpsim_server import json_codec
from htpsim_server.config import ServiceLimits
from htpsim_server.served_device import FinalState

EndCause = Literal["closed", "expired"]


class LongestCall(Record):
    """Of the calls that a device has not answered yet, the one that has run the longest."""

    call: str
    seconds: float


class Activity(Record):
    """A device's entry in the dashboard's list. Making it never waits for the device."""

    id: str
    instance: str  # The same as `id`, except that each `default` has one of its own.
    name: str | None
    profile: str
    mode: Mode
    seq: int
    errors: int
    warnings: int
    findings_made: int  # This grows with each new finding, even when an old one is dropped.
    running: LongestCall | None
    ended: EndCause | None = None
    has_journal: bool = True


@dataclass
class EndedDevice:
    """A device's final state, as JSON, which has a known size and costs the collector nothing."""

    activity: Activity
    before: bytes  # An overview, which is a whole saved journal if `activity.has_journal`.
    closing: bytes
    ended_s: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, activity: Activity, final: FinalState, cause: EndCause) -> Self:
        has_journal = isinstance(final.before, SavedJournal)
        ending = {"ended": cause, "running": None, "has_journal": has_journal}
        before, closing = map(json_codec.encode, final)
        return cls(activity.model_copy(update=ending), before, closing)

    @property
    def size_bytes(self) -> int:
        return len(self.before) + len(self.closing)

    def overview(self) -> dict[str, Any]:
        """Return the memory as it was before closing, with the calls and findings after it.

        The two are joined only now, since most devices end with nobody watching.
        """
        before, closing = map(json_codec.parse_trusted, (self.before, self.closing))
        before["stats"]["dropped_findings"] = closing.pop("dropped_findings")
        overview: dict[str, Any] = before | closing
        return overview | {"calls": before["calls"] + closing["calls"]}


class EndedDevices:
    """Keeps the devices that ended last, within the limits on their number, size and age."""

    def __init__(self, limits: ServiceLimits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._by_instance: dict[str, EndedDevice] = {}

    def add(self, ended: EndedDevice) -> None:
        """Keep a device, unless it is too large by itself, and drop older ones to make room."""
        if ended.size_bytes <= self._limits.ended_bytes:
            with self._lock:
                self._by_instance[ended.activity.instance] = ended
            self.trim()

    def find(self, instance: str) -> EndedDevice | None:
        return self._by_instance.get(instance)

    def all(self) -> list[EndedDevice]:
        """List them, from the one that ended last."""
        with self._lock:
            return list(reversed(self._by_instance.values()))

    def trim(self) -> None:
        """Drop the oldest devices until those that are left are within the limits."""
        limits, kept = self._limits, self._by_instance
        with self._lock:
            total_bytes = sum(each.size_bytes for each in kept.values())
            for instance, oldest in list(kept.items()):
                fits = len(kept) <= limits.ended_devices and total_bytes <= limits.ended_bytes
                if fits and time.monotonic() - oldest.ended_s < limits.ended_seconds:
                    break
                total_bytes -= kept.pop(instance).size_bytes
