"""Benchmarks of the server, each timed against a baseline."""

import contextlib
import json
import math
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2
import numpy as np

import htpsim
from tests.benchmarks.timing import Figures, interleaved, minilm_on, seconds
from tests.support import MIB, node, port, registered, serving, unary

BARE_APP = [sys.executable, Path(__file__).with_name("bare_app.py")]
SERVE = [sys.executable, "-m", "htpsim", "serve", "--port"]
RUN_TRUE = [sys.executable, "-m", "htpsim", "run", "--", "true"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def minilm_over_socket():
    with _server() as server, htpsim.connect(server.socket_url) as dev:
        return minilm_on(dev)


def allocate_or_free_over_rest():
    with _server() as server, bare() as bare_url, httpx2.Client() as client:
        buffers = f"{server.url}/v1/devices/default/buffers"

        def allocate_and_free():
            made = client.post(buffers, json={"size": 4096}).json()
            client.delete(f"{buffers}/{made['id']}").raise_for_status()

        return beside_empty_route(lambda: seconds(allocate_and_free) / 2, client, bare_url)


def allocate_or_free_over_socket():
    with (
        _server() as server,
        bare() as bare_url,
        httpx2.Client() as client,
        htpsim.connect(server.socket_url) as dev,
    ):
        return beside_empty_route(
            lambda: seconds(lambda: dev.alloc(4096).close()) / 2, client, bare_url
        )


def new_device_over_rest():
    with _server() as server, bare() as bare_url, httpx2.Client() as client:

        def new_device():
            started = time.perf_counter()
            made = client.post(f"{server.url}/v1/devices", json={"profile": "SM8650"})
            taken_s = time.perf_counter() - started
            client.delete(made.json()["url"]).raise_for_status()
            return taken_s

        return beside_empty_route(new_device, client, bare_url)


def up_and_down_over_rest():
    data = np.random.default_rng(0).bytes(64 * MIB)
    with _server() as server, bare() as bare_url, httpx2.Client() as client:
        buffers = f"{server.url}/v1/devices/default/buffers"
        made = client.post(buffers, json={"size": len(data)}).json()

        def up_and_down(url):
            parts = (data[start : start + MIB] for start in range(0, len(data), MIB))
            started = time.perf_counter()
            client.put(url, content=parts, headers={"Content-Length": str(len(data))})
            returned = client.get(url).content
            taken_s = time.perf_counter() - started
            assert returned == data
            return taken_s

        return interleaved(
            lambda: up_and_down(f"{buffers}/{made['id']}/data"),
            lambda: up_and_down(f"{bare_url}/data"),
            15,
        )


def serve_until_healthy():
    with httpx2.Client() as client, _keeping_bytecode() as environment:
        return interleaved(
            partial(_seconds_until_healthy, SERVE, client, environment),
            partial(_seconds_until_healthy, BARE_APP, client, environment),
            21,
        )


def run_a_program_that_does_nothing():
    """Time `htpsim run -- true` from its start to its exit."""
    with httpx2.Client() as client, _keeping_bytecode() as environment:
        run = partial(subprocess.run, RUN_TRUE, check=True, env=environment, **QUIET)
        return interleaved(
            partial(seconds, run), partial(_seconds_until_healthy, SERVE, client, environment), 21
        )


def _seconds_until_healthy(command, client, environment):
    with contextlib.ExitStack() as stack:
        return seconds(stack.enter_context, _healthy(command, client, environment))


@contextlib.contextmanager
def _keeping_bytecode():
    """Yield an environment in which a checkout has its bytecode, as an installed package does."""
    with tempfile.TemporaryDirectory() as folder:
        yield os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}


def calls_beside_a_long_graph():
    """Time a small run and an allocation over REST, while another device runs a long graph."""
    with _server() as server, htpsim.connect(server.url) as busy, htpsim.connect(server.url) as dev:
        ctx = dev.context()
        light, x = unary(ctx), registered(dev, ctx, [1, 2, 3, 4])
        seconds_a_step = seconds(_matrix_powers(busy, 20)) / 20
        neighbour = threading.Thread(target=_matrix_powers(busy, math.ceil(2 / seconds_a_step)))

        def calls():
            light.run({"x": x})
            dev.alloc(4096).close()

        idle, meanwhile = [seconds(calls) for _ in range(300)], []
        neighbour.start()
        while neighbour.is_alive():
            meanwhile.append(seconds(calls))
        return Figures(statistics.median(meanwhile), statistics.median(idle))


def wait_beside_a_long_list():
    with _server() as server, htpsim.connect(server.socket_url) as large:
        for _ in range(50_000):
            large.alloc(4096)
        return _longest_wait_beside(server, "GET", f"{large.id}/buffers")


def wait_beside_a_large_body():
    """Time the longest wait beside a request and a reply of three million numbers each."""
    data = np.random.default_rng(0).random(3_000_000).tolist()
    body = json.dumps({"inputs": {"x": {"data": data}}, "return_data": True}).encode()
    with _server() as server, htpsim.connect(server.socket_url) as large:
        graph = unary(large.context(), shape=[len(data)])
        return _longest_wait_beside(server, "POST", f"{large.id}/graphs/{graph.id}/execute", body)


def _longest_wait_beside(server, method, path, body=None):
    """Time a large request, and the slowest of the calls made meanwhile on another device."""

    def large_request():
        headers = {"Content-Type": "application/json"}
        with client.stream(method, f"/v1/devices/{path}", content=body, headers=headers) as reply:
            for _ in reply.raise_for_status().iter_raw():
                pass

    turns = []
    with (
        httpx2.Client(base_url=server.url, timeout=None) as client,
        htpsim.connect(server.url) as dev,
        ThreadPoolExecutor() as threads,
    ):
        for _ in range(5):
            large, waits = threads.submit(seconds, large_request), []
            while not large.done():
                waits.append(seconds(dev.stats))
            turns.append((max(waits), large.result()))
    return Figures(*map(statistics.median, zip(*turns, strict=True)))


def _matrix_powers(dev, steps, shape=(1024, 1024)):
    """Return a function that runs a graph which keeps every core busy."""
    ctx = dev.context()
    nodes = [node("MatMul", f"t{i} t{i}", f"t{i + 1}") for i in range(steps)]
    graph = ctx.build([port("t0", shape)], [port(f"t{steps}", shape)], nodes)
    identity = registered(dev, ctx, np.eye(*shape))
    return lambda: graph.run({"t0": identity})


def beside_empty_route(measured, client, bare_url):
    return interleaved(measured, lambda: seconds(client.get, f"{bare_url}/healthz"), 40, 50)


@contextlib.contextmanager
def _server():
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), stderr=subprocess.DEVNULL) as server,
    ):
        yield server


@contextlib.contextmanager
def bare():
    """Run the baseline FastAPI app, and yield its URL."""
    with httpx2.Client() as client, _healthy(BARE_APP, client) as url:
        yield url


@contextlib.contextmanager
def _healthy(command, client, environment=None):
    """Start a server on a free port, and yield its URL once its health check answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        number = probe.getsockname()[1]
    url = f"http://127.0.0.1:{number}"
    with subprocess.Popen([*command, str(number)], env=environment, **QUIET) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(httpx2.ConnectError):
                    client.get(f"{url}/healthz").raise_for_status()
                    break
                time.sleep(0.005)
            assert process.returncode is None, f"{command} did not start"
            yield url
        finally:
            process.terminate()
