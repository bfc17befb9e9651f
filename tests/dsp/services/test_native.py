"""The services, for a skel that a C program opens. `building.run` also replays each journal."""

from pathlib import Path

import pytest

from tests.dsp.services.scenarios import marked, skel
from tests.native import building
from tests.support import rules


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return building.compile_c(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("host"))


@pytest.fixture
def run(own_cache, program, capfd):
    """Run scenarios, and return what the program printed, and the findings."""

    def run(*names):
        report = building.run(program, *names, kernels=skel())
        return capfd.readouterr().out, report.findings

    return run


@pytest.mark.parametrize(("take", "give_back"), [("get", "put_back"), ("map", "unmap")])
def test_a_dma_handle_can_be_reached_until_it_is_given_back(run, take, give_back):
    assert run(take, "increment", give_back) == ("0 0 0 1", [])
    printed, findings = run(take, give_back, "increment")
    assert (printed, rules(findings)) == ("0 0 1 0", ["use-after-free"])


def test_a_dma_handle_outlasts_its_call_until_the_last_put(run):
    printed, findings = run("get", "get", "put_back", "put_back", "get")
    assert (printed, rules(findings)) == ("0 0 0 0 1 0", ["not-mapped"])


def test_vtcm_that_is_held_at_the_close_is_one_leak(run):
    _, [finding] = run("keep_a_tile")
    assert finding.rule == "leak"
    assert marked("keep_a_tile", "mistake") in finding.detail
