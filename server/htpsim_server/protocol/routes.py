"""The table of a device's routes and the call that each makes, for the server and the SDK."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from htpsim_device.control import calls as control
from htpsim_device.control.views import calls as views
from htpsim_device.core.api.calls import Call, Create, Delete, Get, ListAll
from htpsim_device.fastrpc import calls as fastrpc
from htpsim_device.kernels import calls as kernels
from htpsim_device.memory import calls as memory
from htpsim_device.qnn import calls as qnn
from htpsim_device.qnn.graphs import calls as graphs
from htpsim_device.vtcm import calls as vtcm

DEVICES_PATH = "/v1/devices"
SITE_HEADER = "X-Htpsim-Site"
PROCESS_HEADER = "X-Htpsim-Process"


@dataclass(frozen=True)
class Route:
    """The HTTP method and path of a call, under a device's URL.

    The call's other fields go in the JSON body if the route takes one, and otherwise in the query.
    """

    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    call: type[Call[Any]]

    @cached_property
    def path_fields(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)

    @cached_property
    def takes_bytes(self) -> bool:
        """Whether the request's body is raw bytes."""
        return "payload" in self.call.model_fields

    @property
    def gives_bytes(self) -> bool:
        """Whether the response's body is raw bytes."""
        return self.call is memory.Read

    @property
    def takes_json(self) -> bool:
        return self.method in ("POST", "PUT") and not self.takes_bytes

    @property
    def status(self) -> int:
        return 201 if issubclass(self.call, Create) else 200


def _collection(
    create: type[Create[Any]],
    list_all: type[ListAll[Any]],
    get: type[Get[Any]],
    delete: type[Delete],
) -> list[Route]:
    """Return the four routes that every kind of object has."""
    path = f"/{get.of.plural}"
    return [
        Route("POST", path, create),
        Route("GET", path, list_all),
        Route("GET", path + "/{id}", get),
        Route("DELETE", path + "/{id}", delete),
    ]


ROUTES = [
    *_collection(memory.Alloc, memory.ListBuffers, memory.GetBuffer, memory.Free),
    Route("PUT", "/buffers/{id}/data", memory.Write),
    Route("GET", "/buffers/{id}/data", memory.Read),
    Route("POST", "/buffers/{id}/share", memory.Share),
    Route("POST", "/buffers/{id}/sync", memory.Sync),
    Route("PUT", "/buffers/{id}/fastrpc", fastrpc.RegisterFastrpc),
    Route("DELETE", "/buffers/{id}/fastrpc", fastrpc.DeregisterFastrpc),
    *_collection(qnn.OpenContext, qnn.ListContexts, qnn.GetContext, qnn.CloseContext),
    *_collection(qnn.Register, qnn.ListRegistrations, qnn.GetRegistration, qnn.Deregister),
    *_collection(graphs.UploadModel, graphs.ListModels, graphs.GetModel, graphs.DeleteModel),
    *_collection(graphs.Load, graphs.ListGraphs, graphs.GetGraph, graphs.Unload),
    Route("POST", "/graphs/{id}/execute", graphs.Execute),
    *_collection(
        fastrpc.OpenSession, fastrpc.ListSessions, fastrpc.GetSession, fastrpc.CloseSession
    ),
    *_collection(fastrpc.Map, fastrpc.ListMappings, fastrpc.GetMapping, fastrpc.Unmap),
    *_collection(kernels.OpenKernel, kernels.ListKernels, kernels.GetKernel, kernels.CloseKernel),
    Route("POST", "/kernels/{id}/invoke", kernels.Invoke),
    Route("POST", "/kernels/{id}/call", kernels.CallMethod),
    *_collection(vtcm.Reserve, vtcm.ListReservations, vtcm.GetReservation, vtcm.Release),
    Route("POST", "/reservations/{id}/acquire", vtcm.Acquire),
    *_collection(vtcm.StartCopy, vtcm.ListCopies, vtcm.GetCopy, vtcm.DeleteCopy),
    Route("POST", "/copies/{id}/wait", vtcm.WaitCopy),
    *_collection(control.Inject, control.ListFaults, control.GetFault, control.DeleteFault),
    Route("POST", "/restart", control.Restart),
    Route("POST", "/reset", control.Reset),
    Route("POST", "/clock", control.AdvanceClock),
    Route("DELETE", "/processes/{name:text}", control.ExitProcess),
    Route("GET", "/findings", control.GetFindings),
    Route("GET", "/journal", control.GetJournal),
    Route("GET", "/journal/file", views.SaveJournal),
    Route("GET", "/trace", views.GetTrace),
    Route("GET", "/overview", views.GetOverview),
    Route("GET", "/stats", control.GetStats),
    Route("GET", "/capabilities", control.GetCapabilities),
    Route("DELETE", "", control.Close),
]

# The socket carries the same calls, and also `View`, which hands over a buffer's pages.
_SOCKET_CALLS: list[type[Call[Any]]] = [*(route.call for route in ROUTES), memory.View]
SOCKET_CALLS = {call.call_name: call for call in _SOCKET_CALLS}
