"""Builds the handlers of the calls that DSP code makes."""

from htpsim_device.kernels.kernel import DspServices
from htpsim_device.native.dsp.access import AccessHandlers
from htpsim_device.native.dsp.crashes import CrashHandlers
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.services.chip import ChipHandlers
from htpsim_device.native.dsp.services.dma import DmaHandlers
from htpsim_device.native.dsp.services.mappings import MappingHandlers
from htpsim_device.native.dsp.services.vtcm import VtcmHandlers


def dsp_subsystems(services: DspServices, processes: DspProcesses) -> list[object]:
    """Return the objects whose methods handle the calls of DSP processes."""
    core = services.core
    mappings = MappingHandlers(services, processes)
    return [
        AccessHandlers(core, processes),
        CrashHandlers(core, services.sessions, processes),
        ChipHandlers(core),
        VtcmHandlers(core, services.vtcm, processes),
        mappings,
        DmaHandlers(core, services.dma, processes),
    ]
