"""Builds the handlers of the C library's calls, on top of the subsystems that do the work."""

from htpsim_device.core.dispatcher import BuildersByPackage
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
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.search import SkelSearch
from htpsim_device.native.ort.services import QnnServices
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
) -> BuildersByPackage:
    """Return what builds the objects that handle native calls.

    Few programs need those of DSP code or of ONNX Runtime's provider, which are slow to import.
    """
    core, host, mappings = services.core, services.host, services.mappings
    processes = ProcessTable(core)
    domains = Domains(core, services.sessions)
    registrations = RegisterBufHandlers(core, processes, files, registry)
    handles = Handles(core, processes, domains, loader, search)
    pointers = Pointers(core, host, mappings, registry)
    rpcmem = Rpcmem(core, processes, host, files, registrations)
    for_library = [
        processes,
        registrations,
        handles,
        rpcmem,
        MmapHandlers(core, processes, files, domains, mappings),
        InvokeHandlers(core, processes, handles, pointers, invoker),
        HandleControls(core, processes, domains, handles),
        SessionControls(core, processes, domains),
        SystemRequests(),
    ]

    def for_dsp_code() -> list[object]:
        from htpsim_device.native.dsp.assembly import dsp_subsystems

        return dsp_subsystems(services, dsp_processes, processes, domains)

    def for_provider() -> list[object]:
        from htpsim_device.native.ort.assembly import provider_subsystems

        return provider_subsystems(core, processes, rpcmem, qnn)

    return {
        "htpsim_device.native": lambda: for_library,
        "htpsim_device.native.dsp": for_dsp_code,
        "htpsim_device.native.ort": for_provider,
    }
