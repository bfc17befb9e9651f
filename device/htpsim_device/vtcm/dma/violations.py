"""The finding for an action that comes before the wait for a DMA copy."""

from typing import Any, NamedTuple

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation


class StartedCopy(NamedTuple):
    """What a finding says of a copy in flight."""

    label: str
    event: Event
    source: str
    target: str


def before_wait(
    copy: StartedCopy, action: str, timing: str, *subjects: DeviceObject, **data: Any
) -> Violation:
    """Build `dma-in-flight`, for a copy of the device's engine or of a DSP process's."""
    return Violation(
        catalogue.DMA_IN_FLIGHT,
        f"{action}, but nobody has waited for {copy.label}, which was started at "
        f"{copy.event.place} from {copy.source} to {copy.target}. {timing}",
        *subjects,
        started_at=copy.event.site,
        **data,
    )
