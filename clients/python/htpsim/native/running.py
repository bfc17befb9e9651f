"""Runs one program on a private device, which lasts as long as the program does."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

from htpsim.native.child import Signals, start_child, wait_for_child
from htpsim.native.library import AUDIT, NAME, PROVIDER, REDIRECT, built_library, built_provider
from htpsim.native.report import RunReport
from htpsim.native.symbols import symbolized
from htpsim_device.control.calls import Close, GetFindings, GetStats, Inject, ListFaults
from htpsim_device.control.views.calls import GetOverview, SaveJournal
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS, MAX_NUMBER
from htpsim_device.core.limits import DEFAULT_KERNEL_SECONDS
from htpsim_device.core.reporting.format import nearest, printable
from htpsim_device.core.settings import Settings
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.native.calls import NothingObserved
from htpsim_device.native.cdsprpc import control_structs
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.config import ServerConfig, ServiceLimits
from htpsim_server.devices import Devices
from htpsim_server.hosted_device import HostedDevice
from htpsim_server.quotas import allow_many_open_files
from htpsim_server.unix.server import SocketServer

# Nobody shares this server, so only the chip's own sizes should bound the program.
_LIMITS = ServiceLimits(
    findings=10**6,
    ended_bytes=MAX_NUMBER,
    device_page_bytes=MAX_NUMBER,
    total_page_bytes=MAX_NUMBER,
    device_paged_buffers=ServiceLimits().total_paged_buffers,
)
_PYTHON_HOOKS = Path(__file__).with_name("hooks")


class Dashboard(NamedTuple):
    """The port on which to serve a run's dashboard, and the function that is given its URL."""

    port: int
    announce: Callable[[str], object]


def run_program(
    command: Sequence[str],
    spec: DeviceSpec,
    *,
    kernels: Sequence[KernelDefinition] = (),
    faults: Sequence[Inject] = (),
    kernel_seconds: float = DEFAULT_KERNEL_SECONDS,
    redirect_dlopen: bool = False,
    signals: Signals | None = None,
    take_journal: Callable[[str], object] | None = None,
    dashboard: Dashboard | None = None,
) -> RunReport:
    """Run a program on a new device, and return what was found.

    The program is passed the `signals` that have been caught, and `take_journal` is given the text
    of the saved journal.
    """
    settings = spec.resolved_profile().settings
    _require_known_requests(settings)
    loading = _loading(settings, redirect_dlopen)
    changed = {"kernel_seconds": kernel_seconds, "ended_devices": 1 if dashboard else 0}
    limits = _LIMITS.model_copy(update=changed)
    with _private_server(limits, kernels) as server:
        device = server.devices.create(spec.model_copy(update={"name": _run_name(command)}))
        for fault in faults:
            device.call(fault, Caller(site="--inject"))
        address = {"HTPSIM_SOCKET": str(server.path), "HTPSIM_DEVICE": device.id}
        with device.keep_alive(server), _showing(server.devices, dashboard):
            child = start_child(command, os.environ | address | loading)
            status = _serve_until_exit(server, child, signals or Signals())
            if device.call(GetOverview(since=len(faults), calls=0), Caller()) is None:
                device.call(NothingObserved(program=printable(command[0])), Caller())
            if take_journal:
                take_journal(symbolized(device.call(SaveJournal(), Caller()).model_dump_json()))
            return _conclude(device, status, server.first_failure)


def _run_name(command: Sequence[str]) -> str:
    """Name a run by its program and script, if any. Other arguments may hold secrets."""
    files = [command[0], *filter(os.path.isfile, command[1:2])]
    return printable(" ".join(Path(each).name for each in files))[:MAX_NAME_CHARACTERS]


@contextlib.contextmanager
def _showing(devices: Devices, dashboard: Dashboard | None) -> Iterator[None]:
    """Serve the dashboard during a `with` block, if it is wanted."""
    if dashboard is None:
        yield
        return
    from htpsim_server.dashboard.private import serving_dashboard  # FastAPI is slow to import.

    with serving_dashboard(devices, dashboard.port, symbolized) as url:
        dashboard.announce(url)
        yield


def _serve_until_exit(server: SocketServer, child: Popen[bytes], signals: Signals) -> int:
    """Answer the program's calls until it ends, and return its exit status."""
    allow_many_open_files()  # Only now, so that the program keeps its own limit.
    threading.Thread(target=server.serve_forever).start()
    try:
        return wait_for_child(
            child, signals, lambda: bool(server.native_clients.waiting_for_kernels)
        )
    finally:
        server.shutdown()
        server.native_clients.end_all()


@contextlib.contextmanager
def _private_server(
    limits: ServiceLimits, kernels: Sequence[KernelDefinition]
) -> Iterator[SocketServer]:
    """Open a socket server in a temporary folder. The caller starts it serving."""
    with tempfile.TemporaryDirectory(prefix="htpsim-") as folder:
        path = Path(folder, "socket")
        with Devices(limits, kernels, finds_skels=True) as devices:
            try:
                server = SocketServer(path, ServerConfig(socket=path, limits=limits), devices)
            except OSError as error:
                raise InvalidRequest(f"cannot listen at {path}: {error}. Check TMPDIR.") from None
            with server:
                yield server


def _loading(settings: Settings, redirect_dlopen: bool) -> dict[str, str]:
    """Return the environment variables that lead the program to the stand-in libraries."""
    library, provider = built_library(settings.missing_symbols), built_provider()
    # Spaces separate the entries of LD_PRELOAD, so a path with one is left to the loader's search.
    redirect = REDIRECT if " " in str(provider) else str(provider / REDIRECT)
    ours = {
        "LD_LIBRARY_PATH": f"{library}:{provider}",
        # Where cache work matters, `ioctl` must reach the library even if that is `dlopen`ed.
        "LD_PRELOAD": redirect if settings.io_coherent else f"{NAME}:{redirect}",
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "PYTHONPATH": str(_PYTHON_HOOKS),
    }
    if redirect_dlopen:
        # Not by default: with it, glibc cannot start a program that has ThreadSanitizer.
        ours["LD_AUDIT"] = str(provider / AUDIT)
    return {"HTPSIM_PROVIDER": str(provider / PROVIDER)} | {
        name: ":".join(filter(None, [value, os.environ.get(name)])) for name, value in ours.items()
    }


def _conclude(device: HostedDevice, status: int, failure: str | None) -> RunReport:
    """Close the device, and build the report with the program's functions, files and lines."""
    caller = Caller()
    report = RunReport(
        exit_status=status,
        findings=device.call(GetFindings(), caller),
        stats=device.call(GetStats(), caller),
        faults=device.call(ListFaults(), caller),
        htpsim_failure=failure,
    )
    device.call(Close(), caller)
    report = RunReport.model_validate_json(symbolized(report.model_dump_json()))
    report.merge_repeats()
    return report


def _require_known_requests(settings: Settings) -> None:
    for name in settings.missing_requests:
        if name not in control_structs.NAMES:
            guess = nearest(name, control_structs.NAMES, most=1)[0]
            raise InvalidRequest(f"'missing_requests' has {name!r}; the nearest is {guess!r}")
