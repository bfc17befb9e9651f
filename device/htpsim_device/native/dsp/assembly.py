"""Builds the handlers of the calls that DSP code makes."""

from htpsim_device.kernels.kernel import DspServices
from htpsim_device.native.dsp.access import AccessHandlers
from htpsim_device.native.dsp.crashes import CrashHandlers
from htpsim_device.native.dsp.process import DspProcesses


def dsp_subsystems(services: DspServices, processes: DspProcesses) -> list[object]:
    """Return the objects whose methods handle the calls of DSP processes."""
    core = services.core
    return [
        AccessHandlers(core, processes),
        CrashHandlers(core, services.sessions, processes),
    ]
