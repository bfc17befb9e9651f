"""User DMA: what it copies, when its copies land, and the accesses that race with them."""

import linecache

import numpy as np
import pytest

from tests.dsp.services.scenarios import Scenarios, X, assert_caught, device, sites
from tests.support import KIB, refused, rules


def test_a_chain_lands_in_order_and_is_counted(dsp):
    result = dsp.invoke("chain")
    assert (result.status, result.findings, result.dma_bytes) == (0, [], 2 * X.size)
    assert np.array_equal(dsp.y, X)
    assert dsp.dev.stats().dma_bytes == 2 * X.size
    assert "3 copies" in [event["name"] for event in dsp.dev.trace()["traceEvents"]]


@pytest.mark.parametrize(("profile", "descriptor_type"), [("SM8550", 0), ("SM8650", 9)])
def test_each_layout_of_2d_descriptor_copies_its_rows(profile, descriptor_type):
    with device(profile) as dev:
        dsp = Scenarios(dev)
        result = dsp.invoke("two_dimensions", descriptor_type)
        assert (result.findings, result.dma_bytes) == ([], 300 * 5)
        expected = np.zeros_like(X)
        expected[: 300 * 7].reshape(300, 7)[:, :5] = X[: 300 * 13].reshape(300, 13)[:, :5]
        assert np.array_equal(dsp.y, expected)


@pytest.mark.parametrize(("profile", "descriptor_type"), [("SM8550", 9), ("SM8650", 10)])
def test_a_layout_that_the_chip_lacks_ends_the_session(profile, descriptor_type):
    with device(profile) as dev, refused("kernel-crashed") as caught:
        Scenarios(dev).run("two_dimensions", descriptor_type)
    assert f"descriptor has type {descriptor_type}" in str(caught.value)


@pytest.mark.parametrize("name", ["wide_stride", "poll_on_another_thread"])
def test_a_copy_arrives(dsp, name):
    assert (dsp.run(name), dsp.dev.findings()) == (0, [])
    assert np.array_equal(dsp.y, X)


@pytest.mark.parametrize("name", ["beside_a_copy", "bypass_beside_stores"])
def test_bytes_that_only_share_a_vector_with_a_hazard_raise_no_alarm(dsp, name):
    assert (dsp.run(name), dsp.dev.findings()) == (0, [])


def test_a_copy_from_a_mapping_may_outlast_its_call(dsp):
    buffer = dsp.dev.alloc(X.size)
    buffer.write(X)
    dsp.session.map(buffer, "fd_delayed")
    assert dsp.run("prefetch_for_next_call", buffer.fd) == dsp.run("use_prefetched") == 0
    assert np.array_equal(dsp.y, X)
    assert dsp.dev.findings() == []


def test_in_faithful_mode_a_read_before_the_wait_gets_the_old_bytes():
    with device(mode="faithful") as dev:
        dsp = Scenarios(dev)
        assert dsp.run("read_target") == 0
        assert np.array_equal(dsp.y[:128], X[:128])
        assert dsp.run("read_target", wrong=True) == 0
        assert not np.array_equal(dsp.y[:128], X[:128])
        assert rules(dev.findings()) == ["dma-in-flight"]


@pytest.mark.parametrize(
    ("name", "rule", "text"),
    [
        ("read_target", "dma-in-flight", "bytes 0 to 128 of the VTCM of reservation-2 are read"),
        ("read_into_other_half", "dma-in-flight", "bytes 4224 to 4352"),
        ("prefetch_into_the_tile_in_use", "dma-in-flight", "bytes 0 to 128"),
        ("read_second_target", "dma-in-flight", "bytes 100 to 101"),
        ("write_source", "dma-in-flight", "bytes 1039 to 1040 of the VTCM of reservation-2 are wr"),
        ("race_between_threads", "dma-in-flight", "bytes 99 to 100"),
        ("fetch_a_shared_row", "dma-in-flight", "bytes 256 to 320"),
        ("read_a_shared_row", "dma-in-flight", "bytes 300 to 301"),
        ("read_own_repeated_copy", "dma-in-flight", "bytes 300 to 301"),
        ("return_early", "dma-in-flight", "returns, but nobody has waited"),
        ("release_early", "dma-in-flight", "is released, but nobody has waited"),
        ("past_the_source", "out-of-bounds", "a DMA read of 4097 bytes"),
        ("past_the_target", "out-of-bounds", "a DMA write of 16 bytes at offset 4096"),
        ("copy_unwritten_tile", "uninitialized-read", "bytes 0 to 4096"),
        ("memcpy_unwritten_end", "uninitialized-read", "bytes 61440 to 65536"),
        ("misaligned_descriptor", "kernel-crashed", "not aligned to 16 bytes"),
        ("compression", "kernel-crashed", "does not model"),
        ("looping_chain", "kernel-crashed", "loops"),
    ],
)
def test_a_mistake_is_caught_at_its_line_and_its_twin_is_not(dsp, name, rule, text):
    assert_caught(dsp, name, rule, text)


@pytest.mark.parametrize(("tile_bytes", "offset"), [(64, 128), (128, 128), (256, 256), (384, 512)])
def test_a_missing_wait_on_the_second_half_is_caught_however_small(dsp, tile_bytes, offset):
    assert_caught(dsp, "double_buffer", "dma-in-flight", f"bytes {offset} to", tile_bytes)


@pytest.mark.parametrize("offset", [256, 260])
def test_only_the_second_load_of_a_pair_may_start_at_a_small_target(dsp, offset):
    assert_caught(dsp, "pair_before_small_target", "dma-in-flight", f"bytes {offset} to", offset)


@pytest.mark.parametrize("pauses", [False, True])
def test_a_spin_on_a_done_bit_lands_that_copy_and_no_later_one(dsp, pauses):
    assert_caught(dsp, "spin_on_done_bit", "dma-in-flight", "bytes 1024 to 1025", pauses)


@pytest.mark.parametrize("row_bytes", [4 * KIB, 100])
def test_a_copy_whose_last_rows_are_unwritten_is_caught(dsp, row_bytes):
    text = f"bytes 61440 to {61440 + row_bytes}"
    assert_caught(dsp, "copy_unwritten_end", "uninitialized-read", text, row_bytes)


def test_an_unmap_must_come_after_the_wait(dsp):
    buffer = dsp.dev.alloc(4 * KIB)
    dsp.session.map(buffer, "fd_delayed")
    assert_caught(dsp, "unmap_early", "dma-in-flight", "is unmapped, but", buffer.fd)


@pytest.mark.parametrize(
    ("name", "action"), [("exit_early", "ends"), ("leave_worker_early", "returns")]
)
def test_a_worker_must_wait_before_it_ends_or_its_call_returns(dsp, name, action):
    assert (dsp.run(name), dsp.dev.findings()) == (0, [])
    with refused("dma-in-flight") as caught:
        dsp.run(name, wrong=True)
    assert f"{action}, but nobody has waited" in str(caught.value)
    file, line = sites(caught.value.finding)[-1].split(":")
    assert "Q6_dmstart_A" in linecache.getline(file, int(line))


@pytest.mark.parametrize("way", [0, 1, 2], ids=["range", "whole-cache", "instruction"])
@pytest.mark.parametrize(
    ("name", "missing"), [("bypass_unflushed", "flush"), ("read_behind_bypass", "invalidate")]
)
def test_dma_that_bypasses_the_cache_needs_a_flush_or_an_invalidate(dsp, name, missing, way):
    finding = assert_caught(dsp, name, "stale-cache", "bytes 300 to 301", way)
    assert finding.data["missing"] == missing
    assert missing.upper() in finding.hint


def test_dczeroa_zeroes_the_32_bytes_around_its_address(dsp):
    assert dsp.run("zero_a_line") == 0
    assert np.flatnonzero(dsp.y == 0).tolist() == list(range(64, 96))
