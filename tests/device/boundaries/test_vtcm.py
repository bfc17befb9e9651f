"""The ends of VTCM, pools, priorities and DMA descriptors, and copies that lose their VTCM."""

import pytest

import htpsim
from tests.device.boundaries.sides import both_sides, malformed_if, refused_if
from tests.support import KIB, MIB, declared, refused, rules

CROUTON = 2 * KIB


@both_sides
def test_a_reservation_may_take_all_that_is_left(local, excess):
    local.reserve_vtcm(1)  # It takes a whole crouton.
    with refused_if(excess, "vtcm-exhausted"):
        assert local.reserve_vtcm(8 * MIB - CROUTON + excess).offset == CROUTON


@both_sides
def test_a_floor_may_be_all_that_is_left(local, excess):
    local.reserve_vtcm(6 * MIB)
    with refused_if(excess, "vtcm-exhausted"):
        assert local.reserve_vtcm(8 * MIB, 2 * MIB + excess).size == 2 * MIB


@both_sides
def test_a_floor_may_equal_the_size(local, excess):
    with malformed_if(excess, "min_size"):
        local.reserve_vtcm(KIB, KIB + excess)


@both_sides
def test_vtcm_is_fragmented_if_just_enough_is_free(local, excess):
    first, _ = local.reserve_vtcm(MIB), local.reserve_vtcm(6 * MIB)
    first.close()
    with refused("vtcm-exhausted" if excess else "vtcm-fragmented"):
        local.reserve_vtcm(2 * MIB + excess)


@both_sides
def test_tvms_pool_starts_with_exactly_a_mebibyte(local, excess):
    local.reserve_vtcm(7 * MIB + excess)
    with refused_if(excess, "vtcm-exhausted") as caught:
        local.reserve_vtcm(KIB, pool="tvm")
    assert not excess or caught.value.data["asked_bytes"] == MIB


@both_sides
def test_only_more_than_all_of_vtcm_is_too_much_for_the_chip(local, excess):
    local.reserve_vtcm(1)
    with refused("vtcm-exhausted") as caught:
        local.reserve_vtcm(8 * MIB + excess)
    assert ("The chip has less" in caught.value.hint) == bool(excess)


@pytest.mark.parametrize(("priority", "legal"), [(0, False), (1, True), (255, True), (256, False)])
def test_a_priority_is_from_1_to_255(local, priority, legal):
    with malformed_if(not legal, "priority"):
        local.reserve_vtcm(KIB, priority=priority)


@both_sides
def test_a_holder_yields_to_the_next_smaller_number_but_not_to_its_own(local, excess):
    holder = local.process("other").reserve_vtcm(8 * MIB, priority=100, yieldable=True)
    with refused_if(excess, "vtcm-exhausted"):
        local.reserve_vtcm(KIB, priority=99 + excess)
    assert holder.yielded == (not excess)


@both_sides
def test_a_graph_runs_at_priority_192(local, excess):
    graph = declared(local.context(), vtcm_bytes=MIB)
    local.reserve_vtcm(8 * MIB, priority=193 - excess, yieldable=True)
    with refused_if(excess, "vtcm-exhausted"):
        graph.run({"x": [0, 0, 0, 0]})


@both_sides
def test_a_holder_yields_only_if_its_bytes_are_needed(local, excess):
    below, above = (local.reserve_vtcm(4 * MIB, priority=p, yieldable=True) for p in (200, 250))
    local.reserve_vtcm(4 * MIB + excess)
    assert (below.yielded, above.yielded) == (bool(excess), True)


@pytest.mark.parametrize("loss", ["yield", "yield to a graph", "free"])
@pytest.mark.parametrize("direction", ["into", "out of"])
def test_a_copy_finishes_before_its_vtcm_goes_to_another(loss, direction):
    with htpsim.Device(mode="faithful") as dev:
        vtcm, host = dev.reserve_vtcm(8 * MIB, priority=200, yieldable=True), dev.alloc(3)
        tile = vtcm.alloc(3)
        src, dst = (host, tile) if direction == "into" else (tile, host)
        src.write(b"old")
        copy = dev.copy(src, dst, wait=False)
        if loss == "yield to a graph":
            declared(dev.context(), vtcm_bytes=MIB).run({"x": [0, 0, 0, 0]})
            assert copy.finished
        elif loss == "free":
            tile.close()
            assert copy.finished
        heir = dev.process("other").reserve_vtcm(MIB).alloc(3)
        heir.write(b"new")
        assert copy.finished
        assert (heir.read(), host.read()) == (b"new", b"old")
        assert "dma-in-flight" not in rules(dev.findings())


def test_a_copy_in_a_reservation_that_stays_is_left_in_flight(local):
    local.reserve_vtcm(4 * MIB, priority=200, yieldable=True)
    copy = local.copy(local.alloc(3), local.reserve_vtcm(4 * MIB).alloc(3), wait=False)
    local.reserve_vtcm(4 * MIB)
    assert not copy.finished


def test_vtcm_is_used_only_by_its_own_process_and_session(local):
    vtcm, other = local.reserve_vtcm(KIB), local.process("other")
    tile = vtcm.alloc(4)
    tile.write(bytes(4))
    for use in (lambda: other.inherit(vtcm).alloc(4), lambda: other.copy(tile, other.alloc(4))):
        with refused("wrong-process"):
            use()
    with pytest.raises(htpsim.InvalidRequest, match="cannot reach"):
        local.kernel("copy", session=local.session()).invoke([tile], [tile])
    local.kernel("copy").invoke([tile], [tile])


@both_sides
@pytest.mark.parametrize("pool", ["best-fit", "tvm"])
def test_a_pool_can_be_filled_to_its_last_byte(local, pool, excess):
    vtcm = local.reserve_vtcm(MIB, pool=pool)
    vtcm.alloc(128)
    with refused_if(excess, "vtcm-exhausted"):
        vtcm.alloc(MIB - 128 + excess)


@both_sides
def test_a_pool_is_fragmented_if_just_enough_is_free(local, excess):
    vtcm = local.reserve_vtcm(3 * KIB)
    first, _ = vtcm.alloc(KIB), vtcm.alloc(KIB)
    first.close()
    with refused("vtcm-exhausted" if excess else "vtcm-fragmented"):
        vtcm.alloc(2 * KIB + excess)


@both_sides
def test_rounding_is_blamed_if_the_bytes_asked_for_would_just_fit(local, excess):
    vtcm = local.reserve_vtcm(KIB)
    vtcm.alloc(1)
    with refused("vtcm-exhausted") as caught:
        vtcm.alloc(KIB - 1 + excess)
    assert ("but for rounding" in caught.value.hint) == (not excess)


@both_sides
def test_alignment_is_blamed_if_the_buffer_would_just_fit_without_it(local, excess):
    vtcm = local.reserve_vtcm(4 * CROUTON)
    hole, *_ = (vtcm.alloc(size, align=CROUTON) for size in (CROUTON, KIB, CROUTON))
    hole.close()
    with refused("vtcm-fragmented") as caught:
        vtcm.alloc(CROUTON + KIB + excess)
    assert ("are lost to alignment" in str(caught.value)) == (not excess)


@both_sides
def test_tvms_highest_gap_is_blamed_if_a_lower_one_would_just_fit(local, excess):
    vtcm = local.reserve_vtcm(MIB, pool="tvm")
    top, _ = vtcm.alloc(128), vtcm.alloc(MIB - 128 - 384)
    top.close()
    with refused("vtcm-fragmented") as caught:
        vtcm.alloc(384 + excess)
    assert ("only in its highest gap" in str(caught.value)) == (not excess)


@both_sides
def test_an_aligned_buffer_may_end_where_its_gap_does(local, excess):
    vtcm = local.reserve_vtcm(2 * CROUTON)
    vtcm.alloc(1)
    with refused_if(excess, "vtcm-fragmented"):
        vtcm.alloc(CROUTON + excess, align=CROUTON)


@both_sides
def test_tvms_smallest_buffer_has_128_bytes(local, excess):
    with malformed_if(excess, "the least is 128"):
        local.reserve_vtcm(MIB, pool="tvm").alloc(128 - excess)


@pytest.mark.parametrize(("align", "legal"), [(128, 1), (256, 0), (1024, 0), (2048, 1), (4096, 0)])
def test_tvm_aligns_up_to_128_or_to_2048(local, align, legal):
    with malformed_if(not legal, "TVM aligns"):
        local.reserve_vtcm(MIB, pool="tvm").alloc(128, align=align)


@pytest.mark.parametrize(("at", "written"), [(9, False), (10, True), (11, True), (12, False)])
def test_only_the_bytes_that_were_written_may_be_read(local, at, written):
    tile = local.reserve_vtcm(KIB).alloc(100)
    tile.write(b"ab", 10)
    with refused_if(not written, "uninitialized-read"):
        tile.read(at, 1)


@pytest.mark.parametrize(
    ("at", "busy"), [(9, 0), (10, 1), (14, 1), (15, 0), (19, 0), (20, 1), (24, 1), (25, 0)]
)
def test_a_copy_in_flight_holds_its_rows_and_nothing_between_them(local, at, busy):
    src, dst = local.alloc(100), local.alloc(100)
    rows = {"src_offset": 10, "dst_offset": 10, "src_stride": 10, "dst_stride": 10, "rows": 2}
    local.copy(src, dst, 5, wait=False, **rows)
    src.read(at, 1)
    for access in (
        lambda: dst.read(at, 1),
        lambda: dst.write(b"x", at),
        lambda: src.write(b"x", at),
    ):
        with refused_if(busy, "dma-in-flight"):
            access()


@both_sides
@pytest.mark.parametrize("side", ["src", "dst"])
def test_a_copys_last_row_may_end_where_its_buffer_does(local, side, excess):
    place = {f"{side}_offset": 15 + excess, f"{side}_stride": 40}
    with refused_if(excess, "out-of-bounds"):
        local.copy(local.alloc(100), local.alloc(100), 5, rows=3, **place)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("share_of_time", "seen"), [(0.999, b"\0"), (1, b"x")])
def test_a_copys_bytes_arrive_just_when_its_time_is_up(restart, share_of_time, seen):
    with htpsim.Device(mode="faithful") as dev:
        src, dst = dev.alloc(1), dev.alloc(1)
        src.write(b"x")
        dev.advance_clock(dev.copy(src, dst, wait=False).time_us * share_of_time)
        if restart:
            dev.restart()
        assert dst.read() == seen


def test_one_row_overlaps_no_other_whatever_its_stride(local):
    assert local.copy(local.alloc(100), local.alloc(100), 5, dst_stride=1).finished


@both_sides
def test_a_copys_target_rows_may_touch_but_not_overlap(local, excess):
    with malformed_if(excess, "overlap"):
        local.copy(local.alloc(100), local.alloc(100), 5, rows=2, dst_stride=5 - excess)


@both_sides
@pytest.mark.parametrize(
    ("profile", "field", "most", "others"),
    [
        ("SM8550", "size", 2**24 - 1, {}),
        ("SM8550", "size", 2**16 - 1, {"rows": 2}),
        ("SM8550", "src_stride", 2**16 - 1, {"rows": 2, "size": 1}),
        ("SM8550", "dst_stride", 2**16 - 1, {"rows": 2, "size": 1}),
        ("SM8650", "src_stride", 2**24 - 1, {"rows": 2, "size": 1}),
        ("SM8650", "dst_stride", 2**24 - 1, {"rows": 2, "size": 1}),
        ("SM8650", "rows", 2**16 - 1, {"size": 1}),
    ],
)
def test_each_field_of_a_descriptor_holds_its_largest_value(profile, field, most, others, excess):
    with htpsim.Device(profile) as dev, refused_if(excess, "dma-too-large"):
        dev.copy(dev.alloc(17 * MIB), dev.alloc(17 * MIB), **others, **{field: most + excess})
