"""Builds the handlers of dspqueue's calls."""

from htpsim_device.kernels.kernel import DspServices
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.dsp.queues.buffers import PacketBuffers
from htpsim_device.native.dsp.queues.ends import QueueEnds
from htpsim_device.native.dsp.queues.lifetimes import QueueLifetimes
from htpsim_device.native.dsp.queues.packets import Packets
from htpsim_device.native.process.table import ProcessTable


def queue_subsystems(
    services: DspServices, processes: ProcessTable, domains: Domains, ends: QueueEnds
) -> list[object]:
    """Return the objects whose methods handle the calls of both ends of a queue."""
    core = services.core
    return [
        QueueLifetimes(core, processes, domains, services.sessions, ends),
        Packets(core, ends, PacketBuffers(core, services.mappings)),
    ]
