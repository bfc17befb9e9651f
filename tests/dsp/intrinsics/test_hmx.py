"""HMX multiplies as NumPy does, and refuses what it cannot do or what htpsim does not model."""

import numpy as np
import pytest

import htpsim
from tests.dsp.intrinsics.skel import line_of
from tests.support import KIB, filled, refused

INSTRUCTIONS = [
    "CLEAR",
    "BIAS",
    "ACTIVATION",
    "DEEP",
    "SINGLE",
    "WEIGHT",
    "STORE",
    "STORE_POSITIVE",
    "INTRINSICS",
]
OMISSIONS = [None, "lock", "power", "vtcm", "wait"]
TILE = 2 * KIB
# Where each operand lies in VTCM.
OUTPUT, SCALES, LEFT, RIGHT = 0, 2 * TILE, 4 * TILE, 40 * TILE
START = [("CLEAR", 0, 0), ("BIAS", SCALES, 0)]
ONE_TILE = [("ACTIVATION", LEFT, TILE - 1), ("WEIGHT", RIGHT, TILE - 1)]
STORE = [("STORE", OUTPUT, 0)]


def halves(*shape, seed):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float16)


def tiled(rows):
    """Return rows of 32 halves with each two interleaved, as bytes."""
    return rows.reshape(-1, 2, 32).transpose(0, 2, 1).flatten().view(np.uint8)


def outputs(dsp, program, left=(), right=(), scales=1, biases=0, omitted=None):
    """Run instructions on rows of activations and weights, and return the two output tiles."""
    dev, kernel = dsp
    memory = np.zeros(80 * TILE, np.uint8)
    columns = memory[SCALES:][:128].view(np.float16).reshape(32, 2)
    columns[:, 0], columns[:, 1] = scales, biases
    for start, rows in ((LEFT, left), (RIGHT, right)):
        raw = tiled(np.asarray(rows, np.float16))
        memory[start : start + raw.size] = raw
    words = np.ravel([(INSTRUCTIONS.index(name), *operands) for name, *operands in program])
    tensor = filled(dev, memory, "uint8")
    result = kernel.call(
        "hmx",
        instructions=filled(dev, words, "int32"),
        memory=tensor,
        omitted=OMISSIONS.index(omitted),
    )
    assert (result.status, result.findings) == (0, [])
    return (
        tensor.read()[: 2 * TILE].view("f2").reshape(2, 16, 32, 2).swapaxes(2, 3).reshape(2, 32, 32)
    )


def product(left, right):
    return left.astype(float) @ right.astype(float)


def assert_close(actual, exact):
    np.testing.assert_allclose(actual, exact, rtol=2.0**-11, atol=1e-4)


@pytest.mark.parametrize("tile_count", [1, 3, 32])
def test_a_deep_load_sums_the_products_of_its_tiles(dsp, tile_count):
    left, right = halves(tile_count, 32, 32, seed=1), halves(tile_count * 32, 32, seed=2)
    last = tile_count * TILE - 1
    program = [*START, ("DEEP", LEFT, last), ("WEIGHT", RIGHT, last), *STORE]
    assert_close(outputs(dsp, program, left, right)[0], product(np.hstack(left), right))


def test_products_add_up_until_a_store_or_a_clear(dsp):
    left, right = halves(32, 32, seed=1), halves(32, 32, seed=2)
    program = [*ONE_TILE, *START, *ONE_TILE * 2, *STORE, *ONE_TILE, ("STORE", OUTPUT + TILE, 0)]
    assert_close(
        outputs(dsp, program, left, right), [2 * product(left, right), product(left, right)]
    )


def test_a_store_scales_and_biases_each_column(dsp):
    left, right = halves(32, 32, seed=1), halves(32, 32, seed=2)
    scales, biases = halves(2, 32, seed=3)
    program = [*START, *ONE_TILE, *STORE, *ONE_TILE, ("STORE_POSITIVE", OUTPUT + TILE, 0)]
    exact = product(left, right) * scales + biases
    assert_close(outputs(dsp, program, left, right, scales, biases), [exact, exact.clip(0)])


@pytest.mark.parametrize(("first_row", "channels"), [(0, 32), (1, 32), (6, 8), (31, 24)])
def test_a_single_load_takes_a_window_of_rows_from_two_tiles(dsp, first_row, channels):
    left, right = halves(3, 32, 32, seed=1), halves(32, 32, seed=2)
    address = LEFT | (first_row & 30) << 6 | (first_row & 1) << 1
    window = ("SINGLE", address, 2 * TILE | 0x782 | (channels - 1) << 2)
    program = [*START, window, ("WEIGHT", RIGHT, channels * 64 - 1), *STORE]
    rows = np.vstack([left[0], left[2]])[first_row : first_row + 32]
    assert_close(
        outputs(dsp, program, left, right)[0], product(rows[:, :channels], right[:channels])
    )


@pytest.mark.parametrize("weights_range", [TILE - 1, TILE - 128])
def test_the_intrinsics_are_the_same_instructions(dsp, weights_range):
    left, right = halves(32, 32, seed=1), halves(32, 32, seed=2)
    program = [("INTRINSICS", 0, weights_range)]
    assert_close(outputs(dsp, program, left, right)[0], 2 * product(left, right))


def test_junk_times_zero_is_zero(dsp):
    junk = np.resize([np.nan, np.inf, -np.inf], (32, 32))
    assert not outputs(dsp, [*START, *ONE_TILE, *STORE], junk, np.zeros((32, 32))).any()


@pytest.mark.parametrize(
    ("program", "omitted", "reason"),
    [
        (START[:1], "lock", "does not hold HMX's lock"),
        (START[:1], "power", "no vote for its power"),
        ([("BIAS", SCALES + 128, 0)], None, "aligned to 256 bytes, but the address is 128 past"),
        ([("ACTIVATION", LEFT + 128, TILE - 1)], None, "activations must be aligned to 2048"),
        ([("SINGLE", LEFT + 4, 0x7FE)], None, "activations must be aligned to 2048"),
        ([ONE_TILE[0], ("WEIGHT", RIGHT + 64, TILE - 1)], None, "weights must be aligned to 128"),
        ([*START, ("STORE", OUTPUT + KIB, 0)], None, "output must be aligned to 2048"),
        ([("ACTIVATION", LEFT, 2 * TILE - 1)], None, "does not model HMX's activations"),
        ([("DEEP", LEFT, 33 * TILE - 1)], None, "for 1 to 32 tiles"),
        ([("SINGLE", LEFT, 0x77E)], None, "does not model HMX's :single activations"),
        ([*START, ("STORE", OUTPUT, 1)], None, "does not model HMX's store"),
        ([("BIAS", LEFT, 0)], None, "so they must be zero"),
        (ONE_TILE[1:], None, "no activations before them"),
        ([ONE_TILE[0], ("WEIGHT", RIGHT, KIB - 1)], None, "must be 0x7ff, but it is 0x3ff"),
        (STORE, None, "before this thread had loaded any scales"),
    ],
)
def test_a_misuse_ends_the_session_with_its_line(dsp, program, omitted, reason):
    with pytest.raises(htpsim.RuleBroken, match=reason) as caught:
        outputs(dsp, program, np.ones((32, 32)), omitted=omitted)
    assert caught.value.rule == "kernel-crashed"
    assert line_of(program[-1][0]) in str(caught.value)


@pytest.mark.parametrize(
    ("program", "omitted", "text"),
    [
        (START, "vtcm", "works only on VTCM"),
        (ONE_TILE[:1], "vtcm", "works only on VTCM"),
        ([("DEEP", 254 * KIB, 2 * TILE - 1)], None, "past the end"),
        ([ONE_TILE[0], ("WEIGHT", 256 * KIB, TILE - 1)], None, "past the end"),
        ([*START, ("STORE", 256 * KIB, 0)], None, "past the end"),
    ],
)
def test_an_operand_must_lie_in_granted_vtcm(dsp, program, omitted, text):
    with pytest.raises(htpsim.RuleBroken, match=text) as caught:
        outputs(dsp, program, omitted=omitted)
    assert caught.value.rule == "out-of-bounds"
    assert line_of(program[-1][0]) in str(caught.value)


@pytest.mark.parametrize(
    "program",
    [START, ONE_TILE[:1], [("SINGLE", LEFT, 0x7FE)], ONE_TILE, [*START, *STORE]],
    ids=lambda program: program[-1][0],
)
def test_an_operand_must_not_be_the_target_of_a_copy_in_flight(dsp, program):
    with refused("dma-in-flight") as caught:
        outputs(dsp, program, omitted="wait")
    assert line_of(program[-1][0]) in str(caught.value)
