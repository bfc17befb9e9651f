"""A session's 32-bit address space, and what is charged to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.settings import Settings
from htpsim_device.fastrpc.calls import AddressSpaceUse
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import PAGE_BYTES, RangeAllocator, Span, round_up

Purpose = Literal["buffer", "weights", "spill-fill", "staging", "constants", "rings", "unmapped"]


class Claim(NamedTuple):
    """A request for a range of addresses. Claims with the same key share one range."""

    key: Hashable
    size_bytes: int
    purpose: Purpose
    holder: DeviceObject
    estimated: bool = False  # Its size is htpsim's estimate, and no fact.

    @classmethod
    def for_buffer(cls, buffer: Buffer) -> "Claim":
        """Make a buffer's claim. The driver maps a whole dma-buf, once, however it is used."""
        return cls(buffer.memory, buffer.size_bytes, "buffer", buffer)

    @property
    def charged_bytes(self) -> int:
        """Its size, rounded up to whole pages."""
        return round_up(self.size_bytes, PAGE_BYTES)


@dataclass(slots=True)
class Charge:
    """The range that a claim was given, and the holders that share it."""

    claim: Claim  # The first, whose holder may have let go since.
    span: Span
    uncount: Callable[[], None]  # Takes it out of the device's figures.
    uses: dict[DeviceObject, int]  # How many times each present holder has claimed it.
    lingering: int = 0  # How many of those uses are ended mappings, kept by `delayed_unmap`.

    @property
    def holders(self) -> list[DeviceObject]:
        """The objects that hold it now. Freed ones are listed only if no live one does."""
        return [each for each in self.uses if each.freed is None] or list(self.uses)

    @property
    def as_held(self) -> Claim:
        """Its claim by its first holder now, as `unmapped` if only ended mappings still hold it."""
        idle = sum(self.uses.values()) == self.lingering
        purpose = "unmapped" if idle else self.claim.purpose
        return self.claim._replace(purpose=purpose, holder=self.holders[0])


Meter = Callable[[Claim], Callable[[], None]]  # Counts a claim, and returns what uncounts it.


class NoRoom(Exception):
    """The address space has no room for one of the claims."""


class AddressSpace:
    """Hands out a session's addresses, lowest first."""

    def __init__(self, settings: Settings, meter: Meter = lambda _: lambda: None) -> None:
        usable_bytes = settings.address_space_bytes // PAGE_BYTES * PAGE_BYTES
        # Where the usable part lies is not known. At the top, no small number is a valid address.
        self.ranges = RangeAllocator(Span(2**32 - usable_bytes, usable_bytes))
        self.max_mapping_bytes = settings.max_mapping_bytes
        self.charges: dict[Hashable, Charge] = {}
        self.peak_bytes = 0
        self._meter = meter

    def hold(self, claims: Sequence[Claim]) -> Callable[[], None]:
        """Take addresses for all the claims, or raise `NoRoom` and take none.

        The function that this returns gives them back. Calling it again does nothing.
        """
        held = self._take(claims)
        self.peak_bytes = max(self.peak_bytes, self.ranges.used_size)
        return lambda: self._drop(held)

    def has_room(self, claims: Sequence[Claim]) -> bool:
        try:
            self._drop(self._take(claims))
        except NoRoom:
            return False
        return True

    def address_of(self, key: Hashable) -> int:
        """Return the address that the claim with this key holds. The claim must be held."""
        return self.charges[key].span.start

    def use(self) -> AddressSpaceUse:
        """Report how full it is."""
        return AddressSpaceUse(
            capacity_bytes=self.ranges.capacity,
            used_bytes=self.ranges.used_size,
            free_bytes=self.ranges.free_size,
            largest_gap_bytes=self.ranges.largest_gap,
            peak_bytes=self.peak_bytes,
        )

    def _take(self, claims: Sequence[Claim]) -> list[Claim]:
        """Place each claim, or share the range of its key. On `NoRoom`, nothing stays taken."""
        held: list[Claim] = []
        for claim in claims:
            if claim.size_bytes == 0:
                continue
            if charge := self.charges.get(claim.key):
                charge.uses[claim.holder] = charge.uses.get(claim.holder, 0) + 1
            elif claim.charged_bytes <= self.max_mapping_bytes and (
                span := self.ranges.take_lowest(claim.charged_bytes)
            ):
                self.charges[claim.key] = Charge(claim, span, self._meter(claim), {claim.holder: 1})
            else:
                self._drop(held)
                raise NoRoom
            held.append(claim)
        return held

    def _drop(self, held: list[Claim]) -> None:
        """Give up one use of each claim's range, free the unused ones, and empty `held`."""
        while held:
            claim = held.pop()
            charge, holder = self.charges[claim.key], claim.holder
            charge.uses[holder] -= 1
            if charge.uses[holder] == 0:
                del charge.uses[holder]
            if not charge.uses:
                del self.charges[claim.key]
                self.ranges.give_back(charge.span)
                charge.uncount()
