"""DSP code takes VTCM from the same manager as every other user of the device."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.dsp.services.scenarios import Scenarios, assert_caught, device, marked, sites
from tests.support import KIB, MIB, refused, rules


def used_bytes(dev):
    return dev.stats().vtcm.used_bytes


def test_a_context_is_a_reservation_that_outlasts_its_call(dsp):
    assert dsp.run("acquire", 3 * MIB) == 0
    assert dsp.words(1) == [used_bytes(dsp.dev)] == [3 * MIB]
    with refused("vtcm-exhausted") as caught:
        dsp.dev.reserve_vtcm(6 * MIB)
    assert marked("acquire", "mistake") in sites(caught.value.finding)
    assert dsp.run("release") == 0
    assert (used_bytes(dsp.dev), dsp.dev.stats().vtcm.peak_bytes) == (0, 3 * MIB)


def test_a_grant_may_be_as_small_as_its_floor(dsp):
    dsp.dev.reserve_vtcm(5 * MIB + 2 * KIB)
    assert dsp.run("query") == 0
    assert dsp.words(4) == [8 * MIB, 3 * MIB - 2 * KIB, MIB, 2]
    assert dsp.run("acquire", 8 * MIB, MIB) == 0
    assert dsp.words(1) == [3 * MIB - 2 * KIB]
    assert dsp.dev.findings() == []


@pytest.mark.parametrize(("timeout_us", "text"), [(0, "without waiting"), (200, "waited 200 us")])
def test_a_request_with_no_room_fails_and_names_the_holder(dsp, timeout_us, text):
    holder = dsp.dev.reserve_vtcm(6 * MIB)
    assert dsp.run("acquire", 4 * MIB, 0, timeout_us) == 0
    assert dsp.words(1) == [0]
    [finding] = dsp.dev.findings()
    assert finding.rule == "vtcm-exhausted"
    assert sites(finding)[-1] == marked("acquire", "mistake")
    assert text in finding.detail
    assert holder.id in finding.objects
    assert [entry.call for entry in dsp.dev.journal()].count("dsp_acquire_vtcm") == 1


def test_more_than_the_chip_has_fails_at_once_whatever_the_timeout(dsp):
    assert dsp.run("acquire", 9 * MIB, 0, 2**31 - 1) == 0
    assert "HAP_compute_res_query_VTCM" in dsp.dev.findings()[0].hint


def test_a_yieldable_reservation_gives_way_to_dsp_code(dsp):
    background = dsp.dev.reserve_vtcm(8 * MIB, priority=200, yieldable=True)
    assert dsp.run("acquire", MIB) == 0
    assert dsp.words(1) == [MIB]
    assert background.yielded


def test_a_waiter_gets_what_the_host_releases(dsp):
    holder = dsp.dev.reserve_vtcm(8 * MIB)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(dsp.run, "acquire", MIB, 0, 30_000_000)
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        holder.close()
        assert waiting.result() == 0
    assert dsp.words(1) == [MIB]


@pytest.mark.parametrize(("priority", "granted_bytes"), [(193, 8 * MIB), (192, 0)])
def test_only_a_more_urgent_request_sets_off_a_release_callback(dsp, priority, granted_bytes):
    assert dsp.run("hold", 8 * MIB, priority, True) == 0
    rival = Scenarios(dsp.dev)
    assert rival.run("acquire", 8 * MIB, 0, 200) == 0
    assert rival.words(1) == [granted_bytes]
    details = [finding.detail for finding in dsp.dev.findings()]
    assert ["as urgent or more" in each for each in details] == ([] if granted_bytes else [True])


def test_two_sessions_take_turns_through_release_callbacks_and_both_finish(dsp):
    first, second, bursts = dsp, Scenarios(dsp.dev), 5
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(
            lambda each, n: each.run("take_turns", bursts, n), (first, second), (1, 2)
        )
        assert list(statuses) == [0, 0]
    assert dsp.dev.findings() == []
    turns = [
        entry.request["context"]
        for entry in dsp.dev.journal()
        if entry.call == "dsp_acquire_cached"
    ]
    assert sorted(turns) == [1] * bursts + [2] * bursts
    assert len(list(itertools.groupby(turns))) > bursts


def test_cached_contexts_hold_nothing_until_acquired_and_lie_apart_if_they_can(dsp):
    assert dsp.run("hold_cached", 4 * MIB, False) == 0
    assert used_bytes(dsp.dev) == 0
    assert Scenarios(dsp.dev).run("hold_cached", 4 * MIB, True) == 0
    assert dsp.run("acquire_cached") == 0
    assert used_bytes(dsp.dev) == 8 * MIB


def test_a_cached_context_shrinks_to_its_floor_beside_a_holder_that_never_gives_way(dsp):
    dsp.dev.reserve_vtcm(3 * MIB)
    assert dsp.run("hold_cached", 8 * MIB, True, MIB) == 0
    assert (used_bytes(dsp.dev), dsp.dev.findings()) == (8 * MIB, [])


def test_the_host_is_told_that_it_cannot_wait_for_a_release_callback(dsp):
    assert dsp.run("hold", 8 * MIB, 200, True) == 0
    with refused("vtcm-exhausted") as caught:
        dsp.dev.reserve_vtcm(KIB)
    assert "only DSP code" in caught.value.hint


def test_a_waiter_gets_the_vtcm_of_a_session_that_crashes(dsp):
    assert dsp.run("hold", 8 * MIB, 100) == 0
    rival = Scenarios(dsp.dev)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(rival.run, "acquire", MIB, 0, 30_000_000)
        with refused("kernel-crashed"):
            dsp.run("lock_twice", wrong=True)
        assert waiting.result() == 0
    assert used_bytes(dsp.dev) == MIB


def test_a_fault_fails_an_acquire(dsp):
    dsp.dev.inject("reserve_vtcm")
    assert dsp.run("acquire", MIB) == 0
    assert (dsp.words(1), rules(dsp.dev.findings())) == ([0], ["injected-fault"])


def test_fresh_vtcm_holds_junk_that_the_seed_decides():
    def junk(seed):
        with device(seed=seed) as dev:
            dsp = Scenarios(dev)
            assert dsp.run("copy_out_junk") == 0
            assert dev.findings() == []
            return dsp.y.tobytes()

    assert junk(1) == junk(1) != junk(2)
    assert len(set(junk(1))) == 256


def test_a_byte_that_equals_the_junk_still_counts_as_written(dsp):
    assert (dsp.run("store_one_byte_to_each_vector"), dsp.dev.findings()) == (0, [])


@pytest.mark.parametrize("released", [False, True])
def test_a_context_that_is_open_when_its_skel_closes_is_a_leak(dsp, released):
    dsp.run("acquire", MIB)
    if released:
        dsp.run("release")
    dsp.kernel.close()
    leaks = [
        (each.rule, marked("acquire", "mistake") in each.detail) for each in dsp.dev.findings()
    ]
    assert leaks == ([] if released else [("leak", True)])
    assert used_bytes(dsp.dev) == 0


def test_a_restart_frees_a_context_and_blames_nobody(dsp):
    dsp.run("acquire", MIB)
    dsp.dev.restart()
    dsp.kernel.close()
    assert (used_bytes(dsp.dev), dsp.dev.findings()) == (0, [])


def test_the_hmx_lock_needs_a_held_context_and_keeps_other_threads_out(dsp):
    assert dsp.run("hmx_lock") == 0
    assert dsp.dev.findings() == []


@pytest.mark.parametrize(
    ("name", "rule", "text"),
    [
        ("past_the_grant", "out-of-bounds", "ends 1 byte past the end of the VTCM of"),
        ("use_after_release", "use-after-free", "was released at"),
        ("use_before_acquire_cached", "vtcm-yielded", "has not been acquired"),
        ("use_after_release_cached", "vtcm-yielded", "was given back at"),
        ("read_junk", "uninitialized-read", "bytes 200 to 201"),
        ("read_what_a_release_lost", "uninitialized-read", "bytes 0 to 1"),
        ("release_twice", "double-free", "is freed again"),
        ("release_address_twice", "double-free", "is freed again"),
        ("release_inner_address", "bad-free", "at offset 1 of the VTCM of"),
        ("release_no_context", "bad-free", "has no context 0"),
        ("serialize", "kernel-crashed", "does not model"),
    ],
)
def test_a_mistake_is_caught_at_its_line_and_its_twin_is_not(dsp, name, rule, text):
    assert_caught(dsp, name, rule, text)


def test_six_tiles_budgeted_to_fill_vtcm_and_then_aligned(dsp):
    """ggml-org/llama.cpp#24918, for code that carves up a grant by itself. The sizes are ours."""
    tile_bytes = 8 * MIB // 6 // 128 * 128
    padding_bytes = -tile_bytes % (2 * KIB)
    finding = assert_caught(dsp, "six_aligned_tiles", "out-of-bounds", "past the end of the VTCM")
    assert finding.data["excess_bytes"] == 6 * tile_bytes + 5 * padding_bytes - 8 * MIB
