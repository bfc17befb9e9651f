"""Lays out the packet in which the driver sends the arguments that it has to copy."""

from collections.abc import Mapping
from typing import NamedTuple

from htpsim_device.memory.ranges import Span, round_up

# From Linux's drivers/misc/fastrpc.c and Android's adsprpc.c.
_METADATA_BYTES = {"mainline": 384, "android": 484}
_METADATA_BYTES_PER_ARGUMENT = 40
_GROUP_ALIGN_BYTES = 128


class Packet(NamedTuple):
    """The size of a call's packet, and where each copied argument lies in it."""

    size_bytes: int
    offsets: dict[int, int]  # By the argument's position.


def lay_out(copied: Mapping[int, Span], argument_count: int, driver: str) -> Packet:
    """Place the copied arguments, which are given by position, as ranges of host addresses.

    Ranges that overlap on the host overlap in the packet too.
    """
    size_bytes = _METADATA_BYTES[driver] + _METADATA_BYTES_PER_ARGUMENT * argument_count
    offsets = {}
    shift = group_end = 0
    for position, span in sorted(copied.items(), key=lambda item: (item[1].start, -item[1].size)):
        if span.start >= group_end:
            shift = round_up(size_bytes, _GROUP_ALIGN_BYTES) - span.start
        offsets[position] = span.start + shift
        group_end = max(group_end, span.end)
        size_bytes = group_end + shift
    return Packet(size_bytes, offsets)
