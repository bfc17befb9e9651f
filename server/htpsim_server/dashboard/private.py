"""Serves the dashboard of a private server, such as that of `htpsim run`, on loopback.

Any user of the machine can reach the port, so it has none of the routes that change a device.
"""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator

import uvicorn
from fastapi import FastAPI

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_server.activity import Activity
from htpsim_server.config import ServerConfig
from htpsim_server.dashboard.route import DashboardData, Part, add_dashboard
from htpsim_server.devices import Devices
from htpsim_server.hosted_device import DEFAULT_DEVICE
from htpsim_server.rest import errors
from htpsim_server.rest.auth import AccessControl

_HOST = "127.0.0.1"
_WATCHER_SECONDS = 5  # An open page asks for the list more often than this.
_STOP_SECONDS = 2


class _ProgramData(DashboardData):
    """The data of a program's device, with its sites as lines, and a note of who has seen what."""

    def __init__(self, devices: Devices, symbolized: Callable[[str], str]) -> None:
        super().__init__(devices)
        self._symbolized = symbolized
        self._asked_s: float | None = None
        self._end_was_shown = threading.Event()

    def activities(self) -> list[Activity]:
        self._asked_s = time.monotonic()
        return [each for each in super().activities() if each.id != DEFAULT_DEVICE]

    async def part(self, instance: str, part: Part, since: int | None) -> bytes:
        text = await super().part(instance, part, since)
        text = await asyncio.to_thread(lambda: self._symbolized(text.decode()).encode())
        if part == "final":
            self._end_was_shown.set()
        return text

    def wait_for_watcher(self) -> None:
        """Give a page that is open the time to fetch the final state."""
        if self._asked_s is not None and time.monotonic() - self._asked_s < _WATCHER_SECONDS:
            self._end_was_shown.wait(_WATCHER_SECONDS)


@contextlib.contextmanager
def serving_dashboard(
    devices: Devices, port: int, symbolized: Callable[[str], str]
) -> Iterator[str]:
    """Serve the page during a `with` block, and yield its URL. Port 0 picks a free one.

    `symbolized` rewrites the sites in each JSON text that the page is sent.
    """
    data = _ProgramData(devices, symbolized)
    app = FastAPI(openapi_url=None)
    app.add_middleware(AccessControl, config=ServerConfig(host=_HOST))
    errors.install(app, devices.metrics)
    add_dashboard(app, data)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            log_level="error",  # Standard error is shared with the program.
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
    )
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InvalidRequest(f"cannot listen on {_HOST} port {port}: {error.strerror}") from None
    with listener:
        url = f"http://{_HOST}:{listener.getsockname()[1]}/"
        thread = threading.Thread(target=server.run, args=[[listener]], name="htpsim-dashboard")
        thread.start()
        try:
            yield url
            data.wait_for_watcher()
        finally:
            server.should_exit = True
            thread.join()
