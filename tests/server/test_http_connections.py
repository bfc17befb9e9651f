"""HTTP connections are limited in number, and a client that stalls loses its own."""

import contextlib
import gc
import http.client
import json
import resource
import socket
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import uvicorn
from starlette.responses import PlainTextResponse

import htpsim
from htpsim_server.config import ServiceLimits
from htpsim_server.metrics import Metrics
from htpsim_server.protocol.messages import ServerFull
from htpsim_server.rest.connections import (
    PROGRESS_BYTES,
    REPLACEABLE_AFTER_SECONDS,
    HttpConnections,
)
from tests.server.probes import eventually, metric
from tests.support import MIB, serving

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
WAIT_SECONDS = 0.5
SLEEPING_KERNEL = f"""
import time, htpsim
@htpsim.kernel("sleep")
def sleep(dsp, inputs, outputs): time.sleep({2 * WAIT_SECONDS})
"""


def post_head(path, size_bytes, method="POST"):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", f"Content-Length: {size_bytes}"]
    return "\r\n".join([*lines, "", ""]).encode()


def connected(server, first_bytes=b""):
    client = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30)
    client.sendall(first_bytes)
    return client


def status(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        response.read()
        return response.status


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


@pytest.mark.parametrize(
    ("options", "setup", "most", "named"),
    [
        (["--max-http-connections", "3"], None, 3, "--max-http-connections"),
        ([], limit_files, 8, "ulimit -n"),
    ],
    ids=["the option", "open files"],
)
def test_a_full_server_refuses_a_connection_unless_one_is_idle(
    tmp_path, options, setup, most, named
):
    log = tmp_path / "log"
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(log.open("w"))
        server = stack.enter_context(serving(tmp_path, *options, stderr=errors, preexec_fn=setup))
        busy = []
        for _ in range(most):
            busy.append(stack.enter_context(connected(server, HEALTH)))
            assert status(busy[-1]) == 200
            busy[-1].sendall(post_head("/v1/devices/default/buffers/none/data", 1, "PUT"))
        with pytest.raises(ServerFull, match=f"limit of {most} HTTP connections .*{named}"):
            htpsim.connect(server.url)

        busy[0].sendall(b"x")
        assert status(busy[0]) == 404
        time.sleep(REPLACEABLE_AFTER_SECONDS + 0.05)
        assert metric(server, "htpsim_refusals_total", status="429") == 1
        assert busy[0].recv(1) == b""  # The request for the metrics took its place.
        busy[1].sendall(b"x")
        assert status(busy[1]) == 404
    refusal = json.loads(log.read_text().splitlines()[0])
    assert (refusal["event"], named in refusal["detail"]) == ("connection refused", True)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    (folder / "sleeping.py").write_text(SLEEPING_KERNEL)
    options = ["--max-http-wait-seconds", str(WAIT_SECONDS), "--kernels", folder / "sleeping.py"]
    with serving(folder, *options) as server:
        yield server


def test_clients_that_stall_at_any_stage_are_disconnected(impatient):
    with htpsim.connect(impatient.socket_url) as dev, contextlib.ExitStack() as stack:
        data = f"/v1/devices/{dev.id}/buffers/{dev.alloc(64 * MIB).id}/data"
        starts = [
            b"",
            b"GET /heal",
            HEALTH + b"\r\n",
            post_head("/v1/devices", 2) + b"{",
            post_head("/nowhere", 2) + b"{",  # Refused before all of it has come.
            post_head(data, 0, "GET"),  # Its reply is never read.
        ]
        for start in starts:
            stack.enter_context(connected(impatient, start))
        eventually(lambda: metric(impatient, "htpsim_http_connections") == 1)


@pytest.mark.parametrize("start", [b"GET /", post_head("/v1/devices", MIB)], ids=["head", "body"])
def test_a_trickle_of_bytes_does_not_keep_a_connection(impatient, start):
    with connected(impatient, start) as client, pytest.raises(ConnectionError):
        eventually(lambda: client.sendall(b"a"), within_s=10)


def test_a_slow_upload_that_makes_progress_is_kept(impatient):
    parts = 20
    with htpsim.connect(impatient.socket_url) as dev:
        data = f"/v1/devices/{dev.id}/buffers/{dev.alloc(parts * PROGRESS_BYTES).id}/data"
        with connected(impatient, post_head(data, parts * PROGRESS_BYTES, "PUT")) as client:
            for _ in range(parts):
                time.sleep(2 * WAIT_SECONDS / parts)
                client.sendall(bytes(PROGRESS_BYTES))
            assert status(client) == 200


def test_a_client_that_waits_for_a_long_call_is_kept(impatient):
    with htpsim.connect(impatient.socket_url) as dev:
        invoke = f"/v1/devices/{dev.id}/kernels/{dev.kernel('sleep').id}/invoke"
        with connected(impatient, post_head(invoke, 0)) as client:
            assert status(client) == 200


def test_requests_may_be_pipelined_and_split_anywhere(server):
    offer = HEALTH.replace(b"\r\n\r\n", b"\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
    with connected(server) as client, client.makefile("rb") as replies:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in offer:
            client.sendall(bytes([byte]))
            time.sleep(0.001)
        client.sendall(HEALTH * 2 + HEALTH[:9])
        client.sendall(HEALTH[9:-2] + b"Connection: close\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 200") == 4


def test_a_closed_connection_is_freed():
    connections = HttpConnections(PlainTextResponse("ok"), ServiceLimits(), Metrics())
    options = {"log_config": None, "lifespan": "off", "ws": "none"}
    server = uvicorn.Server(uvicorn.Config(connections, http=connections.protocol, **options))
    opened = weakref.WeakSet()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(server.run, [listener])
        try:
            for _ in range(5):
                client = http.client.HTTPConnection(*listener.getsockname())
                with contextlib.closing(client):
                    client.request("GET", "/")
                    assert client.getresponse().read() == b"ok"
                    opened.update(connections.open.copy())
                    assert opened
            eventually(lambda: not connections.open)
            gc.collect()
            assert len(opened) <= 1  # The event loop may still be closing the last.
        finally:
            server.should_exit = True
