"""Virtual time. No call sleeps, and every duration is an estimate."""

from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.settings import Settings


class Clock:
    """Keeps a device's virtual time, and estimates how long its operations take."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.now_us = 0.0

    def advance(self, time_us: float) -> None:
        self.now_us += time_us

    def advance_to(self, moment_us: float) -> None:
        """Move the time on to `moment_us`, unless it is later already."""
        self.now_us = max(self.now_us, moment_us)

    def round_trip_us(self, copied_bytes: int = 0) -> float:
        """Estimate a call to the DSP and back, which copies `copied_bytes` of arguments."""
        return self._settings.call_overhead_us + self.copy_us(copied_bytes)

    def copy_us(self, size_bytes: int) -> float:
        """Estimate a copy by the CPU."""
        return size_bytes / self._settings.copy_bytes_per_us

    def dma_us(self, size_bytes: int) -> float:
        return size_bytes / self._settings.dma_bytes_per_us

    def map_us(self, size_bytes: int) -> float:
        """Estimate the mapping of a buffer into a session, including its call to the DSP."""
        return self._settings.map_overhead_us + size_bytes / self._settings.map_bytes_per_us

    def cache_us(self, size_bytes: int) -> float:
        """Estimate the cleaning or invalidating of the CPU's cache."""
        return size_bytes / self._settings.cache_bytes_per_us

    def hvx_us(self, operations: float) -> float:
        """Estimate work on the vector units.

        An operation is one simple step on one byte, so adding two float16 numbers takes two.
        """
        return operations / self._settings.hvx_operations_per_us

    def hmx_us(self, macs: float, dtype: str) -> float:
        """Estimate `macs` multiply-accumulates on the matrix unit.

        It does all floating point in float16, and wider integers a byte at a time (assumed).
        """
        if dtype.startswith("float"):
            return macs / self._settings.hmx_fp16_macs_per_us
        return macs * ELEMENT_BYTES[dtype] / self._settings.hmx_int8_macs_per_us
