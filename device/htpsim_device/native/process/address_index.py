"""An index of address ranges, which may overlap."""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar


class Ranged(Protocol):
    address: int
    size_bytes: int


RangedT = TypeVar("RangedT", bound=Ranged)


class AddressIndex(Generic[RangedT]):
    """Finds the ranges that hold an address.

    A range of up to 2**n bytes is filed under the 2**n-byte block in which it starts. So a
    search looks in two blocks for each size that is in use, however many ranges there are.
    """

    def __init__(self) -> None:
        self._by_scale: dict[int, dict[int, list[RangedT]]] = {}
        self._ages: dict[RangedT, int] = {}
        self._added = 0

    def __iter__(self) -> Iterator[RangedT]:
        return iter(self._ages)

    def add(self, item: RangedT) -> None:
        scale = item.size_bytes.bit_length()
        self._by_scale.setdefault(scale, {}).setdefault(item.address >> scale, []).append(item)
        self._ages[item] = self._added
        self._added += 1

    def remove(self, item: RangedT) -> None:
        scale = item.size_bytes.bit_length()
        blocks, block = self._by_scale[scale], item.address >> scale
        blocks[block].remove(item)
        if not blocks[block]:
            del blocks[block]
        del self._ages[item]

    def holding(self, address: int) -> list[RangedT]:
        """List the ranges that hold `address`, oldest first."""
        found = [
            item
            for scale, blocks in self._by_scale.items()
            for block in (address >> scale, (address >> scale) - 1)
            for item in blocks.get(block, ())
            if item.address <= address < item.address + item.size_bytes
        ]
        return sorted(found, key=self._ages.__getitem__)

    def starting_at(self, address: int) -> list[RangedT]:
        """List the ranges that start at `address`, oldest first."""
        return [item for item in self.holding(address) if item.address == address]
