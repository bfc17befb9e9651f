"""dspqueue, and llama.cpp, which sends all its work through one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.benchmarks.service import bare, beside_empty_route
from tests.benchmarks.timing import Figures
from tests.conformance.llama_cpp.tokens import token_seconds
from tests.dsp.queues.building import relay_client, skel


def round_trip():
    """Time a request of 32 bytes and its response, which DSP code sends from its own thread."""
    with tempfile.TemporaryDirectory() as folder:
        program = relay_client(Path(__file__).with_name("round_trips.c"), Path(folder))
        run = [sys.executable, "-m", "htpsim", "run", "--mode=strict", "--kernels", skel("relay")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with (
            subprocess.Popen([*run, "--", program], **pipes) as process,
            bare() as bare_url,
            httpx2.Client() as client,
        ):

            def once():
                os.write(process.stdin.fileno(), b"\n")
                return float(process.stdout.readline())

            return beside_empty_route(once, client, bare_url)


def llama_token():
    return Figures(*token_seconds("Q8_0"))
