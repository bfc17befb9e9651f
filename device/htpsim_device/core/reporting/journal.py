"""The calls that a device has answered, in order."""

import hashlib
from collections import deque
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from pydantic_core import from_json

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.format import KIB
from htpsim_device.core.reporting.timeline import Timeline

Outcome = Literal["ok", "refused"]

# Hashing is several times slower than copying, so a large payload's digest is of a sample.
WHOLLY_DIGESTED_BYTES = 4 * KIB
_SAMPLED_RUNS = 64


class JournalEntry(Record):
    """One call. `request` holds its arguments, but never the bytes of a buffer or a model."""

    seq: int
    call: str
    process: str
    site: str | None
    request: dict[str, Any]
    learned: dict[str, Any] = Field(
        description="What the call took from data that is not kept: a payload's size and digest, "
        "a graph's ports and plan, the shapes of results."
    )
    outcome: Outcome
    id: str | None
    findings: list[str]
    rules: list[str] = Field(description="Those of `findings`. A refusal's own comes last.")
    error: str | None = Field(description="The kind of a refusal, such as `RuleBroken`.")
    start_us: float
    time_us: float


class Row(NamedTuple):
    """A `JournalEntry` in the cheap form in which it is stored, since few are ever read."""

    seq: int
    call: str
    process: str
    site: str | None
    request: str
    learned: bytes
    outcome: Outcome
    id: str | None
    findings: tuple[str, ...]
    rules: tuple[str, ...]
    error: str | None
    start_us: float
    time_us: float

    @property
    def size_bytes(self) -> int:
        """The size of those of its fields that a client can make large."""
        return len(self.request) + len(self.learned)

    def entry(self) -> JournalEntry:
        parsed = {"request": from_json(self.request), "learned": from_json(self.learned)}
        return JournalEntry(**self._asdict() | parsed)


class Journal:
    """Keeps the latest entries that fit. Numbers start at 1 and are never reused."""

    def __init__(self, capacity: int, capacity_bytes: int) -> None:
        self._capacity = capacity
        self._capacity_bytes = capacity_bytes
        self._rows: deque[Row] = deque()
        self._used_bytes = 0
        self.timeline = Timeline(capacity)
        self.last_seq = 0
        self.dropped = 0

    @property
    def first_seq(self) -> int:
        return self.last_seq - len(self._rows) + 1

    @property
    def reset_seq(self) -> int | None:
        """The number of the latest call that cleared earlier ones, even if it has been dropped."""
        seq = self.first_seq - self.dropped
        return seq if seq > 1 else None

    def append(self, row: Row) -> None:
        """Add an entry, and drop the oldest ones until it fits."""
        rows = self._rows
        self._used_bytes += row.size_bytes
        while rows and (len(rows) >= self._capacity or self._used_bytes > self._capacity_bytes):
            self._used_bytes -= rows.popleft().size_bytes
            self.dropped += 1
        rows.append(row)
        self.last_seq = row.seq

    def since(self, seq: int) -> list[JournalEntry]:
        """List the entries that came after call `seq`, oldest first."""
        newest_first = islice(reversed(self._rows), max(0, self.last_seq - seq))
        return [row.entry() for row in newest_first][::-1]

    def count_latest(self, most: int, most_bytes: int) -> int:
        """Return how many of the latest entries, up to `most`, fit in `most_bytes` together."""
        sizes = (row.size_bytes for row in islice(reversed(self._rows), most))
        return sum(total <= most_bytes for total in accumulate(sizes))

    def clear(self) -> None:
        self._rows.clear()
        self.timeline = Timeline(self._capacity)
        self.dropped = self._used_bytes = 0


def digest(payload: memoryview) -> str:
    """Hash a payload. Of a large one, only both ends and evenly spread samples are read."""
    if payload.nbytes > WHOLLY_DIGESTED_BYTES:
        run_bytes = WHOLLY_DIGESTED_BYTES // _SAMPLED_RUNS
        stride = (payload.nbytes - run_bytes) // (_SAMPLED_RUNS - 1)
        runs = np.ndarray((_SAMPLED_RUNS - 1, run_bytes), np.uint8, payload, strides=(stride, 1))
        payload = memoryview(runs.tobytes() + payload[-run_bytes:] + payload.nbytes.to_bytes(8))
    return hashlib.sha256(payload).hexdigest()[:16]
