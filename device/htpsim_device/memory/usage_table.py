"""The table in an out-of-memory finding that shows which objects hold the memory."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.format import format_size

_MOST_SHOWN = 10


class Holder(NamedTuple):
    """One row of the table: an object, and the bytes that it holds."""

    size_bytes: int
    what: str
    id: str
    name: str | None
    site: str

    def data(self) -> dict[str, Any]:
        return self._asdict()


def holder_of(obj: DeviceObject, size_bytes: int, what: str | None = None) -> Holder:
    """Make the row for an object. `what` describes it, if its id and name are not enough."""
    return Holder(size_bytes, what or str(obj), obj.id, obj.name, obj.created.place)


def largest(holders: Iterable[Holder]) -> list[Holder]:
    """Return the few largest holders, largest first."""
    return sorted(holders, key=lambda holder: -holder.size_bytes)[:_MOST_SHOWN]


def table(rows: Iterable[tuple[int, str]]) -> str:
    """Format sizes and their descriptions as indented lines, with the sizes aligned.

    Each line starts with a newline, so that the table can be appended to a sentence.
    """
    return "".join(f"\n  {format_size(size_bytes):>12}  {what}" for size_bytes, what in rows)


def rows(holders: Iterable[Holder]) -> list[tuple[int, str]]:
    """Turn holders into rows for `table`, each saying where its object was made."""
    return [(holder.size_bytes, f"{holder.what}, made at {holder.site}") for holder in holders]
