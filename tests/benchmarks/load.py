"""64 clients, each on its own device, make 200,000 mixed calls and check every byte.

Usage: python -m tests.benchmarks.load [CALLS]

It fails on any error, if descriptors are not back at their starting count afterwards, or if the
server's memory has grown by more than 5% since the warm-up. The warm-up is as long as the run,
because a shorter one does not reach the allocator's high-water mark.
"""

import contextlib
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

import htpsim
from htpsim_server.workers.pool import RETIRE_SECONDS
from tests.server.probes import descriptors, eventually, metric, workers
from tests.support import KIB, MIB, refused, registered, resident_bytes, serving, unary

PROCESSES, THREADS = 4, 16
CLIENTS = PROCESSES * THREADS
CALLS_A_ROUND = 10
ROUNDS_A_DEVICE = 32  # Then the client takes a new one, as the next CI job would.
ELEMENTS = 256


def client(url, seed, devices):
    """Work on `devices` new devices in turn, as one client."""
    chance = np.random.default_rng(seed)
    for _ in range(devices):
        with htpsim.connect(url) as dev:
            ctx = dev.context()
            graph, x = unary(ctx, shape=[ELEMENTS]), registered(dev, ctx, np.zeros(ELEMENTS))
            for _ in range(ROUNDS_A_DEVICE):
                one_round(dev, ctx, graph, x, chance)


def one_round(dev, ctx, graph, x, chance):
    data = chance.bytes(int(chance.integers(1, 64 * KIB)))
    with dev.alloc(len(data)) as buffer:
        buffer.write(data)
        with ctx.register(buffer, "uint8", [len(data)]) as tensor:
            assert tensor.read().tobytes() == data
        with refused("out-of-bounds"):
            buffer.write(b"ab", len(data) - 1)
    values = chance.random(ELEMENTS, np.float32)
    x.write(values)
    assert np.array_equal(graph.run({"x": x})["y"].read(), -values)


def clients(urls, first_seed, devices):
    """Run one process's share of the clients, each on a thread."""
    with ThreadPoolExecutor(THREADS) as threads:
        seeds = range(first_seed, first_seed + THREADS)
        list(threads.map(lambda seed: client(urls[seed % 2], seed, devices), seeds))


def load(server, calls):
    """Make at least `calls` calls. Half of the clients use HTTP, and half the socket."""
    devices = -(-calls // (CLIENTS * ROUNDS_A_DEVICE * CALLS_A_ROUND))
    urls = (server.url, server.socket_url)
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as processes:
        jobs = [processes.submit(clients, urls, n * THREADS, devices) for n in range(PROCESSES)]
        for job in jobs:
            job.result()


def settled_bytes(server):
    """Wait until the server's workers have ended, and return its resident memory."""
    eventually(lambda: not workers(server), RETIRE_SECONDS + 30)
    return resident_bytes(server.process.pid)


def main(calls="200000"):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(serving(folder, stderr=subprocess.DEVNULL))
        metric(server, "htpsim_devices")  # The event loop opens its own descriptors first.
        time.sleep(1)
        open_before = descriptors(server)
        load(server, int(calls))
        warm_bytes, warm_calls = settled_bytes(server), metric(server, "htpsim_call_seconds_count")
        started_s = time.monotonic()
        load(server, int(calls))
        seconds = time.monotonic() - started_s
        after_bytes, open_after = settled_bytes(server), descriptors(server)
        made = metric(server, "htpsim_call_seconds_count") - warm_calls
    print(f"{CLIENTS} clients made {made:.0f} calls in {seconds:.0f} s, with no error")
    print(f"descriptors: {open_before} at the start, {open_after} afterwards")
    print(f"memory: {warm_bytes / MIB:.0f} MiB warmed up, {after_bytes / MIB:.0f} MiB afterwards")
    assert open_after == open_before
    assert after_bytes <= 1.05 * warm_bytes


if __name__ == "__main__":
    main(*sys.argv[1:])
