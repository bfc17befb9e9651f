"""The tests of this folder try the last legal value of a limit and the first illegal one."""

import contextlib

import pytest

import htpsim
from tests.support import refused

PAGE = 4096
both_sides = pytest.mark.parametrize("excess", [0, 1], ids=["at the limit", "one past it"])


def refused_if(condition, rule, code=...):
    return refused(rule, code) if condition else contextlib.nullcontext()


def malformed_if(condition, cause):
    if condition:
        return pytest.raises(htpsim.InvalidRequest, match=cause)
    return contextlib.nullcontext()


def device(mode="strict", kernels=(), **overrides):
    return htpsim.Device(mode=mode, overrides=overrides, kernels=kernels)


@htpsim.kernel("idle", raw=True)
def idle(dsp, method, inputs, outputs):
    """It takes any arguments, and touches none."""
