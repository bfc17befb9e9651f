"""Builds the handlers of the C library's calls, on top of the subsystems that do the work."""

from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.kernels.invoker import Invoker
from htpsim_device.kernels.kernel import DspServices
from htpsim_device.kernels.loader import KernelLoader
from htpsim_device.native.cdsprpc.arguments import Pointers
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.handle_control import HandleControls
from htpsim_device.native.cdsprpc.handles import Handles
from htpsim_device.native.cdsprpc.invoke import InvokeHandlers
from htpsim_device.native.cdsprpc.mmap import MmapHandlers
from htpsim_device.native.cdsprpc.register_buf import RegisterBufHandlers
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from htpsim_device.native.cdsprpc.session_control import SessionControls
from htpsim_device.native.cdsprpc.system import SystemRequests
from htpsim_device.native.dsp.assembly import dsp_subsystems
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.search import SkelSearch
from htpsim_device.native.ort.assembly import QnnServices, provider_subsystems
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.table import ProcessTable


def native_subsystems(
    services: DspServices,
    files: OpenFiles,
    registry: RegisteredRanges,
    loader: KernelLoader,
    invoker: Invoker,
    qnn: QnnServices,
    search: SkelSearch,
    dsp_processes: DspProcesses,
) -> list[object]:
    """Return the objects whose methods handle native calls."""
    core, host, mappings = services.core, services.host, services.mappings
    processes = ProcessTable(core)
    domains = Domains(core, services.sessions)
    registrations = RegisterBufHandlers(core, processes, files, registry)
    handles = Handles(core, processes, domains, loader, search)
    pointers = Pointers(core, host, mappings, registry)
    rpcmem = Rpcmem(core, processes, host, files, registrations)
    return [
        processes,
        registrations,
        handles,
        rpcmem,
        MmapHandlers(core, processes, files, domains, mappings),
        InvokeHandlers(core, processes, handles, pointers, invoker),
        HandleControls(core, processes, domains, handles),
        SessionControls(core, processes, domains),
        SystemRequests(),
        *dsp_subsystems(services, dsp_processes, processes, domains),
        *provider_subsystems(core, processes, rpcmem, qnn),
    ]
