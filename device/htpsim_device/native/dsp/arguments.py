"""Gives a skel the addresses of a call's buffer arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import join_words
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.process import DspProcess
from htpsim_device.native.dsp.regions import DspRegion, Regions

# Each range of a buffer that stays mapped has addresses of its own, and those must not run out.
_MOST_LASTING_RANGES = 64
_MOST_LASTING_COPIES = 2  # Of the buffer's size, in all.


@dataclass
class _Overlapping:
    """Arguments that overlap. They share a region, so that they overlap on the DSP too."""

    span: Span
    arguments: list[Argument]


@dataclass
class _Lasting:
    """The regions of a buffer that stays mapped, in which an argument's address stays good."""

    regions: dict[Span, DspRegion] = field(default_factory=dict)

    def has_room_for(self, span: Span, buffer_bytes: int) -> bool:
        total_bytes = span.size + sum(each.size for each in self.regions)
        fits = total_bytes <= _MOST_LASTING_COPIES * buffer_bytes
        return fits and len(self.regions) < _MOST_LASTING_RANGES


class ArgumentRegions:
    """Makes a region for each argument, which ends with the call unless its buffer stays mapped."""

    def __init__(self) -> None:
        self._lasting: WeakKeyDictionary[DspProcess, dict[object, _Lasting]] = WeakKeyDictionary()

    def share(
        self, invocation: Invocation, process: DspProcess, arguments: Sequence[Argument]
    ) -> list[int]:
        """Return each argument's region, its offset in that, and its size. An empty one has 0s."""
        places = {}
        for group in _group(arguments):
            region = self._region(invocation, process, group)
            for each in group.arguments:
                span = _span(each)
                places[id(each)] = region.number, span.start - group.span.start, span.size
        return [number for each in arguments for number in places.get(id(each), (0, 0, 0))]

    def _region(
        self, invocation: Invocation, process: DspProcess, group: _Overlapping
    ) -> DspRegion:
        first, regions, span = group.arguments[0], process.regions, group.span
        buffer = first.given.buffer
        label = f"{join_words(map(str, group.arguments))} ({buffer}) of {invocation}"
        lasting = self._lasting_for(invocation, process, first)
        if lasting and (region := lasting.regions.get(span)):
            region.label = label
        else:
            is_vtcm = buffer.buffer_kind == "vtcm"
            region = regions.add(
                "vtcm" if is_vtcm else "argument", label, first.seen.memory, span, buffer
            )
            if lasting and lasting.has_room_for(span, buffer.size_bytes):
                lasting.regions[span] = region
        if lasting and span in lasting.regions:
            invocation.on_release(partial(regions.drop_from_dsp_cache, region))
        else:
            invocation.on_release(partial(regions.end_with_call, region, invocation.created))
        return region

    def _lasting_for(
        self, invocation: Invocation, process: DspProcess, argument: Argument
    ) -> _Lasting | None:
        """Return the regions of an argument's buffer, if it is static or has `keep_map`."""
        mapping, entry = argument.mapping, argument.entry
        if entry is None:
            return None
        is_static = mapping is not None and mapping.flag == "static"
        is_kept = "keep_map" in entry.attributes and invocation.core.settings.driver == "android"
        if not (is_static or is_kept):
            return None
        # Leaving cache work to the client gives the DSP other pages.
        key = mapping if is_static else entry, argument.seen.memory.cpu_cache
        by_holder = self._lasting.setdefault(process, {})
        if key not in by_holder:
            by_holder[key] = _Lasting()
            end = partial(_end_lasting, process.regions, by_holder, key)
            if mapping and is_static:
                mapping.on_release(end)
            else:
                entry.effects[process.number, key] = end
        return by_holder[key]


def _end_lasting(regions: Regions, by_holder: dict[object, _Lasting], key: object) -> None:
    for region in by_holder.pop(key).regions.values():
        regions.end(region, "was unmapped")


def _group(arguments: Sequence[Argument]) -> list[_Overlapping]:
    """Group the arguments that are not empty."""
    groups: list[_Overlapping] = []
    filled = (each for each in arguments if each.seen.size_bytes)
    for argument in sorted(filled, key=lambda each: (each.seen.memory.number, _span(each).start)):
        span, last = _span(argument), groups[-1] if groups else None
        same_memory = last and last.arguments[0].seen.memory is argument.seen.memory
        if last and same_memory and last.span.overlaps(span):
            last.span = Span(last.span.start, max(last.span.end, span.end) - last.span.start)
            last.arguments.append(argument)
        else:
            groups.append(_Overlapping(span, [argument]))
    return groups


def _span(argument: Argument) -> Span:
    span = argument.seen.contiguous_span()
    if span is None:
        raise InvalidRequest(f"{argument}, {argument.given}, has gaps, and a skel takes a pointer")
    return span
