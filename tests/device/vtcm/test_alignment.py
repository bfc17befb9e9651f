"""When a pool refuses a buffer, alignment is named as the cause if it is one, and only then."""

import pytest

import htpsim
from tests.support import KIB, MIB, refused, running


def test_six_tiles_budgeted_to_fill_vtcm_and_then_aligned():
    """ggml-org/llama.cpp#24918. The sizes are ours."""
    tile_bytes = 8 * MIB // 6 // 128 * 128
    padding_bytes = -tile_bytes % (2 * KIB)

    def carve(dsp, inputs, outputs):
        for _ in range(6):
            dsp.vtcm("uint8", tile_bytes, align=2 * KIB)

    with running(carve) as (_, kernel), refused("vtcm-fragmented") as caught:
        kernel.invoke([], [])
    error = caught.value
    assert error.data["alignment_bytes"] == 5 * padding_bytes == 3840
    assert "enough is free, but 3840 bytes are lost to alignment" in str(error)
    assert "3.75 KiB  lost to alignment" in str(error)
    assert "when you budget" in error.hint


def refusal(allocate, rule="vtcm-fragmented"):
    with pytest.raises(htpsim.RuleBroken) as caught:
        allocate()
    assert caught.value.rule == rule
    return caught.value.data["alignment_bytes"], "are lost to alignment" in str(caught.value)


def test_the_padding_of_earlier_buffers_can_shut_out_one_that_needs_none(local):
    vtcm = local.reserve_vtcm(8 * KIB)
    for _ in range(3):
        vtcm.alloc(KIB, align=2 * KIB)
    assert refusal(lambda: vtcm.alloc(5 * KIB)) == (2 * KIB, True)
    assert refusal(lambda: vtcm.alloc(5 * KIB + 1), "vtcm-exhausted") == (2 * KIB, False)
    vtcm.alloc(3 * KIB)


def test_scattered_blocks_lose_the_bytes_between_them(local):
    vtcm = local.reserve_vtcm(8 * KIB)
    assert refusal(lambda: vtcm.alloc_2d(5, KIB, scattered=True, align=2 * KIB)) == (4 * KIB, True)
    vtcm.alloc_2d(4, KIB, scattered=True, align=2 * KIB)


def test_holes_left_by_frees_are_not_blamed_on_alignment(local):
    vtcm = local.reserve_vtcm(8 * KIB)
    for tile in [vtcm.alloc(2 * KIB - 128, align=2 * KIB) for _ in range(4)][::2]:
        tile.close()
    assert refusal(lambda: vtcm.alloc(4 * KIB, align=2 * KIB)) == (256, False)
