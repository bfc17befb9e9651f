"""A private device, for as long as one program runs."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from htpsim.native.child import run_child
from htpsim.native.library import NAME, built_library
from htpsim.native.report import RunReport
from htpsim.native.symbols import symbolized
from htpsim_device.control.calls import Close, GetFindings, GetStats, Inject, ListFaults
from htpsim_device.control.views.calls import SaveJournal
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.reporting.format import nearest
from htpsim_device.core.settings import Settings
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.native.cdsprpc import control_structs
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.config import ServerConfig, ServiceLimits
from htpsim_server.devices import Devices, HostedDevice
from htpsim_server.quotas import allow_many_open_files
from htpsim_server.unix.server import SocketServer

# Nobody shares this server, so only the chip's own sizes should bound the program.
_LIMITS = ServiceLimits(
    findings=10**6,
    device_page_bytes=MAX_NUMBER,
    total_page_bytes=MAX_NUMBER,
    device_paged_buffers=ServiceLimits().total_paged_buffers,
)
_STOP_WITHIN_S = 0.02


def run_program(
    command: Sequence[str],
    spec: DeviceSpec,
    *,
    kernels: Sequence[KernelDefinition] = (),
    faults: Sequence[Inject] = (),
    journal: Path | None = None,
) -> RunReport:
    settings = spec.resolved_profile().settings
    _require_known_requests(settings)
    library = built_library(settings.missing_symbols)
    with _private_server(kernels) as server, contextlib.ExitStack() as serving:
        device = server.devices.create(spec)
        for fault in faults:
            device.call(fault, Caller(site="--inject"))

        def serve() -> None:
            allow_many_open_files()  # Only now, so that the program keeps its own limit.
            threading.Thread(target=server.serve_forever, args=[_STOP_WITHIN_S]).start()
            serving.callback(server.shutdown)

        address = {"HTPSIM_SOCKET": str(server.path), "HTPSIM_DEVICE": device.id}
        with device.keep_alive(server):
            status = run_child(command, os.environ | address | _loading(library, settings), serve)
            serving.close()
            server.native_clients.end_all()
            return _conclude(device, status, journal)


@contextlib.contextmanager
def _private_server(kernels: Sequence[KernelDefinition]) -> Iterator[SocketServer]:
    with tempfile.TemporaryDirectory(prefix="htpsim-") as folder:
        path = Path(folder, "socket")
        with Devices(_LIMITS, kernels) as devices:
            try:
                server = SocketServer(path, ServerConfig(socket=path, limits=_LIMITS), devices)
            except OSError as error:
                raise InvalidRequest(f"cannot listen at {path}: {error}. Check TMPDIR.") from None
            with server:
                yield server


def _loading(library: Path, settings: Settings) -> dict[str, str]:
    """The variables that put the stand-in in the program's way, ahead of what they hold."""
    ours = {"LD_LIBRARY_PATH": str(library)}
    if not settings.io_coherent:
        # Cache work matters here, so `ioctl` must reach the library even if that is `dlopen`ed.
        ours |= {"LD_PRELOAD": NAME, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    return {
        name: ":".join(filter(None, [value, os.environ.get(name)])) for name, value in ours.items()
    }


def _conclude(device: HostedDevice, status: int, journal: Path | None) -> RunReport:
    caller = Caller()
    if journal:
        saved = device.call(SaveJournal(), caller)
        journal.write_text(symbolized(saved.model_dump_json()), encoding="utf-8")
    report = RunReport(
        exit_status=status,
        findings=device.call(GetFindings(), caller),
        stats=device.call(GetStats(), caller),
        faults=device.call(ListFaults(), caller),
    )
    device.call(Close(), caller)
    return RunReport.model_validate_json(symbolized(report.model_dump_json()))


def _require_known_requests(settings: Settings) -> None:
    for name in settings.missing_requests:
        if name not in control_structs.NAMES:
            guess = nearest(name, control_structs.NAMES, most=1)[0]
            raise InvalidRequest(f"'missing_requests' has {name!r}; the nearest is {guess!r}")
