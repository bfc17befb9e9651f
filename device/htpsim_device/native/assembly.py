"""The library's parts, put together over the subsystems that do the work."""

from htpsim_device.control.faults import Faults
from htpsim_device.fastrpc.registered_ranges import Registry
from htpsim_device.kernels.invocation import Invoker
from htpsim_device.kernels.kernel import Machine
from htpsim_device.kernels.loader import KernelLoader
from htpsim_device.native.cdsprpc.arguments import Pointers
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.handle_control import HandleControls
from htpsim_device.native.cdsprpc.handles import Handles
from htpsim_device.native.cdsprpc.invoke import Invocations
from htpsim_device.native.cdsprpc.mmap import Maps
from htpsim_device.native.cdsprpc.register_buf import Registrations
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from htpsim_device.native.cdsprpc.session_control import SessionControls
from htpsim_device.native.process.open_files import Files
from htpsim_device.native.process.table import Programs


def native_subsystems(
    machine: Machine, faults: Faults, registry: Registry, loader: KernelLoader, invoker: Invoker
) -> list[object]:
    core, host, mappings = machine.core, machine.host, machine.mappings
    files = Files(core, host)
    programs = Programs(core, files)
    domains = Domains(core, faults, machine.sessions)
    registrations = Registrations(core, programs, files, registry)
    handles = Handles(core, programs, faults, domains, loader)
    pointers = Pointers(core, host, mappings, registry)
    return [
        programs,
        registrations,
        handles,
        Rpcmem(core, programs, faults, host, files, registrations),
        Maps(core, programs, faults, files, domains, mappings),
        Invocations(core, programs, faults, handles, pointers, invoker),
        HandleControls(core.settings, programs, handles),
        SessionControls(core.settings, programs, domains),
    ]
