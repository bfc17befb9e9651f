"""Virtual time. No call sleeps, and every duration is an estimate."""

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
        return self._settings.call_overhead_us + copied_bytes / self._settings.copy_bytes_per_us

    def dma_us(self, size_bytes: int) -> float:
        return size_bytes / self._settings.dma_bytes_per_us
