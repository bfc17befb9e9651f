"""The calls that a device has answered, in order."""

import json
from collections import deque
from typing import Any, Literal, NamedTuple

from htpsim_device.core.records import Record

Outcome = Literal["ok", "refused"]


class JournalEntry(Record):
    """One call. `request` holds its arguments, but never the bytes of a buffer or a model."""

    seq: int
    call: str
    process: str
    site: str | None
    request: dict[str, Any]
    outcome: Outcome
    id: str | None
    findings: list[str]
    start_us: float
    time_us: float


class Row(NamedTuple):
    """An entry as it is kept: every call writes one, and few are ever read."""

    seq: int
    call: str
    process: str
    site: str | None
    request: str
    outcome: Outcome
    id: str | None
    findings: list[str]
    start_us: float
    time_us: float


class Journal:
    """Keeps the latest `capacity` entries. Numbers start at 1 and are never reused."""

    def __init__(self, capacity: int) -> None:
        self._rows: deque[Row] = deque(maxlen=capacity)
        self.last_seq = 0
        self.dropped = 0

    def append(self, row: Row) -> None:
        self.dropped += len(self._rows) == self._rows.maxlen
        self._rows.append(row)
        self.last_seq = row.seq

    def since(self, seq: int) -> list[JournalEntry]:
        return [
            JournalEntry(**row._asdict() | {"request": json.loads(row.request)})
            for row in self._rows
            if row.seq > seq
        ]

    def clear(self) -> None:
        self._rows.clear()
        self.dropped = 0
