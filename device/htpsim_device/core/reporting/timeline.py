"""The timeline: when each of the chip's units was busy, and how full each memory was."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Unit = Literal["cpu", "fastrpc", "dma", "hvx", "hmx"]
Stage = tuple[Unit, str, float]  # The unit, a name for its work, and its time in microseconds.
VTCM = "vtcm"  # Every other memory that has a level is a session's address space.

# A tiled kernel takes thousands of turns on a unit. Its first few show the pattern.
_MOST_SLICES_A_CALL = 96


@dataclass(slots=True)
class Slice:
    """A period of one unit's work in a call. `busy_us` leaves out gaps between merged periods."""

    seq: int
    unit: Unit
    name: str
    start_us: float
    end_us: float
    busy_us: float


@dataclass(slots=True)
class _Stages:
    """Consecutive slices, in the cheap form in which they are stored, since few are ever read."""

    seq: int
    stages: Sequence[Stage]
    earliest_us: float
    end_us: float

    def slices(self) -> Iterator[Slice]:
        start_us = max(self.earliest_us, self.end_us - sum(stage[2] for stage in self.stages))
        for unit, name, time_us in self.stages:
            if time_us > 0:
                yield Slice(self.seq, unit, name, start_us, start_us + time_us, time_us)
                start_us += time_us


@dataclass(slots=True)
class Level:
    """How many bytes of VTCM, or of a session's address space, are in use from a moment on."""

    seq: int
    at_us: float
    memory: str
    used_bytes: int


@dataclass(slots=True)
class Lifetime:
    """A buffer, and the calls that made it and freed it."""

    id: str
    name: str | None
    kind: str
    size_bytes: int
    process: str
    site: str | None
    made_seq: int
    freed_seq: int | None


class Timeline:
    """Keeps the latest `capacity` slices, levels and lifetimes of freed buffers."""

    def __init__(self, capacity: int) -> None:
        self.levels: deque[Level] = deque(maxlen=capacity)
        self.freed: deque[Lifetime] = deque(maxlen=capacity)
        self._work: deque[Slice | _Stages] = deque(maxlen=capacity)
        self._used_bytes: dict[str, int] = {}
        self._seq = 0
        self._slices_of_call = 0
        self._latest: dict[Unit, Slice] = {}

    def add_work(self, seq: int, unit: Unit, name: str, start_us: float, time_us: float) -> None:
        """Record that a unit was busy, merging that with its last slice if it follows on."""
        if time_us <= 0:
            return
        if seq != self._seq:
            self._seq, self._slices_of_call, self._latest = seq, 0, {}
        end_us, latest = start_us + time_us, self._latest.get(unit)
        crowded = self._slices_of_call >= _MOST_SLICES_A_CALL
        if latest and (crowded or (latest.end_us == start_us and latest.name == name)):
            latest.end_us = max(latest.end_us, end_us)
            latest.busy_us += time_us
            return
        self._latest[unit] = Slice(seq, unit, name, start_us, end_us, time_us)
        self._work.append(self._latest[unit])
        self._slices_of_call += 1

    def add_stages(self, seq: int, stages: Sequence[Stage], start_us: float, end_us: float) -> None:
        """Record the last stages of a call, which lasted from `start_us` to `end_us`."""
        self._work.append(_Stages(seq, stages, start_us, end_us))

    def slices_since(self, seq: int) -> Iterator[Slice]:
        for work in self._work:
            if work.seq > seq:
                yield from work.slices() if isinstance(work, _Stages) else [work]

    def set_level(self, seq: int, at_us: float, memory: str, used_bytes: int) -> None:
        """Record one memory's level within a call. Consecutive rises at one moment are merged."""
        before = self._used_bytes.get(memory, 0)
        if before == used_bytes:
            return
        if (
            before < used_bytes
            and self.levels
            and self.levels[-1] == Level(seq, at_us, memory, before)
        ):
            self.levels.pop()
        self._used_bytes[memory] = used_bytes
        self.levels.append(Level(seq, at_us, memory, used_bytes))

    def set_levels(self, seq: int, at_us: float, used_bytes: dict[str, int]) -> None:
        """Record every memory's level at a call's end. One that is left out has become empty."""
        before, self._used_bytes = self._used_bytes, used_bytes
        if used_bytes != before:
            for memory in before | used_bytes:
                if (now := used_bytes.get(memory, 0)) != before.get(memory, 0):
                    self.levels.append(Level(seq, at_us, memory, now))
