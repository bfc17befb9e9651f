"""Builds the handlers of the provider's calls, on top of the subsystems that do the work."""

from htpsim_device.core.core import Core
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from htpsim_device.native.ort.loading import PartitionLoader
from htpsim_device.native.ort.running import PartitionRunner
from htpsim_device.native.ort.services import QnnServices
from htpsim_device.native.ort.sessions import OrtSessions
from htpsim_device.native.ort.shared_tensors import SharedTensors
from htpsim_device.native.process.table import ProcessTable


def provider_subsystems(
    core: Core, processes: ProcessTable, rpcmem: Rpcmem, qnn: QnnServices
) -> list[object]:
    """Return the objects whose methods handle the provider's calls."""
    sessions = OrtSessions(core, processes, qnn.planner)
    shared = SharedTensors(core, processes, rpcmem, qnn.registrations)
    return [
        sessions,
        shared,
        PartitionLoader(core, sessions, qnn.planner, qnn.contexts, qnn.loader),
        PartitionRunner(core, sessions, qnn.planner, shared, qnn.executor),
    ]
