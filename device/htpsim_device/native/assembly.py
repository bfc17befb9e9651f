"""The library's parts, put together over the subsystems that do the work."""

from htpsim_device.control.faults import Faults
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.kernels.invocation import Invoker
from htpsim_device.kernels.kernel import DspServices
from htpsim_device.kernels.loader import KernelLoader
from htpsim_device.native.cdsprpc.arguments import Pointers
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.handle_control import HandleControls
from htpsim_device.native.cdsprpc.handles import Handles
from htpsim_device.native.cdsprpc.invoke import Invocations
from htpsim_device.native.cdsprpc.mmap import Maps
from htpsim_device.native.cdsprpc.register_buf import RegisterBufHandlers
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from htpsim_device.native.cdsprpc.session_control import SessionControls
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.table import ProcessTable


def native_subsystems(
    services: DspServices,
    faults: Faults,
    registry: RegisteredRanges,
    loader: KernelLoader,
    invoker: Invoker,
) -> list[object]:
    core, host, mappings = services.core, services.host, services.mappings
    files = OpenFiles(core, host)
    processes = ProcessTable(core, files)
    domains = Domains(core, faults, services.sessions)
    registrations = RegisterBufHandlers(core, processes, files, registry)
    handles = Handles(core, processes, faults, domains, loader)
    pointers = Pointers(core, host, mappings, registry)
    return [
        processes,
        registrations,
        handles,
        Rpcmem(core, processes, faults, host, files, registrations),
        Maps(core, processes, faults, files, domains, mappings),
        Invocations(core, processes, faults, handles, pointers, invoker),
        HandleControls(core.settings, processes, handles),
        SessionControls(core.settings, processes, domains),
    ]
