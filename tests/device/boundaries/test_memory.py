"""The ends of buffers, of the ION heap and of cache lines."""

import pytest

import htpsim
from tests.device.boundaries.sides import PAGE, both_sides, device, malformed_if, refused_if
from tests.support import refused, running


@both_sides
@pytest.mark.parametrize(
    "access",
    [
        lambda buffer, end: buffer.write(b"ab", end - 2),
        lambda buffer, end: buffer.read(end - 2, 2),
        lambda buffer, end: buffer.read(end),
        lambda buffer, end: buffer.tensor("uint8", 2, end - 2).array,
        lambda buffer, end: buffer.register_fastrpc(offset=end - 1),
        lambda buffer, end: buffer.register_fastrpc(size=end),
    ],
    ids=["write", "read", "empty read", "view", "register the rest", "register a size"],
)
def test_an_access_may_end_where_the_buffer_does(local, access, excess):
    with refused_if(excess, "out-of-bounds"):
        access(local.alloc(100), 100 + excess)


@both_sides
def test_the_ion_heap_can_be_filled_to_its_last_page(excess):
    with device(host_heap_bytes=3 * PAGE) as dev:
        dev.alloc(1, "ion")
        with refused_if(excess, "address-space-exhausted"):
            dev.alloc(2 * PAGE + excess)


def test_shared_memory_takes_the_heap_until_its_last_handle_goes():
    with device(host_heap_bytes=PAGE) as dev:
        first = dev.alloc(PAGE)
        second = first.share("other")
        first.close()
        with refused("address-space-exhausted"):
            dev.alloc(1)
        second.close()
        dev.alloc(PAGE)


@both_sides
def test_a_buffer_takes_whole_pages_of_addresses(local, excess):
    first, second = local.alloc(PAGE + excess), local.alloc(1)
    assert second.address - first.address == (1 + excess) * PAGE


def test_each_process_has_fds_of_its_own(local):
    assert [each.alloc(1).fd for each in (local, local, local.process("other"))] == [3, 4, 3]


@both_sides
@pytest.mark.parametrize("shape", [lambda excess: (2 + excess, 3), lambda excess: (1, 3 + excess)])
def test_an_array_may_be_as_large_as_its_tensor_on_each_axis(local, shape, excess):
    rows, columns = shape(excess)
    with malformed_if(excess, "does not fit"):
        local.alloc(100).tensor("uint8", (2, 3)).write([[1] * columns] * rows)


@pytest.mark.parametrize("count", [5, 6, 7])
def test_a_flat_array_must_fill_its_tensor_exactly(local, count):
    with malformed_if(count != 6, "does not fit"):
        local.alloc(100).tensor("uint8", (2, 3)).write([1] * count)


@pytest.mark.parametrize(("align", "legal"), [(1, True), (2, True), (3, False), (6, False)])
def test_an_alignment_is_a_power_of_two(local, align, legal):
    with malformed_if(not legal, "power of two"):
        local.reserve_vtcm(PAGE).alloc(1, align=align)


@htpsim.kernel("poke")
def poke(dsp, inputs, outputs, *, fd: int, at: int, store: bool):
    byte = dsp.mapped(fd)[at : at + 1]
    byte.write(7) if store else byte.read()


@pytest.fixture
def incoherent():
    """A mapped buffer on a chip that needs syncs, and a function that accesses a byte of it."""
    with device(kernels=[poke], io_coherent=False) as dev:
        session, buffer = dev.session(), dev.alloc(PAGE)
        session.map(buffer)

        def on_dsp(at, *, store):
            params = {"fd": buffer.fd, "at": at, "store": store}
            dev.kernel("poke", session=session, params=params).invoke()

        yield buffer, on_dsp


@pytest.mark.parametrize(("at", "stale"), [(9, False), (10, True), (11, True), (12, False)])
def test_only_the_bytes_that_the_cpu_wrote_are_stale_for_the_dsp(incoherent, at, stale):
    buffer, on_dsp = incoherent
    buffer.write(b"ab", 10)
    with refused_if(stale, "stale-cache"):
        on_dsp(at, store=False)


@pytest.mark.parametrize(("at", "stale"), [(9, False), (10, True), (11, False)])
def test_only_the_bytes_that_the_dsp_wrote_are_stale_for_the_cpu(incoherent, at, stale):
    buffer, on_dsp = incoherent
    on_dsp(10, store=True)
    with refused_if(stale, "stale-cache"):
        buffer.read(at, 1)


@pytest.mark.parametrize(("at", "survives"), [(63, False), (64, True)])
def test_the_cpu_writes_back_its_whole_line_over_the_dsps_store(at, survives):
    @htpsim.kernel("store")
    def store(dsp, inputs, outputs):
        dsp.mapped(buffer.fd).array[at] = 7

    with device(kernels=[store], io_coherent=False) as dev:
        session, buffer = dev.session(), dev.alloc(PAGE)
        session.map(buffer)
        view = buffer.array
        dev.kernel("store", session=session).invoke()
        view[0] = 1
        buffer.sync("to_device"), buffer.sync("to_cpu")
        assert (view[0], view[at]) == (1, 7 * survives)


@pytest.mark.parametrize(("flushed", "stale"), [((4, 8), False), ((5, 8), True), ((4, 7), True)])
def test_a_flush_must_cover_all_that_a_kernel_stored(flushed, stale):
    def store_and_bypass(dsp, inputs, outputs):
        (x,) = inputs
        x[4:8].write([1, 2, 3, 4])
        dsp.flush(x[slice(*flushed)])
        dsp.copy(x, dsp.vtcm("uint8", 16), bypass=True)

    with running(store_and_bypass) as (dev, kernel), refused_if(stale, "stale-cache"):
        kernel.invoke([dev.alloc(16)])
