"""Find the first value of a run that float16 cannot hold."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Subject, Violation

FP16_MAX = 65504
_ROUNDS_TO_INFINITY = 65520


class Probe(NamedTuple):
    """A place where a run measures its largest value: one tensor that a node reads or makes."""

    node: str
    op: str
    tensor: str
    verb: Literal["reads", "makes"]


@dataclass(frozen=True)
class OverflowWatch:
    """Reads an extra `output` of the engine, which has each probe's peak in running order."""

    output: str
    probes: list[Probe]

    def first_overflow(self, graph: Subject, peaks: NDArray[Any]) -> Violation | None:
        """Return a warning about the first peak that float16 cannot hold, if there is one."""
        # A value that is already infinite in float32, as in a mask, is not an overflow.
        past = np.flatnonzero(np.isfinite(peaks) & (peaks >= _ROUNDS_TO_INFINITY))
        if not past.size:
            return None
        probe, peak = self.probes[past[0]], float(peaks[past[0]])
        return Violation(
            catalogue.FP16_OVERFLOW,
            f"node {probe.node!r} ({probe.op}) of {graph} is the first to pass {FP16_MAX}, the "
            f"most that float16 holds: it {probe.verb} {probe.tensor!r}, which peaks at {peak:g}. "
            "That becomes Inf, and later results may be NaN.",
            graph,
            node=probe.node,
            op=probe.op,
            tensor=probe.tensor,
            peak=peak,
            limit=FP16_MAX,
        )
