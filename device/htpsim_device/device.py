"""One simulated SoC, put together from its subsystems."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from htpsim_device.control.faults import Faults
from htpsim_device.control.inspection import Inspection
from htpsim_device.control.lifecycle import Lifecycle
from htpsim_device.control.views.handlers import ViewHandlers
from htpsim_device.control.views.recorder import Recorder
from htpsim_device.core.api.calls import Call
from htpsim_device.core.core import Core
from htpsim_device.core.dispatcher import Dispatcher
from htpsim_device.core.limits import DEFAULT_KERNEL_SECONDS, Limits
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.marshalling import Marshaller
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.kernels.discovery import KernelSource, library
from htpsim_device.kernels.idl.caller import MethodCaller
from htpsim_device.kernels.invoker import Invoker
from htpsim_device.kernels.kernel import DspServices
from htpsim_device.kernels.loader import KernelLoader
from htpsim_device.memory.handlers import BufferHandlers
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.memory import PageSource
from htpsim_device.memory.pages import Pages
from htpsim_device.native.assembly import native_subsystems
from htpsim_device.native.dsp.link import Link, LinkTerms
from htpsim_device.native.dsp.process import DspProcesses
from htpsim_device.native.dsp.search import SkelSearch
from htpsim_device.native.dsp.skels import Skels
from htpsim_device.native.ort.planning import OutlinePlanner
from htpsim_device.native.ort.services import QnnServices
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.qnn.contexts import Contexts
from htpsim_device.qnn.engines.base import Engine
from htpsim_device.qnn.engines.onnxruntime import OrtEngine
from htpsim_device.qnn.execution.executor import Executor
from htpsim_device.qnn.execution.output_buffers import OutputBuffers
from htpsim_device.qnn.graphs.loader import Loader
from htpsim_device.qnn.graphs.models import Models
from htpsim_device.qnn.registrations import Registrations
from htpsim_device.vtcm.dma.engine import DmaEngine
from htpsim_device.vtcm.dma.handlers import CopyHandlers
from htpsim_device.vtcm.manager import VtcmManager


class SimulatedDevice(Dispatcher):
    """Builds every subsystem of one chip, and answers calls to them."""

    # These parts need the user's data, so a replay substitutes its own.
    files_type, planner_type = OpenFiles, OutlinePlanner
    core_type, models_type, loader_type = Core, Models, Loader
    search_type = SkelSearch

    def __init__(
        self,
        spec: DeviceSpec,
        *,
        engine: Engine | None = None,
        kernels: Iterable[KernelSource] = (),
        limits: Limits | None = None,
        pages: PageSource | None = None,
        kernel_seconds: float | None = None,
        finds_skels: bool = False,
    ) -> None:
        """Build the chip that `spec` describes.

        `pages` makes a memory's real pages, when it is first touched. A user's kernel that runs for
        longer than `kernel_seconds` gets `kernel-timeout`. Without that, only a skel has a limit,
        since a Python kernel may be stopped in its caller's debugger. With `finds_skels`, a native
        program can have any skel run that it names.
        """
        self.spec = spec
        engine = engine or OrtEngine()
        self.profile = spec.resolved_profile()
        core = self.core_type(self.profile.settings, spec.mode, spec.seed, limits or Limits())

        known_kernels = library(kernels)
        # A DSP process needs a descriptor to map pages. Without one, none need be kept open.
        has_skels = any(each.skel for each in known_kernels.values())
        host = HostMemory(core, pages or partial(Pages.create, keep_descriptor=has_skels))
        sessions = Sessions(core)
        mappings = Mappings(core, sessions)
        registry = RegisteredRanges(core, sessions, mappings)
        host.on_rpcmem = registry.register
        sessions.on_open = registry.map_static_buffers

        vtcm = VtcmManager(core, host, sessions)
        services = DspServices(core, host, sessions, mappings, vtcm, DmaEngine(core))
        marshaller = Marshaller(core, host, sessions, mappings, registry)

        contexts = Contexts(core, sessions)
        registrations = Registrations(core, contexts)
        faults = Faults(core, sessions)
        inspection = Inspection(core, self.profile.model, host, sessions, vtcm)
        recorder = Recorder(core, sessions, vtcm)
        dsp_processes = DspProcesses(core, self, self.link_maker(core))
        skels = Skels(services, dsp_processes, kernel_seconds or DEFAULT_KERNEL_SECONDS)
        search = self.search_type(core, enabled=finds_skels)
        loader = KernelLoader(services, known_kernels, skels)
        invoker = Invoker(services, marshaller, skels, kernel_seconds or math.inf)
        qnn = QnnServices(
            self.planner_type(core, engine),
            contexts,
            registrations,
            self.loader_type(core, contexts, engine),
            Executor(core, contexts, OutputBuffers(core, host, registrations), vtcm),
        )
        files = self.files_type(core, host)
        native = native_subsystems(
            services, files, registry, loader, invoker, qnn, search, dsp_processes
        )
        subsystems = [
            BufferHandlers(core, host),
            sessions,
            mappings,
            registry,
            vtcm,
            CopyHandlers(core, services.dma),
            loader,
            invoker,
            MethodCaller(services, marshaller, invoker),
            contexts,
            registrations,
            self.models_type(core, engine),
            qnn.loader,
            qnn.executor,
            faults,
            inspection,
            Lifecycle(core, host, sessions, vtcm, inspection),
            ViewHandlers(
                core, sessions, vtcm, inspection, recorder, known_kernels.values(), spec.name
            ),
        ]

        def after(call: Call[Any], reply: object) -> None:
            if reply is not None:
                inspection.note_peaks()
            recorder.note(call, reply)

        super().__init__(core, subsystems, on_demand=native, faults=faults, after=after)

    @staticmethod
    def link_maker(core: Core) -> Callable[[LinkTerms], Link]:
        """Return what makes the link to each DSP process. A replay runs none."""
        return _child_link


def _child_link(terms: LinkTerms) -> Link:
    """Start a DSP process. Only a device that runs a skel pays for importing what that needs."""
    from htpsim_device.native.dsp.child.link import ChildLink

    return ChildLink(terms)
