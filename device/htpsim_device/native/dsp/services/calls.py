"""The requests that the DSP's services send to the device, and their replies."""

from typing import Annotated, Literal

from pydantic import Field

from htpsim_device.core.api.fields import Flag, Natural, Positive
from htpsim_device.native.calls import Int, Unsigned
from htpsim_device.native.dsp.calls import CodeSite, DspCall, DspResult, Place

Priority = Annotated[int, Field(strict=True, ge=1, le=255)]


class ChipResult(DspResult):
    """What DSP code can learn of the chip."""

    architecture: int
    hvx_contexts: int
    hardware_threads: int
    vtcm_bytes: int


class DescribeChip(DspCall):
    """Ask for the chip's sizes and counts."""

    call_name, inspects = "dsp_describe_chip", True


class QueryVtcm(DspCall):
    """Ask for the size of the largest free block of VTCM."""

    call_name, inspects = "dsp_query_vtcm", True


class GrantResult(DspResult):
    """The VTCM that an attempt has won, or else the news that it must wait."""

    context: int = 0
    region: int = 0
    size: int = 0
    junk_seed: int = 0
    must_wait: int = 0
    holders_asked: int = Field(0, description="How many release callbacks it has set off.")


class VtcmAttempt(DspCall):
    """The base of the requests for VTCM, which a thread repeats while it waits."""

    priority: Priority
    timeout_us: Unsigned
    thread: Unsigned
    is_last: Annotated[Flag, Field(description="Its time is up, so it is granted or refused.")]


class AcquireVtcm(VtcmAttempt):
    """Make a context with VTCM, as `HAP_compute_res_acquire` and `HAP_request_VTCM` do."""

    call_name, counts_as = "dsp_acquire_vtcm", "reserve_vtcm"

    size: Positive
    min_size: Positive
    cached: Flag
    has_callback: Flag


class AcquireCached(VtcmAttempt):
    """Take the VTCM of a cached context, for one burst of work."""

    call_name, counts_as = "dsp_acquire_cached", "acquire_vtcm"

    context: Unsigned


class ReleaseCached(DspCall):
    """Give back the VTCM of a context, which keeps its address."""

    call_name, counts_as = "dsp_release_cached", "HAP_compute_res_release_cached"

    context: Unsigned


class ReleaseVtcm(DspCall):
    """End a context."""

    call_name, counts_as = "dsp_release_vtcm", "release_vtcm"

    context: Unsigned


class ReleaseVtcmAt(DspCall):
    """`HAP_release_VTCM` is given an address at which no live grant starts."""

    call_name, counts_as = "dsp_release_vtcm_at", "release_vtcm"

    place: Place


class SetVtcmPriority(DspCall):
    """Change the priority at which a context is held."""

    call_name, counts_as = "dsp_set_vtcm_priority", "HAP_compute_res_update_priority"

    context: Unsigned
    priority: Priority


class HapMmap(DspCall):
    """Map part of an fd's buffer on the DSP. The reply's value is its region."""

    call_name, counts_as = "dsp_mmap", "HAP_mmap"

    fd: Int
    offset: Int
    size: Annotated[int, Field(description="It is negative if it overflowed `HAP_mmap`'s `int`.")]
    writable: Flag


class HapMunmap(DspCall):
    """Undo a `HapMmap`."""

    call_name, counts_as = "dsp_munmap", "HAP_munmap"

    place: Place


class HapMmapGet(DspCall):
    """Take a reference to an fd's mapping. The reply's value is its region."""

    call_name, counts_as = "dsp_mmap_get", "HAP_mmap_get"

    fd: Int


class HapMmapPut(DspCall):
    """Drop a reference that `HapMmapGet` took."""

    call_name, counts_as = "dsp_mmap_put", "HAP_mmap_put"

    fd: Int


class MeasureFd(DspCall):
    """Ask for the size of an fd's buffer."""

    call_name, counts_as = "dsp_measure_fd", "adsp_mmap_fd_getinfo"

    fd: Int


class CountDma(DspCall):
    """Report the DMA copies that have landed since the last report."""

    call_name, counts_as = "dsp_count_dma", "copy"

    copies: Positive
    size: Natural


class DmaInFlight(DspCall):
    """DSP code does something that must come after the wait for a copy."""

    call_name, is_report = "dsp_dma_in_flight", True

    action: Literal["read", "write", "release", "unmap", "return", "thread exit"]
    place: Place
    size: Unsigned
    source: Place
    target: Place
    started_site: CodeSite = None

    @property
    def counts_as(self) -> str:  # type: ignore[override]
        return self.action


class StaleCache(DspCall):
    """A read would get old bytes, because DMA has bypassed the DSP's cache, or is about to."""

    call_name, is_report = "dsp_stale_cache", True

    reader: Literal["dma", "dsp"]
    place: Place
    size: Unsigned
    written_site: CodeSite = None

    @property
    def counts_as(self) -> str:  # type: ignore[override]
        return "copy" if self.reader == "dma" else "read"


class UninitializedRead(DspCall):
    """A read gets the junk that fresh VTCM holds."""

    call_name, counts_as, is_report = "dsp_uninitialized_read", "read", True

    place: Place
    size: Unsigned
