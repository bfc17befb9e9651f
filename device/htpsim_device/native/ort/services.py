"""What the handlers of the provider's calls need of the device."""

from typing import NamedTuple

from htpsim_device.native.ort.planning import OutlinePlanner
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
