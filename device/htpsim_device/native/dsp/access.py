"""Words the findings about the loads, stores and divisions that a DSP process has caught."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, plural
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.region import Region
from htpsim_device.native.dsp.calls import (
    AccessReport,
    DivisionByZero,
    DspResult,
    MisalignedScalar,
    MisalignedVector,
    NoRoomForArgument,
    OutsideRegion,
    OutsideVtcm,
    UnsyncedLoad,
)
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.regions import OWN_MEMORY, UNSYNCED_GAP_BYTES, DspRegion, Ending


class AccessHandlers:
    """Turns each report into a violation, and lets the rule and the mode decide on it."""

    def __init__(self, core: Core, processes: DspProcesses) -> None:
        self._core = core
        self._processes = processes

    @handles(OutsideRegion)
    def outside_region(self, call: OutsideRegion) -> DspResult:
        region = self._region(call)
        if region is None:
            violation = Violation(
                catalogue.OUT_OF_BOUNDS, f"{_access(call)} runs off {OWN_MEMORY}."
            )
        elif region.ending:
            violation = _after_end(call, region, region.ending)
        else:
            violation = _out_of_bounds(call, region)
        return self._report(violation)

    @handles(OutsideVtcm)
    def outside_vtcm(self, call: OutsideVtcm) -> DspResult:
        region = self._region(call)
        return self._report(
            Violation(
                catalogue.OUT_OF_BOUNDS,
                f"{_access(call)} is {_where(call, region)}, but it works only on VTCM.",
                *(region.subjects if region else ()),
                hint="Reserve VTCM, and copy the data there first.",
                access=call.kind,
                size=call.size,
            )
        )

    @handles(UnsyncedLoad)
    def unsynced_load(self, call: UnsyncedLoad) -> DspResult:
        """Ask the CPU's cache, since the host may have synced those bytes meanwhile."""
        region = self._region(call)
        if region and not region.ending:
            buffer = next(each for each in region.subjects if isinstance(each, Buffer))
            within = max(0, call.place.offset)
            size = min(call.size + UNSYNCED_GAP_BYTES, region.span.size - within)
            offset = region.span.start + within - buffer.layout.starts[0]
            Region(buffer, offset, size).check(self._core, Agent.DSP, Use.READ)
        return DspResult()

    @handles(MisalignedVector)
    def misaligned_vector(self, call: MisalignedVector) -> DspResult:
        region = self._region(call)
        return self._report(
            Violation(
                catalogue.MISALIGNED_VECTOR,
                f"an aligned {call.kind} {_where(call, region)} is {plural(call.low_bits, 'byte')} "
                f"past a 128-byte boundary, so it starts {plural(call.low_bits, 'byte')} earlier.",
                *(region.subjects if region else ()),
                access=call.kind,
                low_bits=call.low_bits,
            )
        )

    @handles(MisalignedScalar)
    def misaligned_scalar(self, call: MisalignedScalar) -> DspResult:
        region = self._region(call)
        return self._report(
            Violation(
                catalogue.MISALIGNED_SCALAR,
                f"a {call.kind} of {call.size} bytes {_where(call, region)} is "
                f"{plural(call.low_bits, 'byte')} past a multiple of {call.size}. On Hexagon, that "
                "is an exception.",
                *(region.subjects if region else ()),
                access=call.kind,
                size=call.size,
                low_bits=call.low_bits,
            )
        )

    @handles(DivisionByZero)
    def division_by_zero(self, call: DivisionByZero) -> DspResult:
        self._processes.caller(call)
        return self._report(
            Violation(
                catalogue.DIVISION_BY_ZERO,
                "the DSP code divides an integer by zero. htpsim divides by 1 instead, and a "
                "device's result will differ.",
            )
        )

    @handles(NoRoomForArgument)
    def no_room_for_argument(self, call: NoRoomForArgument) -> DspResult:
        process = self._processes.caller(call)
        region = process.regions.find(call.place.region)
        raise Violation(
            catalogue.ADDRESS_SPACE_EXHAUSTED,
            f"the process of {process} has no addresses left for {region}. Besides the session's "
            "mappings, it holds the code's heap and stacks, and htpsim's guards.",
            *(region.subjects if region else ()),
            case="argument",
        )

    def _region(self, call: AccessReport) -> DspRegion | None:
        return self._processes.caller(call).regions.find(call.place.region)

    def _report(self, violation: Violation) -> DspResult:
        self._core.raise_or_record(violation)
        return DspResult()


def _access(call: AccessReport) -> str:
    article = "an" if call.kind.startswith("HMX") else "a"
    return f"{article} {call.kind} of {format_bytes(call.size)}"


def _where(call: AccessReport, region: DspRegion | None) -> str:
    return f"at offset {call.place.offset} of {region}" if region else f"in {OWN_MEMORY}"


def _out_of_bounds(call: AccessReport, region: DspRegion) -> Violation:
    offset, size_bytes = call.place.offset, region.span.size
    excess = max(0, offset + call.size - size_bytes)
    miss = "starts before" if offset < 0 else f"ends {plural(excess, 'byte')} past the end of"
    return Violation(
        catalogue.OUT_OF_BOUNDS,
        f"{_access(call)} at offset {offset} {miss} {region}, which holds "
        f"{format_bytes(size_bytes)}.",
        *region.subjects,
        hint="Write the last, partial vector with a masked store, or pad the data to whole vectors."
        if call.kind == "vector store" and 0 <= offset < size_bytes
        else None,
        events=[] if region.kind == "argument" else [region.made],
        access=call.kind,
        offset=offset,
        size=call.size,
        buffer_size=size_bytes,
        excess_bytes=excess,
    )


def _after_end(call: AccessReport, region: DspRegion, ending: Ending) -> Violation:
    return Violation(
        ending.rule,
        f"{_access(call)} is {_where(call, region)}, which {ending.how} at {ending.event.place}.",
        *region.subjects,
        hint=ending.hint,
        events=[region.made, ending.event],
        access=call.kind,
        offset=call.place.offset,
        size=call.size,
    )
