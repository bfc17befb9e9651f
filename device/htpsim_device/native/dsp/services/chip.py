"""Tells DSP code what the profile says of the chip."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.settings import arch_number
from htpsim_device.native.dsp.services.calls import ChipResult, DescribeChip

# Assumed. Chips with 4 to 6 HVX contexts have 6 to 8 hardware threads (arXiv 2509.23324).
_THREADS_WITHOUT_HVX = 2


class ChipHandlers:
    """Answers the one question that each DSP process asks about the chip."""

    def __init__(self, core: Core) -> None:
        self._core = core

    @handles(DescribeChip)
    def describe(self, _: DescribeChip) -> ChipResult:
        settings = self._core.settings
        return ChipResult(
            architecture=arch_number(settings.arch),
            hvx_contexts=settings.hvx_units,
            hardware_threads=settings.hvx_units + _THREADS_WITHOUT_HVX,
            vtcm_bytes=settings.vtcm_bytes,
        )
