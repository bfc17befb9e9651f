"""The settings in which one simulated chip differs from another."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.fields import Flag, Name, Natural, Positive
from htpsim_device.core.reporting.format import GIB, KIB, MIB

ARCH_PATTERN = r"^v[0-9]{2,3}$"
_Rate = Annotated[float, Field(strict=True, ge=1, le=1e9)]
_Duration = Annotated[float, Field(strict=True, ge=0, le=1e9)]
_Operators = Annotated[tuple[Name, ...], Field(max_length=1024)]
# The check is the same as the schema's pattern, which would take 20 ms to compile at each start.
_Identifier = Annotated[
    str,
    Field(pattern=r"^\w+$", max_length=64),
    WithJsonSchema({"type": "string", "pattern": r"^\w{1,64}$"}),
]
_Identifiers = Annotated[tuple[_Identifier, ...], Field(max_length=64)]
Feature = Literal["fp16", "16a16w", "dynamic-shapes"]


class Settings(Request):
    """A chip. A profile gives every value with its source, and overrides change them."""

    arch: Annotated[str, Field(pattern=ARCH_PATTERN, description="The Hexagon version.")]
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
    old_mainline: Annotated[
        Flag,
        Field(
            description="The mainline driver is from before Linux commit d259063578ed: it finds "
            "a mapping by its fd alone, and maps a length past a buffer's end."
        ),
    ] = False
    hvx_units: Annotated[Natural, Field(le=255, description="128-byte HVX contexts.")]
    signed_sessions: Annotated[
        Flag, Field(description="A native program may open a signed session.")
    ]
    missing_symbols: Annotated[
        _Identifiers, Field(description="Functions that its libcdsprpc.so lacks.")
    ]
    missing_requests: Annotated[
        _Identifiers, Field(description="Control requests that it lacks, such as FASTRPC_GET_URI.")
    ]
    features: Annotated[
        tuple[Feature, ...],
        Field(description="`16a16w` is 16-bit activations multiplied by 16-bit weights."),
    ]
    operators: Annotated[_Operators, Field(description="The ONNX operators that HTP runs.")]
    dynamic_operators: Annotated[
        _Operators, Field(description="The operators whose shapes may vary, in 16-bit fixed point.")
    ]
    call_overhead_us: Annotated[_Duration, Field(description="An empty call to the DSP and back.")]
    map_overhead_us: Annotated[_Duration, Field(description="Mapping a buffer, however small.")]
    map_bytes_per_us: Annotated[_Rate, Field(description="Filling in a mapping's page tables.")]
    cache_bytes_per_us: Annotated[_Rate, Field(description="Cleaning or invalidating a cache.")]
    copy_bytes_per_us: Annotated[_Rate, Field(description="Staging a tensor on the CPU.")]
    dma_bytes_per_us: Annotated[_Rate, Field(description="Between DDR and VTCM.")]
    layout_bytes_per_us: Annotated[
        _Rate, Field(description="Turning a graph's inputs into HTP's tiles, and its outputs back.")
    ]
    hvx_operations_per_us: Annotated[_Rate, Field(description="Simple steps on one-byte lanes.")]
    hmx_int8_macs_per_us: _Rate
    hmx_fp16_macs_per_us: _Rate


def arch_number(arch: str) -> int:
    """Return the number of a Hexagon architecture, such as 73 for `v73`."""
    return int(arch.removeprefix("v"))
