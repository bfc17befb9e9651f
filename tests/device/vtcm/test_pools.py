"""Both pools, against TVM's own cases and against plain models."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import htpsim
from htpsim_device.memory.ranges import Span
from htpsim_device.vtcm.pools import AllocationRequest, BestFitPool, TvmPool
from tests.support import KIB, MIB, refused

P = MIB
FREE = "free"
# (size, offset or the refusal) allocates, and (FREE, offset) frees.
TVM_CASES = {
    "basic": [
        *[(P, 0), (FREE, 0), (2048, 0), (FREE, 0), (1024, P - 1024), (FREE, P - 1024)],
        *[(128, P - 128), (1024, P - 1152), (FREE, P - 128), (FREE, P - 1152), (1, "malformed")],
    ],
    "small_allocations": [(128, P - 128), (2048, 0), (P - 2176, 2048), (128, "vtcm-exhausted")],
    "no_free_vtcm": [(P, 0), (128, "vtcm-exhausted"), (1, "vtcm-exhausted")],
    "not_enough_free_vtcm": [(P - 2048, 0), (4096, "vtcm-exhausted")],
    "find_allocation": [(2048, 0), (2048, 2048), (FREE, 0), (4096, 4096)],
    "false_out_of_memory": [
        *[(128, P - 128), (128, P - 256), (FREE, P - 128), (256, "vtcm-fragmented"), (2048, 0)]
    ],
    "lost_alignment": [(2176, P - 2176), (128, P - 2304), (FREE, P - 2176), (2048, P - 2176)],
    "no_rounding": [(129, P - 129)],
}


def offset(buffer):
    return buffer.extents[0].offset


@pytest.mark.parametrize("case", TVM_CASES)
def test_tvms_cases(local, case):
    local.reserve_vtcm(2 * KIB)  # So that the pool's offsets are not the chip's.
    vtcm, live = local.reserve_vtcm(P, pool="tvm"), {}
    for size, expected in TVM_CASES[case]:
        if size == FREE:
            live.pop(expected).close()
        elif isinstance(expected, int):
            live[expected] = vtcm.alloc(size)
            assert offset(live[expected]) == expected
        else:
            with pytest.raises(htpsim.DeviceError) as caught:
                vtcm.alloc(size)
            assert (caught.value.rule or "malformed") == expected
    for buffer in live.values():
        buffer.close()
    assert offset(vtcm.alloc(P)) == 0


def test_tvm_frees_a_block_only_whole_and_once(local):
    """A buffer knows its own size, so TVM's free with a wrong size cannot be written."""
    vtcm = local.reserve_vtcm(P, pool="tvm")
    block = vtcm.alloc(4096)
    block.close()
    with refused("double-free"):
        block.close()
    assert [(gap.offset, gap.size) for gap in vtcm.free] == [(0, P)]


@pytest.mark.parametrize(
    ("size", "align"), [(1, 128), (127, 128), (129, 128), (1, 2048), (2047, 2048), (2049, 2048)]
)
def test_tvms_layer_above_rounds_to_the_alignment(local, size, align):
    assert offset(local.reserve_vtcm(P, pool="tvm").alloc(size, align=align)) % align == 0


@pytest.mark.parametrize("align", [129, 2049, 256])
def test_tvm_refuses_other_alignments(local, align):
    with pytest.raises(htpsim.InvalidRequest, match=str(align)):
        local.reserve_vtcm(P, pool="tvm").alloc(128, align=align)


def test_tvms_pool_needs_a_mebibyte_to_be_available(local):
    local.reserve_vtcm(7 * MIB + 2 * KIB)
    with refused("vtcm-exhausted"):
        local.reserve_vtcm(64 * KIB, pool="tvm")


def test_tvm_strides_a_2d_buffer_to_croutons(dev):
    vtcm = dev.reserve_vtcm(P, pool="tvm")
    grid = vtcm.alloc_2d(256, 256)
    assert (grid.size, grid.extents[1].offset, grid.extents[1].size) == (64 * KIB, 2048, 256)
    with refused("vtcm-exhausted") as caught:
        vtcm.alloc_2d(257, 256)
    data = caught.value.data
    assert (data["asked_bytes"], data["free_bytes"]) == (257 * 256, 512 * KIB)
    assert data["rounding_bytes"] == 513 * (2048 - 256)
    with pytest.raises(htpsim.InvalidRequest, match="cannot scatter"):
        vtcm.alloc_2d(2, 256, scattered=True)


def test_best_fit_rounds_aligns_and_takes_the_smallest_gap(dev):
    vtcm = dev.reserve_vtcm(8 * KIB)
    small, aligned = vtcm.alloc(1), vtcm.alloc(100, align=2048)
    assert [offset(each) for each in (small, aligned, vtcm.alloc(129))] == [0, 2048, 128]
    assert [(gap.offset, gap.size) for gap in vtcm.free] == [(384, 1664), (2176, 6016)]


def test_scattered_blocks_fit_where_one_range_does_not(dev):
    vtcm = dev.reserve_vtcm(8 * KIB)
    for block in [vtcm.alloc(KIB) for _ in range(8)][::2]:
        block.close()
    for request in (lambda: vtcm.alloc(4 * KIB), lambda: vtcm.alloc_2d(4, KIB)):
        with refused("vtcm-fragmented") as caught:
            request()
        assert caught.value.data["largest_gap_bytes"] == KIB
    with refused("vtcm-exhausted"):
        vtcm.alloc_2d(5, KIB, scattered=True)
    grid = vtcm.alloc_2d(4, KIB, scattered=True)
    assert [extent.offset for extent in grid.extents] == [0, 2048, 4096, 6144]
    data = random.Random(0).randbytes(4 * KIB)
    grid.write(data)
    assert grid.read() == data


def gaps_of(taken, capacity):
    edges = [0, *(edge for span in sorted(taken) for edge in (span.start, span.end)), capacity]
    return [(a, b - a) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def plain_best_fit(gaps, size, align):
    size = -(-size // 128) * 128
    for start, length in sorted(gaps, key=lambda gap: gap[::-1]):
        if (-start % align) + size <= length:
            return Span(start + -start % align, size)
    return None


def plain_tvm(gaps, size, align):
    if size % 2048 == 0:
        return plain_best_fit(gaps, size, 1)
    return Span(sum(gaps[-1]) - size, size) if gaps and gaps[-1][1] >= size else None


sizes = st.one_of(st.integers(128, 5000), st.sampled_from([2048, 4096, 8192]))
steps = st.lists(
    st.tuples(sizes, st.sampled_from([1, 256, 2048]), st.integers(-40, 20)), max_size=60
)


@pytest.mark.parametrize(
    ("pool_type", "model"), [(BestFitPool, plain_best_fit), (TvmPool, plain_tvm)]
)
@given(steps)
def test_a_pool_places_as_its_plain_model(pool_type, model, steps):
    capacity, taken = 32 * KIB, []
    pool = pool_type(Span(0, capacity))
    for size, align, victim in steps:
        if victim >= 0 and taken:
            pool.free([taken.pop(victim % len(taken))])
            continue
        expected = model(gaps_of(taken, capacity), size, align)
        placed = pool.place(
            AllocationRequest(size, align_bytes=align if pool_type is BestFitPool else None)
        )
        assert (placed and placed.taken[0]) == expected
        taken += placed.taken if placed else []
        assert pool.ranges.gaps() == gaps_of(taken, capacity)


def test_eight_threads_leave_the_pool_whole(dev):
    vtcm = dev.reserve_vtcm(MIB)

    def work(seed):
        chance, host = random.Random(seed), dev.alloc(16 * KIB)
        for _ in range(8):
            shape = chance.randint(1, 8), chance.randint(1, 2000)
            with vtcm.alloc_2d(*shape, scattered=chance.random() < 0.5) as grid:
                data = chance.randbytes(grid.size)
                host.write(data)
                dev.copy(host, grid, grid.size)
                assert grid.read() == data

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    assert [(gap.offset, gap.size) for gap in vtcm.free] == [(0, MIB)]
