"""The copy routine: TVM's plans, strides, descriptors, and copies in flight."""

import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import htpsim
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.limits import Limits
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.buffer import Layout
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.vtcm.calls import ListCopies, StartCopy
from htpsim_device.vtcm.dma import plan
from tests.support import KIB, MIB, refused, rules

QUARTERS = [(0, 64, 8), (8, 72, 8), (16, 80, 8), (24, 88, 8)]
UNEVEN = [(0, 64, 12), (12, 76, 4), (16, 80, 8)]


def moves(source, target, size):
    return plan.cut(*([p.span for p in Layout(*side).cut(0, size)] for side in (source, target)))


@pytest.mark.parametrize(
    ("source", "target", "size", "expected"),
    [
        (([0, 16], 16), ([64, 80], 16), 32, [(0, 64, 16), (16, 80, 16)]),
        (([0, 16], 16), ([64, 72, 80, 88], 8), 32, QUARTERS),
        (([0, 8, 16, 24], 8), ([64, 80], 16), 32, QUARTERS),
        (([0, 16], 16), ([64, 76], 12), 24, UNEVEN),
        (([0, 12], 12), ([64, 80], 16), 24, UNEVEN),
    ],
)
def test_tvms_micro_copies(source, target, size, expected):
    assert moves(source, target, size) == expected


@pytest.mark.parametrize(
    ("source", "target", "size", "expected"),
    [
        (([0, 16], 16), ([64, 80], 16), 32, [(0, 64, 32)]),
        (([0, 16], 12), ([64, 80], 12), 24, [(0, 64, 12), (16, 80, 12)]),
        (([0, 12], 12), ([64, 80], 16), 24, [(0, 64, 24)]),
        (([16, 0], 16), ([80, 64], 16), 32, [(0, 64, 32)]),
    ],
)
def test_tvms_macro_copies(source, target, size, expected):
    assert plan.merged(moves(source, target, size)) == expected


def buffer_of(dev, vtcm, form):
    if isinstance(form, tuple):
        return vtcm.alloc_2d(*form, align=8)
    return vtcm.alloc(form) if form > 0 else dev.alloc(-form, "heap")


@pytest.mark.parametrize(
    ("source", "target"),
    [(-8, 8), (8, (2, 4)), ((2, 4), 8), ((2, 4), -8), (-8, -16), ((3, 4), (4, 3))]
    + [(small, large) for small in (4, (2, 2)) for large in (8, (2, 4))],
)
def test_order_is_kept_between_any_two_forms(local, source, target):
    vtcm = local.reserve_vtcm(4 * KIB)
    src, dst = buffer_of(local, vtcm, source), buffer_of(local, vtcm, target)
    src.write(bytes(range(src.size)))
    local.copy(src, dst)
    assert dst.read(size=src.size) == bytes(range(src.size))


@pytest.mark.parametrize(
    ("source", "target", "size"),
    [(16, (2, 16), 24), ((2, 16), 16, 24), (-8, -4, 8)]
    + [(large, small, None) for large in (16, (2, 16)) for small in (8, (2, 4))],
)
def test_a_copy_must_fit_both_sides(local, source, target, size):
    vtcm = local.reserve_vtcm(4 * KIB)
    with refused("out-of-bounds"):
        local.copy(buffer_of(local, vtcm, source), buffer_of(local, vtcm, target), size)


def test_the_reply_has_the_merged_pieces(dev):
    vtcm, host = dev.reserve_vtcm(4 * KIB), dev.alloc(256)
    padded, dense = vtcm.alloc_2d(2, 100), vtcm.alloc_2d(2, 128)
    pieces = [
        [(piece.src, piece.dst, piece.size) for piece in dev.copy(host, grid, grid.size).pieces]
        for grid in (padded, dense)
    ]
    assert pieces == [[(0, 0, 100), (100, 128, 100)], [(0, 256, 256)]]
    assert (dev.stats().dma_bytes, dev.stats().copied_bytes) == (456, 0)
    assert rules(dev.close()) == ["leak"] * 4  # A finished copy is none.


@given(st.integers(0, 2**32))
def test_a_copy_moves_the_bytes_that_a_plain_loop_does(seed):
    chance = random.Random(seed)
    size, rows = chance.randint(0, 40), chance.randint(1, 6)
    offsets = [chance.randint(0, 50) for _ in range(2)]
    strides = [chance.randint(0, 50), size + chance.randint(0, 10)]
    with htpsim.Device() as dev:
        vtcm = dev.reserve_vtcm(256 * KIB)

        def some_buffer():
            block = chance.randint(1, 400)
            buffer = chance.choice(
                [
                    lambda: dev.alloc(400, chance.choice(["heap", "ion"])),
                    lambda: vtcm.alloc_2d(-(-400 // block), block, chance.random() < 0.5),
                ]
            )()
            buffer.write(chance.randbytes(buffer.size))
            return buffer

        src = some_buffer()
        dst = src if chance.random() < 0.3 else some_buffer()
        source, expected = src.read(), bytearray(dst.read())
        for row in range(rows):
            at, to = (
                offset + row * stride for offset, stride in zip(offsets, strides, strict=True)
            )
            expected[to : to + size] = source[at : at + size]
        places = dict(
            zip(
                ("src_offset", "dst_offset", "src_stride", "dst_stride"),
                offsets + strides,
                strict=True,
            )
        )
        dev.copy(src, dst, size, rows=rows, wait=chance.random() < 0.5, **places).wait()
        assert dst.read() == expected


@pytest.mark.parametrize(
    ("profile", "options", "field"),
    [
        ("SM8650", {"size": 2**24 - 1}, None),
        ("SM8650", {"size": 2**24}, "size"),
        ("SM8550", {"size": 65535, "rows": 2}, None),
        ("SM8550", {"size": 65536, "rows": 2}, "size"),
        ("SM8550", {"size": 8, "rows": 2, "src_stride": 65536}, "src_stride"),
        ("SM8650", {"size": 65536, "rows": 2, "dst_stride": 2**20}, None),
        ("SM8650", {"size": 1, "rows": 65536}, "rows"),
    ],
)
def test_descriptors_have_their_architectures_limits(profile, options, field):
    with htpsim.Device(profile) as dev:
        src, dst = dev.alloc(16 * MIB), dev.alloc(16 * MIB)
        if field is None:
            assert dev.copy(src, dst, **options).finished
            return
        with refused("dma-too-large") as caught:
            dev.copy(src, dst, **options)
        assert caught.value.data["field"] == field


def test_bytes_in_flight_cannot_be_touched(dev):
    src, tile = dev.alloc(KIB), dev.reserve_vtcm(4 * KIB).alloc(KIB)
    src.write(b"\x07" * KIB)
    copy = dev.copy(src, tile, 512, wait=False)
    dev.advance_clock(1e6)  # Time alone proves nothing.
    for touch in (
        lambda: tile.read(size=1),
        lambda: tile.write(b"x", 511),
        lambda: src.write(b"x"),
        lambda: dev.copy(tile, src, 8, dst_offset=600),
    ):
        with refused("dma-in-flight") as caught:
            touch()
        assert copy in caught.value.objects
    with refused("free-while-in-use"):
        src.close()
    src.read(), src.write(b"x", 512), tile.write(b"x", 512)
    copy.wait()
    assert tile.read(size=512) == b"\x07" * 512
    assert src.close() == []


def test_copies_take_their_turn_in_virtual_time(dev):
    src, dst = dev.alloc(2 * MIB), dev.alloc(2 * MIB)
    copies = [dev.copy(src, dst, MIB, dst_offset=at, wait=False) for at in (0, MIB)]
    assert dev.stats().time_us == 0
    copies[1].wait()
    assert dev.stats().time_us == pytest.approx(2 * copies[0].time_us)
    assert copies[0].id in [leak.objects[0] for leak in dev.close()]


def test_faithfully_an_early_reader_sees_the_old_bytes(make_device):
    dev = make_device(mode="faithful")
    src, dst = dev.alloc(MIB), dev.alloc(MIB)
    src.write(b"new")
    dev.copy(src, dst, wait=False)
    assert dst.read(size=3) == bytes(3)
    dev.advance_clock(1e6)
    assert dst.read(size=3) == b"new"
    assert set(rules(dev.findings())) == {"dma-in-flight"}


def test_a_restart_loses_a_copy_in_flight(dev):
    src, dst = dev.alloc(8), dev.alloc(8)
    src.write(b"x")
    copy = dev.copy(src, dst, wait=False)
    dev.restart()
    with refused("stale-after-restart"):
        copy.wait()
    assert (dst.read(), src.close(), copy.close()) == (bytes(8), [], [])


def test_a_thousand_small_copies_can_be_in_flight(local):
    data = np.arange(16 * 1024, dtype=np.uint16).astype(np.uint8)
    src, tile = local.alloc(data.size), local.reserve_vtcm(16 * KIB).alloc(data.size)
    src.write(data)
    places = ({"src_offset": at, "dst_offset": at} for at in range(0, data.size, 16))
    for copy in [local.copy(src, tile, 16, wait=False, **place) for place in places]:
        copy.wait()
    assert tile.read() == data.tobytes()


def test_finished_copies_keep_no_list_of_their_rows(local):
    frame = local.alloc(MIB)
    tracemalloc.start()
    copies = [local.copy(frame, frame, 1, rows=1000, src_stride=2).id for _ in range(10)]
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept_bytes < MIB
    local.restart()  # Nor are they anything to rebuild.
    assert not htpsim.Copy(local._link, copies[0]).stale


def test_only_the_latest_finished_copies_are_kept():
    device = SimulatedDevice(DeviceSpec(), limits=Limits(freed_histories=2))
    buffer = device.call(Alloc(size=8), Caller()).id
    for _ in range(5):
        device.call(StartCopy(src=buffer, dst=buffer), Caller())
    assert [copy.id for copy in device.call(ListCopies(), Caller())] == ["copy-4", "copy-5"]
