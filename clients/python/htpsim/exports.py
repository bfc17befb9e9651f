"""The names that `import htpsim` gives."""

from htpsim.connection import connect
from htpsim.device import Device, Fault
from htpsim.fastrpc import Mapping, Session
from htpsim.kernels import CallResult, InvokeResult, Kernel
from htpsim.memory import Buffer, Tensor
from htpsim.qnn import Context, Graph, Registration, RunResult
from htpsim.testing.checked import CheckedDevice
from htpsim.testing.sweeps import SweepPoint, SweepReport, sweep
from htpsim.vtcm import Copy, Reservation
from htpsim_device.core.api.errors import (
    DeviceError,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    RuleBroken,
)
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.kernels.definition import KernelDefinition, kernel
from htpsim_device.kernels.dsp import Dsp, DspCopy
from htpsim_device.kernels.tensor import DspTensor, Tile
from htpsim_server.protocol.messages import AccessDenied

__all__ = [
    "AccessDenied",
    "Buffer",
    "CallResult",
    "CheckedDevice",
    "Context",
    "Copy",
    "Device",
    "DeviceError",
    "Dsp",
    "DspCopy",
    "DspTensor",
    "Fault",
    "Finding",
    "Graph",
    "InvalidRequest",
    "InvokeResult",
    "Kernel",
    "KernelDefinition",
    "LimitExceeded",
    "Mapping",
    "NotFound",
    "Registration",
    "Reservation",
    "RuleBroken",
    "RunResult",
    "Session",
    "SweepPoint",
    "SweepReport",
    "Tensor",
    "Tile",
    "connect",
    "kernel",
    "sweep",
]
