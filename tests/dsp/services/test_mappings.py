"""DSP code reaches the buffers that the host has mapped, by their fds."""

import numpy as np
import pytest

from tests.dsp.services.scenarios import assert_caught, marked, sites
from tests.support import GIB, KIB, refused, rules

SIZE = 8 * KIB


@pytest.fixture
def session(dsp):
    return dsp.session


@pytest.fixture
def buffer(dsp):
    return dsp.dev.alloc(SIZE)


def bytes_of(buffer):
    return buffer.tensor("uint8", (SIZE,)).read()


def address_space_bytes(session):
    return session.info().address_space.used_bytes


def only_finding(dsp, rule, scenario):
    [finding] = dsp.dev.findings()
    assert (finding.rule, sites(finding)[-1]) == (rule, marked(scenario, "mistake"))
    return finding


def test_a_pointer_from_get_reaches_the_hosts_pages_until_the_host_unmaps(dsp, session, buffer):
    mapping = session.map(buffer, "fd")
    assert dsp.run("get", buffer.fd) == dsp.run("put_back", buffer.fd) == 0
    assert dsp.run("increment", b=SIZE - 1) == 0
    assert np.flatnonzero(bytes_of(buffer)).tolist() == [SIZE - 1]
    mapping.close()
    with refused("use-after-free"):
        dsp.run("increment")
    assert "the host unmapped" in only_finding(dsp, "use-after-free", "increment").detail


def test_each_get_keeps_the_host_from_unmapping(dsp, session, buffer):
    mapping = session.map(buffer, "fd")
    for name in ("get", "get", "put_back"):
        assert dsp.run(name, buffer.fd) == 0
    with refused("free-while-in-use") as caught:
        mapping.close()
    assert marked("get", "mistake") in caught.value.finding.detail
    assert "HAP_mmap_put" in caught.value.hint
    assert dsp.run("put_back", buffer.fd) == 0
    mapping.close()


def test_a_put_with_no_get_fails(dsp, session, buffer):
    session.map(buffer, "fd")
    assert dsp.run("put_back", buffer.fd) == 1
    only_finding(dsp, "bad-free", "put_back")


@pytest.mark.parametrize("name", ["get", "map"])
def test_an_fd_that_the_host_has_not_mapped_fails(dsp, buffer, name):
    assert dsp.run(name, buffer.fd, 0, SIZE) == 1
    assert only_finding(dsp, "not-mapped", name).data["fd"] == buffer.fd


def test_a_delayed_mapping_has_addresses_only_between_mmap_and_munmap(dsp, session, buffer):
    session.map(buffer, "fd_delayed")
    assert dsp.run("get", buffer.fd) == 1
    assert "no `HAP_mmap` has given it" in only_finding(dsp, "not-mapped", "get").detail
    before_bytes = address_space_bytes(session)
    assert dsp.run("map", buffer.fd, 0, SIZE) == 0
    assert address_space_bytes(session) >= before_bytes + SIZE
    assert dsp.run("get", buffer.fd) == dsp.run("put_back", buffer.fd) == 0
    assert dsp.run("unmap", c=SIZE) == 0
    assert address_space_bytes(session) == before_bytes


def test_a_mapping_of_a_part_has_that_parts_bounds(dsp, session, buffer):
    session.map(buffer, "fd_delayed")
    assert dsp.run("map", buffer.fd, 4 * KIB, KIB) == dsp.run("increment", b=KIB - 1) == 0
    with refused("out-of-bounds"):
        dsp.run("increment", b=KIB)
    assert np.flatnonzero(bytes_of(buffer)).tolist() == [5 * KIB - 1]


@pytest.mark.parametrize(("offset", "size"), [(0, SIZE + 1), (SIZE, 1), (-1, 1), (0, 0)])
def test_a_range_outside_the_buffer_is_not_mapped(dsp, session, buffer, offset, size):
    session.map(buffer, "fd_delayed")
    assert dsp.run("map", buffer.fd, offset, size) == 1
    only_finding(dsp, "bad-map-argument", "map")


def test_what_follows_a_munmap_names_its_line(dsp, session, buffer):
    session.map(buffer, "fd_delayed")
    dsp.run("map", buffer.fd, 0, SIZE)
    assert [dsp.run("unmap", b=offset, c=SIZE) for offset in (1, 0, 0)] == [1, 0, 1]
    with refused("use-after-free") as caught:
        dsp.run("increment")
    assert rules(dsp.dev.findings()) == ["bad-free", "double-free", "use-after-free"]
    assert {marked("map", "mistake"), marked("unmap", "mistake")} <= {*sites(caught.value.finding)}


def test_a_store_needs_the_right_to_write(dsp, session, buffer):
    session.map(buffer, "fd_delayed")
    assert_caught(dsp, "store_to_read_only", "kernel-crashed", "which it may not", buffer.fd)


@pytest.mark.parametrize(("flag", "name"), [("fd", "get"), ("fd_delayed", "map")])
def test_a_reference_that_outlives_its_skel_is_a_leak(dsp, session, buffer, flag, name):
    mapping = session.map(buffer, flag)
    assert dsp.run(name, buffer.fd, 0, SIZE) == 0
    dsp.kernel.close()
    mapping.close()
    [finding] = dsp.dev.findings()
    assert finding.rule == "leak"
    assert marked(name, "mistake") in finding.detail


def test_an_extended_mapping_is_said_to_be_beyond_the_model(dsp):
    assert_caught(dsp, "extended_mapping", "kernel-crashed", "does not model")


def test_hap_mmap_cannot_take_2_gib(dsp, session):
    buffer = dsp.dev.alloc(2 * GIB)
    session.map(buffer, "fd_delayed")
    assert dsp.run("map_2_gib", buffer.fd) == 1
    assert "HAP_mmap2" in only_finding(dsp, "bad-map-argument", "map_2_gib").hint
