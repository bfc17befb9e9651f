"""A skel gets the figures and the findings of a Python kernel that does the same, from anywhere."""

import numpy as np
import pytest

import htpsim
from tests.dsp.build import build_skel
from tests.dsp.services.scenarios import SOURCES, Scenarios, X, device
from tests.support import filled, refused, room, rules, serving


@htpsim.kernel("through_vtcm")
def through_vtcm(dsp, inputs, outputs, *, wrong: bool) -> None:
    with dsp.vtcm("uint8", X.size) as tile, dsp.vtcm("uint8", X.size):  # The skel takes 8 KiB.
        copy = dsp.copy(inputs[0], tile, wait=False)
        if wrong:
            tile.read()
        copy.wait()
        dsp.copy(tile, outputs[0])


def outcome(dev, result):
    stats = dev.stats()
    return result.dma_bytes, stats.dma_bytes, stats.vtcm, rules(dev.findings())


@pytest.mark.parametrize("io_coherent", [True, False])
@pytest.mark.parametrize("wrong", [False, True])
def test_a_skel_and_a_python_kernel_agree(wrong, io_coherent):
    options = {"mode": "faithful", "overrides": {"io_coherent": io_coherent}}
    with htpsim.Device("SM8650", kernels=[through_vtcm], **options) as dev:
        kernel = dev.kernel("through_vtcm", params={"wrong": wrong})
        result = kernel.invoke([filled(dev, X, "uint8")], [room(dev, X.size, "uint8")])
        expected = outcome(dev, result)
    with device(**options) as dev:
        dsp = Scenarios(dev)
        assert outcome(dev, dsp.invoke("through_vtcm", wrong=wrong)) == expected
        assert np.array_equal(dsp.y, X)
    assert expected[-1] == ["dma-in-flight"] * wrong


def test_the_services_work_over_rest(tmp_path):
    skel = build_skel("services", *SOURCES)
    with serving(tmp_path, "--kernels", skel) as server, htpsim.connect(server.url) as dev:
        dsp = Scenarios(dev)
        result = dsp.invoke("through_vtcm")
        assert (result.status, result.findings, result.dma_bytes) == (0, [], 2 * X.size)
        assert np.array_equal(dsp.y, X)
        with refused("dma-in-flight") as caught:
            dsp.run("through_vtcm", wrong=True)
        assert caught.value.finding.history[-1].site.startswith("through_vtcm() dma.c:")
