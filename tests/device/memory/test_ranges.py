"""The range structures, held to plain sets of integers."""

from hypothesis import given
from hypothesis import strategies as st

from htpsim_device.memory.ranges import RangeAllocator, RangeSet, Span

spans = st.builds(Span, st.integers(0, 40), st.integers(0, 20))


def members(*parts):
    return {n for span in parts for n in range(span.start, span.end)}


@given(st.lists(st.tuples(st.booleans(), spans)), spans)
def test_a_range_set_is_a_set(changes, probe):
    ranges, model = RangeSet(), set()
    for adding, span in changes:
        (ranges.add if adding else ranges.discard)(span)
        model = model | members(span) if adding else model - members(span)
    assert members(*ranges.within(probe)) == members(probe) & model
    assert members(*ranges.outside(probe)) == members(probe) - model


@given(st.lists(st.integers(-10, 20)))
def test_the_allocator_takes_the_lowest_fit_and_merges_what_it_gets_back(steps):
    allocator, free, taken = RangeAllocator(Span(5, 64)), members(Span(5, 64)), []
    for step in steps:
        if step > 0:
            fits = [start for start in sorted(free) if members(Span(start, step)) <= free]
            span = allocator.take_lowest(step)
            assert span == (Span(fits[0], step) if fits else None)
            taken += [span] if span else []
        elif taken:
            allocator.give_back(taken.pop(step % len(taken)))
        free = members(Span(5, 64)) - members(*taken)
        assert members(*allocator.gaps()) == free
        assert not any(gap.end in free for gap in allocator.gaps())
