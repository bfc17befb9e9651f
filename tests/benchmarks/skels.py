"""Calls from a C program to a skel under `htpsim run`, beside an empty REST route."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.benchmarks.service import bare
from tests.benchmarks.timing import interleaved, seconds
from tests.dsp.process.skels import probe_skel
from tests.native.building import compile_c

_BATCH = 51  # As in skel_calls.c.


def empty_call_from_c():
    return _beside_empty_route("c", rounds=40)


def start_a_session():
    """Time the first open of a handle: a new session, its DSP process, and the skel's `open`."""
    return _beside_empty_route("s", rounds=10)


def _beside_empty_route(job, rounds):
    with tempfile.TemporaryDirectory() as folder, bare() as url, httpx2.Client() as client:
        program = compile_c(Path(__file__).with_name("skel_calls.c"), Path(folder), "-O2")
        command = [sys.executable, "-m", "htpsim", "run", "--", program]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=probe_skel().parent, text=True, **pipes) as running:

            def measured():
                print(job, file=running.stdin, flush=True)
                return float(running.stdout.readline())

            def baseline():
                return statistics.median(
                    seconds(client.get, f"{url}/healthz") for _ in range(_BATCH)
                )

            return interleaved(measured, baseline, rounds)
