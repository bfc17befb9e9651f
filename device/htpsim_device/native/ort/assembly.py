"""Builds the handlers of the provider's calls, on top of the subsystems that do the work."""

from typing import NamedTuple

from htpsim_device.core.core import Core
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from htpsim_device.native.ort.loading import PartitionLoader
from htpsim_device.native.ort.planning import OutlinePlanner
from htpsim_device.native.ort.running import PartitionRunner
from htpsim_device.native.ort.sessions import OrtSessions
from htpsim_device.native.ort.shared_tensors import SharedTensors
from htpsim_device.native.process.table import ProcessTable
from htpsim_device.qnn.contexts import Contexts
from htpsim_device.qnn.execution.executor import Executor
from htpsim_device.qnn.graphs.loader import Loader
from htpsim_device.qnn.registrations import Registrations


class QnnServices(NamedTuple):
    """The subsystems that the provider's calls use. All but the planner also answer the SDK's."""

    planner: OutlinePlanner
    contexts: Contexts
    registrations: Registrations
    loader: Loader
    executor: Executor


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
