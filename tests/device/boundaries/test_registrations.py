"""The ends, alignments, reference counts and owners of QNN's registrations."""

import pytest

from tests.device.boundaries.sides import PAGE, both_sides, device, refused_if
from tests.support import refused


@both_sides
def test_a_tensor_may_end_where_its_buffer_does(local, excess):
    with refused_if(excess, "out-of-bounds", 8000):
        local.context().register(local.alloc(100 - excess), "float32", 5, 80)


@pytest.mark.parametrize(
    ("dtype", "size"), [("uint8", 1), ("int16", 2), ("float32", 4), ("int64", 8)]
)
def test_an_offset_needs_the_alignment_of_one_element_and_no_more(local, dtype, size):
    ctx, buffer = local.context(), local.alloc(PAGE)
    for offset in range(2 * size + 1):
        with refused_if(offset % size, "misaligned"):
            ctx.register(buffer, dtype, 4, offset)


@both_sides
def test_the_whole_buffer_must_fit_the_address_space_however_small_the_tensor(excess):
    with device(address_space_bytes=2 * PAGE) as dev:
        ctx, buffer = dev.context(), dev.alloc(2 * PAGE + excess)
        with refused_if(excess, "address-space-exhausted", 8003):
            ctx.register(buffer, "uint8", 1)


@pytest.mark.parametrize("first", ["custom", "ion"])
@pytest.mark.parametrize("second", ["custom", "ion"])
@pytest.mark.parametrize("reuse", [False, True])
def test_a_buffer_has_two_handles_only_if_neither_is_ion(local, first, second, reuse):
    ctx, buffer = local.context(), local.alloc(PAGE)
    ctx.register(buffer, "uint8", 4, mem_type=first)
    with refused_if("ion" in (first, second), "duplicate-registration"):
        ctx.register(buffer, "uint8", 5, mem_type=second, reuse=reuse)


def test_a_tensor_is_registered_until_its_last_reference_is_closed(local):
    ctx, buffer = local.context(), local.alloc(PAGE)
    first, second = (ctx.register(buffer, "uint8", 4, reuse=True) for _ in range(2))
    first.close()
    with refused("duplicate-registration"):
        ctx.register(buffer, "uint8", 4)
    with refused("free-while-in-use"):
        buffer.close()
    second.close()
    ctx.register(buffer, "uint8", 4).close()
    assert buffer.close() == []


@both_sides
def test_a_double_close_names_the_first_if_it_is_among_the_latest_16(local, excess):
    ctx, buffer = local.context(), local.alloc(PAGE)
    _kept, *others = (ctx.register(buffer, "uint8", 4, reuse=True) for _ in range(17 + excess))
    for each in others:
        each.close()
    with refused("double-free") as caught:
        others[0].close()
    assert ("already" in str(caught.value)) == (not excess)


def test_a_process_registers_only_its_own_handle_in_its_own_context(local):
    other, mine = local.process("other"), local.alloc(PAGE)
    my_ctx, their_ctx, theirs = local.context(), other.context(), mine.share("other")
    for ctx, buffer in ((their_ctx, mine), (my_ctx, theirs), (other.inherit(my_ctx), theirs)):
        with refused("wrong-process"):
            ctx.register(buffer, "uint8", 4)
    registration, _ = my_ctx.register(mine, "uint8", 4), their_ctx.register(theirs, "uint8", 4)
    with refused("wrong-process"):
        other.inherit(registration).close()
    assert registration.close() == []
