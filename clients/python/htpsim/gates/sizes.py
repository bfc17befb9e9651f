"""Reads a size such as `1.5 MiB`."""

import re
from decimal import Decimal

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.reporting.format import format_size, nearest

_UNIT_BYTES = {
    "B": 1,
    **{f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGT", 1)},
    **{f"{prefix}B": 1000**power for power, prefix in enumerate("kMGT", 1)},
}
_BY_FOLDED_UNIT = {unit.casefold(): size_bytes for unit, size_bytes in _UNIT_BYTES.items()}
_BY_FOLDED_UNIT |= {"": 1, "byte": 1, "bytes": 1}
_SIZE = re.compile(r"(?P<number>[0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?P<unit>[A-Za-z]{0,20})")


def parse_size(size: object) -> int:
    """Return the bytes of a whole number, or of a text with a unit. `MB` is 10**6 bytes."""
    match = _SIZE.fullmatch(str(size).strip()) if isinstance(size, int | str) else None
    if match is None:
        raise InvalidRequest(f'{size!r:.60} is not a size; write one as 4096 or "1.5 MiB"')
    number, unit = match["number"], match["unit"]
    unit_bytes = _BY_FOLDED_UNIT.get(unit.casefold())
    if unit_bytes is None:
        raise InvalidRequest(
            f"{size!r} has no known unit; the nearest is '{number} {_nearest_unit(unit)}'"
        )
    if unit_bytes == 1 and not number.isdecimal():
        raise InvalidRequest(f"{size!r} is not a whole number of bytes; is its unit missing?")
    size_bytes = int(Decimal(number) * unit_bytes)
    if size_bytes > MAX_NUMBER:
        raise InvalidRequest(f"{size!r} is past the largest size, {format_size(MAX_NUMBER)}")
    return size_bytes


def _nearest_unit(unit: str) -> str:
    """Suggest a unit. Its first letter says most: `M` and `megs` both suggest `MiB`."""
    binary = f"{unit[0].upper()}iB"
    return binary if binary in _UNIT_BYTES else nearest(unit, _UNIT_BYTES, most=1)[0]
