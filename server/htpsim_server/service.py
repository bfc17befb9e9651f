"""Starting and stopping the service."""

import asyncio
import contextlib
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import uvicorn

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.discovery import load_kernels
from htpsim_server import garbage, logs
from htpsim_server.config import ServerConfig
from htpsim_server.devices import Devices
from htpsim_server.quotas import allow_many_open_files
from htpsim_server.rest.app import create_app
from htpsim_server.rest.connections import HttpConnections

_GRACE_SECONDS = 5
# While another thread computes, a request waits this long for the GIL after each system call.
_SWITCH_SECONDS = 0.001


def serve(config: ServerConfig, announce: Callable[[str], None]) -> None:
    """Run the server until SIGINT or SIGTERM.

    `announce` is called with each of the server's URLs, once clients can connect to it.
    """
    allow_many_open_files()
    sys.setswitchinterval(_SWITCH_SECONDS)
    logs.to_standard_error(config.log_level)
    kernels = [replace(each, hide_folders=True) for each in load_kernels(config.kernels)]
    devices = Devices(config.limits, kernels)
    server = _HttpServer(config, devices)
    # After stopping, uvicorn raises the signal again. The default handler would skip our cleanup.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    with (
        garbage.short_pauses(),
        devices,
        _listen(config) as listener,
        _unix_socket(config, devices),
    ):
        host = f"[{config.host}]" if ":" in config.host else config.host
        announce(f"http://{host}:{listener.getsockname()[1]}")
        if config.socket is not None:
            announce(f"unix://{config.socket.absolute()}")
        server.run([listener])
    idle = all(device.wait_until_idle(server.deadline_s) for device in devices.all())
    logs.log(logging.INFO, "stopped")
    if not idle:  # Nothing can interrupt a kernel, and Python would wait for its thread.
        os._exit(0)


class _HttpServer(uvicorn.Server):
    """uvicorn's server, set up for htpsim. When it shuts down, it ends running graphs first."""

    def __init__(self, config: ServerConfig, devices: Devices) -> None:
        self._devices = devices
        self.deadline_s = 0.0  # Set at shutdown, to the time by which calls must have ended.
        connections = HttpConnections(create_app(config, devices), config.limits, devices.metrics)
        super().__init__(
            uvicorn.Config(
                connections,
                http=cast("type[asyncio.Protocol]", connections.protocol),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                lifespan="off",
                timeout_keep_alive=math.ceil(config.limits.http_wait_seconds),
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.deadline_s = time.monotonic() + _GRACE_SECONDS
        self._devices.stop()  # Otherwise uvicorn would wait for requests that are running graphs.
        await super().shutdown(sockets)


def _listen(config: ServerConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        place = f"{config.host} port {config.port}"
        raise InvalidRequest(f"cannot listen on {place}: {error.strerror}") from None


@contextlib.contextmanager
def _unix_socket(config: ServerConfig, devices: Devices) -> Iterator[None]:
    """Serve the Unix socket during a `with` block, if the configuration names one."""
    if config.socket is None:
        yield
        return
    from htpsim_server.unix.server import SocketServer  # It imports every native call.

    try:
        server = SocketServer(config.socket, config, devices)
    except OSError as error:
        raise InvalidRequest(
            f"cannot listen on {config.socket}: {error.strerror or error}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
