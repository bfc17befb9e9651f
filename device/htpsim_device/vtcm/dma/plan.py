"""How a copy is cut into pieces, and what the DMA engine's descriptors can hold."""

from collections.abc import Iterable
from typing import NamedTuple

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Subject, Violation
from htpsim_device.core.settings import arch_number
from htpsim_device.memory.ranges import Span

# Field widths from apache/tvm hexagon_user_dma_descriptors.h and llama.cpp's dma-queue.h.
MOST_IN_24_BITS = 2**24 - 1
_MOST_IN_16_BITS = 2**16 - 1
_FIRST_WIDE_ARCH = 75


class Move(NamedTuple):
    """One contiguous part of a copy, by its addresses in the two memories."""

    src: int
    dst: int
    size: int


def cut(sources: Iterable[Span], targets: Iterable[Span]) -> list[Move]:
    """Pair source bytes with target bytes in order. A move ends where a span of either ends."""
    moves = []
    remaining = iter(targets)
    dst = dst_end = 0
    for src, size in sources:
        while size:
            if dst == dst_end:
                target = next(remaining)
                dst, dst_end = target.start, target.end
            length = min(size, dst_end - dst)
            moves.append(Move(src, dst, length))
            src, dst, size = src + length, dst + length, size - length
    return moves


def merged(moves: Iterable[Move]) -> list[Move]:
    """Sort moves by source address, and join those that are adjacent on both sides."""
    joined: list[Move] = []
    for move in sorted(moves):
        last = joined[-1] if joined else None
        if last and (last.src + last.size, last.dst + last.size) == (move.src, move.dst):
            joined[-1] = last._replace(size=last.size + move.size)
        else:
            joined.append(move)
    return joined


class Geometry(NamedTuple):
    """The numbers of a copy that a DMA descriptor must hold, named as in the request."""

    size: int
    rows: int
    src_stride: int
    dst_stride: int

    def overflow(self, arch: str) -> tuple[str, int] | None:
        """Return the first field that is too large for a descriptor, with its limit, or None."""
        if self.rows == 1:
            return ("size", MOST_IN_24_BITS) if self.size > MOST_IN_24_BITS else None
        wide = MOST_IN_24_BITS if arch_number(arch) >= _FIRST_WIDE_ARCH else _MOST_IN_16_BITS
        limits = zip(self._fields, self, (wide, _MOST_IN_16_BITS, wide, wide), strict=True)
        return next(((field, most) for field, value, most in limits if value > most), None)

    def require_fits(self, arch: str, *subjects: Subject) -> None:
        """Refuse a copy that one descriptor of this architecture cannot hold."""
        if overflow := self.overflow(arch):
            field, most = overflow
            value, shape = getattr(self, field), "1-D" if self.rows == 1 else "2-D"
            raise Violation(
                catalogue.DMA_TOO_LARGE,
                f"the copy's {field!r} is {value}, but a {shape} DMA descriptor of {arch} holds "
                f"at most {most}.",
                *subjects,
                case="length" if self.rows == 1 else None,
                field=field,
                value=value,
                limit=most,
                arch=arch,
            )
