"""A device's history in Chrome's JSON trace format, as Perfetto reads it."""

from collections.abc import Iterator
from typing import Any

from htpsim_device.control.views.calls import Overview, Trace
from htpsim_device.core.reporting.timeline import VTCM, Unit

Event = dict[str, Any]

_HOST, _DSP, _MEMORY = 1, 2, 3
_GROUPS = {_HOST: "Host", _DSP: "Hexagon", _MEMORY: "Memory"}
_UNIT_TRACKS: dict[Unit, tuple[int, str]] = {
    "fastrpc": (_DSP, "FastRPC"),
    "dma": (_DSP, "DMA"),
    "hvx": (_DSP, "HVX"),
    "hmx": (_DSP, "HMX"),
    "cpu": (_HOST, "CPU fallback"),
}


def trace_of(view: Overview) -> Trace:
    """Turn an overview into a trace of its calls, the chip's work, memory use and buffers."""
    tracks = _Tracks()
    events = [*_calls(view, tracks), *_work(view, tracks), *_counters(view), *_lifetimes(view)]
    events.sort(key=lambda event: event["ts"])
    return Trace(traceEvents=[*tracks.names(), *events])


class _Tracks:
    """Assigns events to tracks, which the format calls threads.

    Slices on one track must not partly overlap, so an overlapping slice goes on an extra track.
    """

    def __init__(self) -> None:
        self._tids: dict[tuple[int, str, int], int] = {}
        self._free_from_us: dict[int, float] = {}
        for pid, name in _UNIT_TRACKS.values():
            if pid == _DSP:  # The DSP's units get a track even if they stay idle.
                self._tid(pid, name, 0)

    def slice(self, pid: int, track: str, start_us: float, end_us: float) -> Event:
        """Take the first free lane of a track for a slice, and return the fields that place it."""
        start_us, end_us, lane = _to_ns(start_us), _to_ns(end_us), 0
        while self._free_from_us.get(tid := self._tid(pid, track, lane), start_us) > start_us:
            lane += 1
        self._free_from_us[tid] = end_us
        return {"ph": "X", "pid": pid, "tid": tid, "ts": start_us, "dur": _to_ns(end_us - start_us)}

    def mark(self, pid: int, track: str, at_us: float) -> Event:
        """Return the fields that place an instant event on a track."""
        tid = self._tid(pid, track, 0)
        return {"ph": "i", "s": "t", "pid": pid, "tid": tid, "ts": _to_ns(at_us)}

    def names(self) -> Iterator[Event]:
        """Yield the metadata events that name the groups and the tracks."""
        for pid, name in _GROUPS.items():
            yield {"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "args": {"name": name}}
        for (pid, name, lane), tid in self._tids.items():
            label = {"name": f"{name} ({lane + 1})" if lane else name}
            yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": label}

    def _tid(self, pid: int, name: str, lane: int) -> int:
        """Return the number of one lane of a track, adding the lane if it is new."""
        # Track numbers start above the groups', since Perfetto takes `tid == pid` as a main thread.
        return self._tids.setdefault((pid, name, lane), len(_GROUPS) + len(self._tids) + 1)


def _calls(view: Overview, tracks: _Tracks) -> Iterator[Event]:
    """Yield a slice for each call, on its process's track, and a mark for each of its findings."""
    findings = {finding.id: finding for finding in view.findings}
    for entry in view.calls:
        end_us = entry.start_us + entry.time_us
        place = tracks.slice(_HOST, f"process {entry.process}", entry.start_us, end_us)
        facts = {"seq": entry.seq, "site": entry.site}
        target = entry.id or entry.request.get("id")
        args = facts | {"outcome": entry.outcome, "object": target}
        yield place | {"cat": "call", "name": entry.call, "args": _given(args)}
        for finding_id, rule in zip(entry.findings, entry.rules, strict=False):
            told = findings.get(finding_id)
            words = told.model_dump(include={"severity", "detail", "hint"}) if told else {}
            mark = tracks.mark(_HOST, "Findings", end_us)
            yield mark | {"cat": "finding", "name": rule, "args": _given(facts | words)}


def _work(view: Overview, tracks: _Tracks) -> Iterator[Event]:
    """Yield a slice for each piece of work that a unit of the chip did."""
    for work in sorted(view.slices, key=lambda work: work.start_us):
        place = tracks.slice(*_UNIT_TRACKS[work.unit], work.start_us, work.end_us)
        args = {"seq": work.seq, "busy_us": _to_ns(work.busy_us)}
        yield place | {"cat": work.unit, "name": work.name, "args": args}


def _counters(view: Overview) -> Iterator[Event]:
    """Yield a counter event for each change in the use of VTCM or an address space."""
    for level in view.levels:
        yield {
            "ph": "C",
            "cat": "memory",
            "name": "VTCM" if level.memory == VTCM else f"Address space of {level.memory}",
            "pid": _MEMORY,
            "tid": 0,
            "ts": _to_ns(level.at_us),
            "args": {"bytes": level.used_bytes},
        }


def _lifetimes(view: Overview) -> Iterator[Event]:
    """Yield a span for each buffer, cut to the time that the overview's calls cover."""
    calls = {entry.seq: entry for entry in view.calls}
    first_us = view.calls[0].start_us if view.calls else 0.0
    for number, buffer in enumerate(view.buffers, 1):
        made, freed = calls.get(buffer.made_seq), calls.get(buffer.freed_seq or 0)
        start_us = made.start_us if made else first_us
        end_us = freed.start_us + freed.time_us if freed else view.stats.time_us
        span = {
            "cat": "buffer",
            "name": buffer.name or f"{buffer.kind} buffer",
            "id2": {"local": hex(number)},  # A plain `id` would be drawn outside the group.
            "pid": _MEMORY,
            "tid": 0,
        }
        args = {"id": buffer.id, "kind": buffer.kind, "size_bytes": buffer.size_bytes}
        yield span | {
            "ph": "b",
            "ts": _to_ns(start_us),
            "args": _given(args | {"site": buffer.site}),
        }
        yield span | {"ph": "e", "ts": _to_ns(end_us), "args": {"freed": freed is not None}}


def _given(args: dict[str, Any]) -> dict[str, Any]:
    """Return `args` without the values that are None."""
    return {key: value for key, value in args.items() if value is not None}


def _to_ns(time_us: float) -> float:
    """Round microseconds to whole nanoseconds. Perfetto's rounding could make slices overlap."""
    return round(time_us, 3)
