"""A simulated Snapdragon Hexagon NPU for tests: the device's answer, and the explanation."""

from htpsim.connection import connect
from htpsim.device import Device, Fault
from htpsim.fastrpc import Mapping, Session
from htpsim.memory import Buffer, Tensor
from htpsim.qnn import Context, Graph, Registration, RunResult
from htpsim_device.core.errors import (
    DeviceError,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    RuleBroken,
)
from htpsim_device.core.findings import Finding
from htpsim_server.messages import AccessDenied

__all__ = [
    "AccessDenied",
    "Buffer",
    "Context",
    "Device",
    "DeviceError",
    "Fault",
    "Finding",
    "Graph",
    "InvalidRequest",
    "LimitExceeded",
    "Mapping",
    "NotFound",
    "Registration",
    "RuleBroken",
    "RunResult",
    "Session",
    "Tensor",
    "connect",
]
