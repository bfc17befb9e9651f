"""The figures that a budget can limit, each with the lines that contribute most to it."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.call_context import ArgumentTransfer, CallContext
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.format import format_size

FigureName = Literal[
    "copied_bytes", "address_space_bytes", "vtcm_bytes", "weights_bytes", "spill_fill_bytes"
]
_MOST_CONTRIBUTORS = 10
_MOST_UNKNOWNS = 10
_MOST_COPYING_LINES = 2000


class Contributor(Record):
    """A part of a figure. The objects of one name that one line made count as one part."""

    size_bytes: int
    what: str
    call: str
    site: str | None
    estimated: bool = False


class Figure(Record):
    """A total or a peak, and what it is made of."""

    size_bytes: int
    estimated_bytes: int = Field(
        0, description="How much lower it would be without htpsim's estimates."
    )
    contributors: list[Contributor] = Field([], description="The largest few, largest first.")
    unknown: list[str] = Field([], description="What it should count, but htpsim does not know.")

    @property
    def size_text(self) -> str:
        """Its size, marked if an estimate adds to it."""
        return format_size(self.size_bytes) + (" (estimated)" if self.estimated_bytes else "")

    @classmethod
    def sum_of(cls, parts: Sequence[Contributor], unknown: Sequence[str] = ()) -> Self:
        """Make the figure that is the sum of `parts`."""
        return cls(
            size_bytes=sum(part.size_bytes for part in parts),
            estimated_bytes=sum(part.size_bytes for part in parts if part.estimated),
            contributors=largest(parts),
            unknown=list(unknown),
        )

    @classmethod
    def highest_of(cls, figures: "Sequence[Figure]") -> Self:
        """Return the highest of several peaks, with the unknowns of them all."""
        highest = max(figures, key=lambda figure: figure.size_bytes)
        certain_bytes = max(figure.size_bytes - figure.estimated_bytes for figure in figures)
        return cls(
            size_bytes=highest.size_bytes,
            estimated_bytes=highest.size_bytes - certain_bytes,
            contributors=highest.contributors,
            unknown=list(dict.fromkeys(each for figure in figures for each in figure.unknown)),
        )


def largest(parts: Iterable[Contributor]) -> list[Contributor]:
    """Return the few largest parts that are not empty, largest first."""
    sized = (part for part in parts if part.size_bytes)
    return heapq.nlargest(_MOST_CONTRIBUTORS, sized, key=lambda part: part.size_bytes)


class Origin(NamedTuple):
    """What some bytes are for, and the line that asked for them.

    It holds no id, so that a loop's objects count together.
    """

    purpose: str | None
    kind: str
    name: str | None
    call: str
    site: str | None
    estimated: bool = False

    @classmethod
    def of(
        cls, holder: DeviceObject, purpose: str | None = None, *, estimated: bool = False
    ) -> Self:
        """Describe bytes that `holder` has held since it was made."""
        made = holder.created
        return cls(purpose, holder.kind.value, holder.name, made.call, made.site, estimated)

    def contributor(self, size_bytes: int) -> Contributor:
        unnamed = f"a {self.kind}" if self.purpose else f"{self.kind}s"
        holder = f"{self.kind} {self.name!r}" if self.name else unnamed
        return Contributor(
            size_bytes=size_bytes,
            what=f"{self.purpose} of {holder}" if self.purpose else holder,
            call=self.call,
            site=self.site,
            estimated=self.estimated,
        )


class Gauge:
    """Follows an amount that rises and falls, and can say what it was made of at its peak.

    It keeps the changes since the peak, and adds them to the peak's parts at each new peak. So on
    average a change costs the same however much is held.
    """

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._certain_peak_bytes = 0  # The peak of all that is not an estimate.
        self._used_bytes = 0
        self._certain_bytes = 0
        self._at_peak: dict[Origin, int] = {}
        self._since_peak: dict[Origin, int] = {}
        self._figure: Figure | None = None  # Kept until the peak changes.

    def add(self, origin: Origin, size_bytes: int) -> None:
        """Count some bytes, or with a negative size stop counting them."""
        self._used_bytes += size_bytes
        if not origin.estimated:
            self._certain_bytes += size_bytes
        _change(self._since_peak, origin, size_bytes)

    def would_peak(self, more_bytes: int, *, estimated: bool = False) -> bool:
        """Tell whether adding some bytes would make a new peak, with or without the estimates."""
        certain_bytes = self._certain_bytes + (0 if estimated else more_bytes)
        return (
            self._used_bytes + more_bytes > self.peak_bytes
            or certain_bytes > self._certain_peak_bytes
        )

    def note_peak(self, undo: list[Callable[[], object]] | None = None) -> None:
        """Take the present amount as the peak if it is one, and add the reverse step to `undo`."""
        if self._used_bytes <= self.peak_bytes and self._certain_bytes <= self._certain_peak_bytes:
            return
        self._figure = None
        peaks, since_earlier = (self.peak_bytes, self._certain_peak_bytes), {}
        self._certain_peak_bytes = max(self._certain_peak_bytes, self._certain_bytes)
        if self._used_bytes > self.peak_bytes:
            self.peak_bytes = self._used_bytes
            since_earlier, self._since_peak = self._since_peak, {}
            for origin, size_bytes in since_earlier.items():
                _change(self._at_peak, origin, size_bytes)

        def restore() -> None:
            self._figure = None
            self.peak_bytes, self._certain_peak_bytes = peaks
            for origin, size_bytes in since_earlier.items():
                _change(self._at_peak, origin, -size_bytes)
                _change(self._since_peak, origin, size_bytes)

        if undo is not None:
            undo.append(restore)

    def exceeds(self, other: Figure) -> bool:
        """Tell whether its peak is above another, with or without the estimates."""
        return (
            self.peak_bytes > other.size_bytes
            or self._certain_peak_bytes > other.size_bytes - other.estimated_bytes
        )

    def figure(self) -> Figure:
        if self._figure is None:
            self._figure = Figure(
                size_bytes=self.peak_bytes,
                estimated_bytes=self.peak_bytes - self._certain_peak_bytes,
                contributors=_contributors(self._at_peak),
            )
        return self._figure


class Usage:
    """Keeps a device's figures, including the peaks of sessions that have ended."""

    def __init__(self) -> None:
        self.vtcm = Gauge()
        self.weights = Gauge()
        self.spill_fill = Gauge()
        self._open_sessions: dict[Gauge, None] = {}
        self._ended_sessions = Figure(size_bytes=0)
        self._copies: Counter[Origin] = Counter()
        self._unknown: dict[FigureName, list[str]] = {}

    def follow_session(self, session: DeviceObject, gauge: Gauge) -> None:
        """Count `gauge` as a session's address space, and keep its peak when the session ends."""

        def end() -> None:
            del self._open_sessions[gauge]
            if gauge.exceeds(self._ended_sessions):
                self._ended_sessions = Figure.highest_of([self._ended_sessions, gauge.figure()])

        self._open_sessions[gauge] = None
        session.on_release(end)

    def note_copies(self, context: CallContext) -> None:
        """Attribute the copies that a call has made to its line."""
        for transfer in context.transfers:
            if transfer.copied:
                origin = _copying(transfer, context)
                if origin in self._copies or len(self._copies) < _MOST_COPYING_LINES:
                    self._copies[origin] += transfer.size_bytes

    def note_unknown(self, name: FigureName, what: str) -> None:
        """Record that a figure should count `what`, whose size is not known."""
        known = self._unknown.setdefault(name, [])
        if what not in known and len(known) < _MOST_UNKNOWNS:
            known.append(what)

    def figures(self, copied_bytes: int) -> dict[str, Figure]:
        sessions = [self._ended_sessions, *(gauge.figure() for gauge in self._open_sessions)]
        figures = {
            "copied_bytes": Figure(
                size_bytes=copied_bytes, contributors=_contributors(self._copies)
            ),
            "address_space_bytes": Figure.highest_of(sessions),
            "vtcm_bytes": self.vtcm.figure(),
            "weights_bytes": self.weights.figure(),
            "spill_fill_bytes": self.spill_fill.figure(),
        }
        for name, unknown in self._unknown.items():
            figures[name] = figures[name].model_copy(update={"unknown": list(unknown)})
        return figures


def _copying(transfer: ArgumentTransfer, context: CallContext) -> Origin:
    kind = transfer.user.rpartition("-")[0]
    port = transfer.port if kind == "kernel" else f"{transfer.role} {transfer.port!r}"
    return Origin(port, kind, transfer.user_name, context.call, context.site)


def _change(sizes: dict[Origin, int], origin: Origin, size_bytes: int) -> None:
    if total_bytes := sizes.get(origin, 0) + size_bytes:
        sizes[origin] = total_bytes
    else:
        sizes.pop(origin, None)


def _contributors(sizes: Mapping[Origin, int]) -> list[Contributor]:
    # Equal sizes go by their origins, since the order of a dictionary depends on refused calls.
    top = heapq.nsmallest(_MOST_CONTRIBUTORS, sizes.items(), key=lambda p: (-p[1], str(p[0])))
    return [origin.contributor(size_bytes) for origin, size_bytes in top if size_bytes]
