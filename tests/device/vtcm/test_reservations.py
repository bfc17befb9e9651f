"""Who gets VTCM, and who gives way."""

import pytest

import htpsim
from tests.support import KIB, MIB, filled, holdings, refused, room


def test_a_floor_takes_what_there_is(dev):
    dev.reserve_vtcm(MIB)
    granted = dev.reserve_vtcm(16 * MIB, min_size=4 * MIB)
    assert (granted.offset, granted.size) == (MIB, 7 * MIB)
    assert [(gap.offset, gap.size) for gap in granted.free] == [(0, 7 * MIB)]
    assert dev.stats().vtcm.free_bytes == 0


def test_a_refusal_waits_its_time_out_and_names_the_holders(dev):
    holder = dev.process("camera").reserve_vtcm(MIB, name="denoise")
    before, start_us = holdings(dev), dev.stats().time_us
    with refused("vtcm-exhausted") as caught:
        dev.reserve_vtcm(8 * MIB, priority=1, timeout_us=5000)
    assert dev.stats().time_us == start_us + 5000
    assert holdings(dev) == before
    assert holder in caught.value.objects
    assert "'denoise' of process 'camera', priority 192, not yieldable" in caught.value.detail


def test_gaps_between_reservations_are_fragmentation(dev):
    held = [dev.reserve_vtcm(2 * MIB) for _ in range(4)]
    held[0].close(), held[2].close()
    with refused("vtcm-fragmented") as caught:
        dev.reserve_vtcm(3 * MIB)
    assert caught.value.data["largest_gap_bytes"] == 2 * MIB


@pytest.mark.parametrize("priority", [192, 193])
def test_a_holder_yields_only_to_a_smaller_number(dev, priority):
    holder = dev.reserve_vtcm(8 * MIB, yieldable=True)
    with refused("vtcm-exhausted"):
        dev.reserve_vtcm(MIB, priority=priority)
    assert not holder.yielded


def test_a_holder_that_yields_finds_junk_when_it_returns(make_device):
    dev = make_device(mode="faithful")
    holder = dev.reserve_vtcm(8 * MIB, yieldable=True)
    tile = holder.alloc(256)
    tile.write(bytes(256))
    start_us = dev.stats().time_us
    winner = dev.process("urgent").reserve_vtcm(MIB, priority=100, timeout_us=900)
    assert (holder.yielded, dev.stats().time_us) == (True, start_us)
    for use in (tile.read, lambda: holder.alloc(128)):
        with refused("vtcm-yielded"):
            use()
    with refused("vtcm-exhausted"):
        holder.acquire()
    winner.close()
    holder.acquire()
    assert tile.read() != bytes(256)
    assert dev.findings()[-1].rule == "uninitialized-read"


def test_only_those_in_the_way_yield_and_the_least_urgent_first(dev):
    held = [dev.reserve_vtcm(2 * MIB, priority=p, yieldable=True) for p in (195, 196, 194, 197)]
    assert dev.reserve_vtcm(2 * MIB).offset == 6 * MIB
    assert [each.yielded for each in held] == [False, False, False, True]


def test_nobody_yields_to_a_request_that_fails_anyway(dev):
    dev.reserve_vtcm(MIB)
    willing = dev.reserve_vtcm(MIB, priority=200, yieldable=True)
    with refused("vtcm-exhausted"):
        dev.reserve_vtcm(8 * MIB)
    assert not willing.yielded


def test_a_kernel_with_no_reservation_borrows_what_is_free(dev):
    kernel, x, y = dev.kernel("copy"), filled(dev, range(9000)), room(dev, 9000)
    other = dev.process("other")
    other.reserve_vtcm(8 * MIB - 2 * KIB)
    assert kernel.invoke([x], [y]).dma_bytes == 2 * x.size_bytes
    assert y.read().tolist() == list(range(9000))
    other.reserve_vtcm(2 * KIB)
    with refused("vtcm-exhausted"):
        kernel.invoke([x], [y])


def test_a_kernel_needs_its_reservation_alive_and_held(dev):
    vtcm, x = dev.reserve_vtcm(8 * MIB, yieldable=True), room(dev, 4)
    kernel = dev.kernel("copy", reservation=vtcm)
    dev.reserve_vtcm(KIB, priority=1).close()
    with refused("vtcm-yielded"):
        kernel.invoke([x], [x])
    vtcm.close()
    with refused("use-after-free"):
        kernel.invoke([x], [x])


def test_a_reservation_takes_its_buffers_along(dev):
    vtcm = dev.reserve_vtcm(4096)
    tile = vtcm.alloc(128)
    vtcm.close()
    with refused("use-after-free") as caught:
        tile.write(b"x")
    assert f"was deleted with {vtcm.id}" in caught.value.detail


def test_fresh_scratch_gives_the_first_unwritten_range(dev):
    tile = dev.reserve_vtcm(MIB).alloc_2d(64, KIB)
    tile.write(bytes(60 * KIB))
    assert tile.read(size=60 * KIB) == bytes(60 * KIB)
    with refused("uninitialized-read") as caught:
        tile.read()
    assert (caught.value.data["offset"], caught.value.data["size"]) == (60 * KIB, 4 * KIB)


def test_junk_follows_the_seed_and_holds_still():
    def junk(seed):
        with htpsim.Device(mode="faithful", seed=seed) as dev:
            vtcm = dev.reserve_vtcm(4096)
            with vtcm.alloc(256) as earlier:
                earlier.write(bytes(256))
            tile = vtcm.alloc(256)
            assert tile.read() == tile.read() != bytes(256)
            return tile.read()

    assert junk(1) == junk(1) != junk(2)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"kind": "vtcm", "size": 128}, "needs a 'reservation'"),
        ({"size": 128, "reservation": "reservation-1"}, "go with kind 'vtcm'"),
        ({"kind": "vtcm", "reservation": "reservation-1", "blocks": 2}, "'block_size'"),
        ({"kind": "vtcm", "reservation": "reservation-1", "size": 8, "align": 129}, "power of two"),
    ],
)
def test_a_malformed_allocation_names_its_cause(rest, body, cause):
    rest.post("/reservations", json={"size": 4096})
    reply = rest.post("/buffers", json=body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_junk_in_several_places_is_added_up(local):
    tile = local.reserve_vtcm(4096).alloc(100)
    tile.write(bytes(10), offset=20)
    with refused("uninitialized-read") as caught:
        tile.read()
    assert caught.value.data == {"offset": 0, "size": 20, "unwritten_bytes": 90}


def test_a_yielded_buffer_is_not_blamed_on_the_new_holders_copy(local):
    ours = local.reserve_vtcm(8 * MIB, yieldable=True).alloc(128)
    theirs = local.reserve_vtcm(8 * MIB, priority=1).alloc(128)
    local.copy(local.alloc(128), theirs, wait=False)
    with refused("vtcm-yielded"):
        ours.write(b"x")
