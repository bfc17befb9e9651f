"""Virtual time. No call sleeps, and every duration is an estimate."""

from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.settings import Settings


class Clock:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.now_us = 0.0

    def advance(self, time_us: float) -> None:
        self.now_us += time_us

    def advance_to(self, moment_us: float) -> None:
        self.now_us = max(self.now_us, moment_us)

    def round_trip_us(self, copied_bytes: int = 0) -> float:
        """A call to the DSP and back, with the staging of its arguments."""
        return self._settings.call_overhead_us + self.copy_us(copied_bytes)

    def copy_us(self, size_bytes: int) -> float:
        return size_bytes / self._settings.copy_bytes_per_us

    def dma_us(self, size_bytes: int) -> float:
        return size_bytes / self._settings.dma_bytes_per_us

    def map_us(self, size_bytes: int) -> float:
        """Mapping a buffer into a session, the call to the DSP included."""
        return self._settings.map_overhead_us + size_bytes / self._settings.map_bytes_per_us

    def cache_us(self, size_bytes: int) -> float:
        return size_bytes / self._settings.cache_bytes_per_us

    def hvx_us(self, operations: float) -> float:
        """An operation is one simple step on one byte, so adding two float16 takes two."""
        return operations / self._settings.hvx_operations_per_us

    def hmx_us(self, macs: float, dtype: str) -> float:
        """HMX does all floating point in float16, and wider integers a byte at a time (assumed)."""
        if dtype.startswith("float"):
            return macs / self._settings.hmx_fp16_macs_per_us
        return macs * ELEMENT_BYTES[dtype] / self._settings.hmx_int8_macs_per_us
