"""The limits that keep one device from using up the machine. Hardware has no such limits."""

from pydantic import Field, PositiveInt

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.api.fields import MAX_RANK
from htpsim_device.core.reporting.format import GIB, MIB

DEFAULT_KERNEL_SECONDS = 600


def limit_option(field: str) -> str:
    """Return the option of `htpsim serve` that sets a limit."""
    return f"--max-{field.replace('_', '-')}"


class Limits(Request):
    """One device's limits. Each is an option of `htpsim serve`: `objects` is `--max-objects`."""

    buffer_bytes: PositiveInt = Field(64 * GIB, description="One buffer.")
    objects: PositiveInt = Field(100_000, description="Live objects on one device.")
    nodes: PositiveInt = Field(200_000, description="Nodes in one graph.")
    rank: PositiveInt = Field(MAX_RANK, le=MAX_RANK, description="Dimensions of a graph's tensor.")
    copy_pieces: PositiveInt = Field(2**18, description="Pieces in one DMA copy.")
    returned_elements: PositiveInt = Field(
        2**22, description="Elements that a run returns as JSON."
    )
    journal_entries: PositiveInt = Field(100_000, description="Calls that a device remembers.")
    journal_bytes: PositiveInt = Field(256 * MIB, description="Those calls' arguments, in all.")
    findings: PositiveInt = Field(10_000, description="Findings that a device remembers.")
    freed_histories: PositiveInt = Field(10_000, description="Freed objects whose history is kept.")

    def require(self, limit: str, amount: int, subject: str, advice: str = "") -> None:
        """Raise `LimitExceeded` about `subject` if `amount` is past the field named `limit`."""
        if amount > (most := getattr(self, limit)):
            raise LimitExceeded(
                f"{subject} would be {amount}, past the limit of {most} "
                f"(a server's {limit_option(limit)}){advice and f'; {advice}'}"
            )
