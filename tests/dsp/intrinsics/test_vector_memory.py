"""Gathers, scatters and masked stores: what qemu does not model, and the checks on them."""

import numpy as np
import pytest

import htpsim
from tests.dsp.intrinsics import cases
from tests.dsp.intrinsics.prototypes import INTEGER
from tests.dsp.intrinsics.skel import line_of
from tests.support import KIB, refused, room

TOUCHES = ["MASKED_STORE", "GATHER_FROM", "GATHER_TO", "SCATTER"]
VTCM_BYTES = 256 * KIB


def offsets_of(intrinsic, record):
    raw = record["operands"][cases.position_of(intrinsic, "Mu") + 1]
    if "MWw" in intrinsic.name:
        return raw.view("u4").reshape(2, 32).T.flatten()
    return raw[:128].view(f"u{cases.element_bytes(intrinsic)}")


def memory_after(intrinsic, record, last_offset):
    """Return the memory that a gather or a scatter leaves, working one byte at a time."""
    memory, size = record["memory"].copy(), cases.element_bytes(intrinsic)
    operands = dict(
        zip((each.name for each in intrinsic.parameters), record["operands"], strict=False)
    )
    enabled = operands.get("Qs", np.ones(128))
    for index, offset in enumerate(offsets_of(intrinsic, record)):
        if offset > last_offset:
            continue
        element = memory[cases.REGION_START + offset :][:size]
        lane = slice(index * size, index * size + size)
        if "gather" in intrinsic.name:
            to, value = memory[operands["Rs"][0] & 128 :][lane], element
        else:
            to, value = element, operands["Vw"][lane]
        if "scatteracc" in intrinsic.name:
            value = (value.view(f"u{size}") + element.view(f"u{size}")).view("u1")
        to[:] = np.where(enabled[lane], value, to)
    return memory


@pytest.mark.parametrize(
    "intrinsic", [*filter(cases.has_region, INTEGER)], ids=lambda each: each.name
)
def test_elements_beyond_the_region_are_dropped(run, intrinsic):
    """qemu ignores the region's length, and keeps the low bits of a gather's destination."""
    records = cases.integer_records(intrinsic)[::16].copy()
    limit = cases.position_of(intrinsic, "Mu")
    records["operands"][:, limit].view("u4")[:] = 252
    records["operands"][:, limit + 1, :4] = 0xFF  # A negative offset.
    records["operands"][:, limit + 1, 4:12].view("u4")[:] = 252, 256  # The last, and one beyond.
    if "gather" in intrinsic.name:
        records["operands"][:, 0, 0] |= 12
    expected = [memory_after(intrinsic, record, 252) for record in records]
    np.testing.assert_array_equal(run(records)["memory"], expected)


def touch(dsp, instruction, offset, in_vtcm):
    dev, kernel = dsp
    memory = room(dev, 100, "uint8")
    number = TOUCHES.index(instruction)
    kernel.call("touch", instruction=number, offset=offset, in_vtcm=in_vtcm, memory=memory)
    return memory.read()


def assert_caught(dsp, instruction, offset, in_vtcm, text):
    with pytest.raises(htpsim.RuleBroken, match=text) as caught:
        touch(dsp, instruction, offset, in_vtcm)
    assert caught.value.rule == "out-of-bounds"
    assert line_of(instruction) in str(caught.value)


@pytest.mark.parametrize("instruction", TOUCHES)
def test_the_last_word_of_a_grant_may_be_touched(dsp, instruction):
    touch(dsp, instruction, VTCM_BYTES - 4, in_vtcm=True)
    assert dsp[0].findings() == []


@pytest.mark.parametrize("instruction", TOUCHES)
def test_the_word_after_a_grant_is_caught_at_its_line(dsp, instruction):
    assert_caught(dsp, instruction, VTCM_BYTES, True, "past the end")


@pytest.mark.parametrize("instruction", TOUCHES[1:])
def test_a_gather_or_a_scatter_outside_vtcm_is_caught_at_its_line(dsp, instruction):
    assert_caught(dsp, instruction, 0, False, "works only on VTCM")


def test_a_masked_store_is_checked_by_the_bytes_that_it_enables(dsp):
    assert touch(dsp, "MASKED_STORE", 96, in_vtcm=False).tolist() == [0] * 96 + [1] * 4
    assert dsp[0].findings() == []
    assert_caught(dsp, "MASKED_STORE", 100, False, "past the end")


@pytest.mark.parametrize("copies_to_vtcm", [True, False], ids=["target", "source"])
@pytest.mark.parametrize("instruction", TOUCHES)
def test_an_element_races_with_a_copy_of_its_own_bytes_only(dsp, instruction, copies_to_vtcm):
    dev, kernel = dsp
    number = TOUCHES.index(instruction)

    def race(offset):
        kernel.call("race", instruction=number, offset=offset, copies_to_vtcm=copies_to_vtcm)

    race(60)
    race(68)
    assert dev.findings() == []
    if instruction == "GATHER_FROM" and not copies_to_vtcm:  # Both only read.
        race(64)
        assert dev.findings() == []
        return
    with refused("dma-in-flight") as caught:
        race(64)
    assert "bytes 64 to 68" in str(caught.value)
    assert line_of(f"race {number}") in str(caught.value)
