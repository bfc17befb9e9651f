"""Words the findings about scalar code that x86 and Hexagon treat differently."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import plural
from htpsim_device.native.calls import Unsigned
from htpsim_device.native.dsp.calls import AccessReport, DspCall, DspResult
from htpsim_device.native.dsp.process import DspProcesses


class MisalignedScalar(AccessReport):
    """A scalar access is given an address that is no multiple of its size."""

    call_name = "dsp_misaligned_scalar"

    low_bits: Unsigned


class DivisionByZero(DspCall):
    """An integer division or remainder has a divisor of zero."""

    call_name, counts_as, is_report = "dsp_division_by_zero", "division", True


class ScalarHandlers:
    """Turns each report into a violation."""

    def __init__(self, core: Core, processes: DspProcesses) -> None:
        self._core = core
        self._processes = processes

    @handles(MisalignedScalar)
    def misaligned_scalar(self, call: MisalignedScalar) -> DspResult:
        region = self._processes.caller(call).regions.find(call.place.region)
        where = (
            f"at offset {call.place.offset} of {region}" if region else "in the DSP's own memory"
        )
        self._core.raise_or_record(
            Violation(
                catalogue.MISALIGNED_SCALAR,
                f"a {call.kind} of {call.size} bytes {where} is {plural(call.low_bits, 'byte')} "
                f"past a multiple of {call.size}. On Hexagon, that is an exception.",
                *(region.subjects if region else ()),
                access=call.kind,
                size=call.size,
                low_bits=call.low_bits,
            )
        )
        return DspResult()

    @handles(DivisionByZero)
    def division_by_zero(self, call: DivisionByZero) -> DspResult:
        self._processes.caller(call)
        self._core.raise_or_record(
            Violation(
                catalogue.DIVISION_BY_ZERO,
                "the DSP code divides an integer by zero. htpsim divides by 1 instead, and a "
                "device's result will differ.",
            )
        )
        return DspResult()
