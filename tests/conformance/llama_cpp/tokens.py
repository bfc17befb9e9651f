"""Greedy tokens of SmolLM2, on the CPU's backend and on Hexagon's."""

import statistics
import subprocess
from typing import NamedTuple

from tests.conformance.llama_cpp import building
from tests.conformance.llama_cpp.model import smollm2
from tests.conformance.llama_cpp.running import on_htp

STEPS = 16


class Step(NamedTuple):
    best: int
    second: int
    lead: float  # Of the best token's logit.
    seconds: float


def _command(quantization, devices, steps, fed=()):
    generate = building.host_program("generate")
    return [generate, smollm2(quantization), devices, *map(str, [steps, *fed])]


def _steps(output):
    rows = map(str.split, output.splitlines())
    return [
        Step(int(best), int(second), float(lead), int(us) / 1e6) for best, second, lead, us in rows
    ]


def cpu_steps(quantization, steps=STEPS):
    command = _command(quantization, "CPU", steps)
    return _steps(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL))


def htp_steps(quantization, fed=(), devices="HTP0", steps=STEPS, **how):
    """Return the steps and the run's outcome. `fed` are the tokens that each step goes on with."""
    outcome = on_htp(_command(quantization, devices, steps, fed), **how)
    return _steps(outcome.output), outcome


def token_seconds(quantization, rounds=3, steps=32):
    """Return the median time of a token on HTP0 and on the CPU, which take turns.

    Each run's first step is left out, since that reads the whole prompt.
    """
    on_dsp, on_cpu = [], []
    for _ in range(rounds):
        on_dsp += htp_steps(quantization, steps=steps)[0][1:]
        on_cpu += cpu_steps(quantization, steps)[1:]
    return [statistics.median(step.seconds for step in each) for each in (on_dsp, on_cpu)]
