"""What differs from chip to chip."""

from typing import Annotated, Literal

from pydantic import Field

from htpsim_device.core.fields import Flag, Natural, Positive
from htpsim_device.core.records import Request
from htpsim_device.core.wording import GIB, KIB, MIB

_Rate = Annotated[float, Field(strict=True, ge=1, le=1e9)]


class Settings(Request):
    """A chip. A profile gives every value with its source, and overrides change them."""

    arch: Annotated[str, Field(pattern=r"^v[0-9]{2,3}$", description="The Hexagon version.")]
    soc_model: Annotated[Natural, Field(description="QNN's number for the SoC.")]
    vtcm_bytes: Annotated[Positive, Field(ge=2 * KIB, le=256 * MIB, multiple_of=2 * KIB)]
    address_space_bytes: Annotated[Positive, Field(le=4 * GIB, description="Usable per session.")]
    max_mapping_bytes: Annotated[Positive, Field(description="The largest single mapping.")]
    host_heap_bytes: Annotated[Positive, Field(description="The host's ION heap.")]
    max_sessions: Annotated[Positive, Field(description="On the whole chip.")]
    max_sessions_per_process: Positive
    io_coherent: Flag
    delayed_unmap: Annotated[
        Flag, Field(description="An unmapped buffer keeps its addresses until it is freed.")
    ]
    driver: Literal["android", "mainline"]
    call_overhead_us: Annotated[float, Field(strict=True, ge=0, le=1e9)]
    copy_bytes_per_us: Annotated[_Rate, Field(description="Staging a tensor on the CPU.")]
    dma_bytes_per_us: Annotated[_Rate, Field(description="Between DDR and VTCM.")]
