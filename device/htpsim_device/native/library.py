"""The library's parts, put together over the subsystems that do the work."""

from htpsim_device.control.faults import Faults
from htpsim_device.fastrpc.registry import Registry
from htpsim_device.kernels.handle import Machine
from htpsim_device.kernels.invocation import Invoker
from htpsim_device.kernels.opening import KernelLoader
from htpsim_device.native.domains import Domains
from htpsim_device.native.files import Files
from htpsim_device.native.handle_control import HandleControls
from htpsim_device.native.handles import Handles
from htpsim_device.native.invocations import Invocations
from htpsim_device.native.maps import Maps
from htpsim_device.native.pointers import Pointers
from htpsim_device.native.programs import Programs
from htpsim_device.native.registrations import Registrations
from htpsim_device.native.rpcmem import Rpcmem
from htpsim_device.native.session_control import SessionControls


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
