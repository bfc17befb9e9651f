"""Builds the handlers of the calls that DSP code makes."""

from htpsim_device.kernels.kernel import DspServices
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.dsp.access import AccessHandlers
from htpsim_device.native.dsp.crashes import CrashHandlers
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.queues.buffers import PacketBuffers
from htpsim_device.native.dsp.queues.ends import QueueEnds
from htpsim_device.native.dsp.queues.lifetimes import QueueLifetimes
from htpsim_device.native.dsp.queues.packets import Packets
from htpsim_device.native.dsp.services.chip import ChipHandlers
from htpsim_device.native.dsp.services.dma import DmaHandlers
from htpsim_device.native.dsp.services.mappings import MappingHandlers
from htpsim_device.native.dsp.services.vtcm import VtcmHandlers
from htpsim_device.native.process.table import ProcessTable


def dsp_subsystems(
    services: DspServices, processes: DspProcesses, programs: ProcessTable, domains: Domains
) -> list[object]:
    """Return the objects whose methods handle the calls of DSP processes, and those of queues."""
    core = services.core
    mappings = MappingHandlers(services, processes)
    queue_ends = QueueEnds(core, processes, mappings)
    return [
        AccessHandlers(core, processes),
        CrashHandlers(core, services.sessions, processes),
        ChipHandlers(core),
        VtcmHandlers(core, services.vtcm, processes),
        mappings,
        DmaHandlers(core, services.dma, processes),
        QueueLifetimes(core, programs, domains, services.sessions, queue_ends),
        Packets(core, queue_ends, PacketBuffers(core, services.mappings)),
    ]
