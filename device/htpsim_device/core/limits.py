"""What keeps one device from taking the whole machine. Hardware has no such limits."""

from dataclasses import dataclass

from htpsim_device.core.errors import LimitExceeded
from htpsim_device.core.fields import MAX_RANK
from htpsim_device.core.wording import GIB


@dataclass(frozen=True)
class Limits:
    buffer_bytes: int = 64 * GIB
    objects: int = 100_000
    nodes: int = 200_000
    rank: int = MAX_RANK
    copy_pieces: int = 2**18
    returned_elements: int = 2**22
    journal_entries: int = 100_000
    findings: int = 10_000
    freed_histories: int = 10_000

    def require(self, limit: str, amount: int, subject: str) -> None:
        """Refuse an `amount` past the field named `limit`."""
        if amount > (most := getattr(self, limit)):
            raise LimitExceeded(f"{subject} would be {amount}, past the limit of {most} ({limit})")
