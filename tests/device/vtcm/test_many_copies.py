"""Many copies in flight at once: the right one is blamed, and the work grows with their number."""

import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import htpsim
from htpsim_device.memory.ranges import Span
from htpsim_device.vtcm.dma import span_index
from tests.benchmarks.device import COPIES_IN_FLIGHT
from tests.support import KIB, refused


def function_calls(job, count):
    """A measure of work that does not depend on the machine's load."""
    calls = 0

    def counting(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(counting)
    try:
        job(count)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("job", COPIES_IN_FLIGHT.values(), ids=COPIES_IN_FLIGHT)
def test_four_times_the_copies_are_four_times_the_work(job):
    job(1)  # The first call builds what later ones reuse.
    assert function_calls(job, 200) < 4.2 * function_calls(job, 50)


def test_a_thousand_copies_can_arrive_at_once(local):
    data = random.Random(0).randbytes(1000)
    src, dst = local.alloc(1001), local.alloc(1000)
    src.write(data)
    places = ({"src_offset": at, "dst_offset": at} for at in range(1000))
    copies = [local.copy(src, dst, 1, wait=False, **place) for place in places]
    local.advance_clock(1e6)
    src.write(b"x", 1000)
    for copy in copies:
        copy.wait()
    assert dst.read() == data


def test_the_copy_of_the_first_conflicting_byte_is_blamed(local):
    src, dst = local.alloc(KIB), local.alloc(KIB)
    places = ((600, 100), (100, 3), (300, 64))
    copies = {at: local.copy(src, dst, size, dst_offset=at, wait=False) for at, size in places}
    for at, size in sorted(places):
        with refused("dma-in-flight") as caught:
            dst.read()
        assert copies[at] in caught.value.objects
        assert (caught.value.data["offset"], caught.value.data["size"]) == (at, size)
        copies[at].wait()
    assert dst.read() == bytes(KIB)


def test_a_source_is_watched_until_its_last_reader_is_waited_for(local):
    src, dst = local.alloc(8), local.alloc(16)
    first, second = (local.copy(src, dst, dst_offset=at, wait=False) for at in (0, 8))
    second.wait()
    with refused("dma-in-flight") as caught:
        src.write(b"x")
    assert first in caught.value.objects
    first.wait()
    src.write(b"x")


@pytest.mark.parametrize(("copies", "findings"), [(2, 2), (8, 8), (9, 8)])
def test_faithfully_an_access_blames_each_copy_up_to_eight(copies, findings):
    with htpsim.Device(mode="faithful") as dev:
        src, dst = dev.alloc(KIB), dev.alloc(KIB)
        for at in range(0, 100 * copies, 100):
            dev.copy(src, dst, 3, dst_offset=at, rows=20, dst_stride=5, wait=False)
        dst.read()
        assert [each.data["offset"] for each in dev.findings()] == [*range(0, 100 * findings, 100)]


def test_faithfully_racing_copies_arrive_in_the_order_of_their_starts():
    with htpsim.Device(mode="faithful") as dev:
        src, dst = dev.alloc(2), dev.alloc(1)
        src.write(b"ab")
        first, second = (dev.copy(src, dst, 1, src_offset=at, wait=False) for at in (0, 1))
        second.wait(), first.wait()
        assert dst.read() == b"b"


spans = st.builds(Span, st.integers(0, 60), st.integers(1, 40))


@given(st.lists(st.tuples(spans, st.booleans()), max_size=30), spans)
def test_the_index_finds_the_overlaps_that_a_plain_search_does(entries, query):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(span_index, "_MOST_IN_BLOCK", 2)
        index, kept = span_index.SpanIndex(), {}
        for key, (span, _) in enumerate(entries):
            index.add(span, key)
    for key, (span, keep) in enumerate(entries):
        if keep:
            kept[key] = set(range(span.start, span.end)) & set(range(query.start, query.end))
        else:
            index.remove(span, key)
    found = {key: set(range(part.start, part.end)) for part, key in index.overlaps(query)}
    assert found == {key: shared for key, shared in kept.items() if shared}
