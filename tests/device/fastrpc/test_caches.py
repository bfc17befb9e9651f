"""The CPU's cache, on chips that are not IO-coherent."""

import pytest

import htpsim
from tests.support import filled, refused, room, rules, running, unary


def mapped_pair(dev, flag="fd"):
    session, x, y = dev.session(), filled(dev, [1, 1]), room(dev, 2)
    for tensor in (x, y):
        session.map(tensor.buffer, flag)
    return dev.kernel("copy", session=session), x, y


@pytest.mark.parametrize("flag", ["fd", "static"])
def test_mainline_does_no_cache_work_for_a_mapped_buffer(make_device, flag):
    kernel, x, y = mapped_pair(make_device(io_coherent=False, driver="mainline"), flag)
    x.write([1, 2])
    with refused("stale-cache") as caught:
        kernel.invoke([x], [y])
    assert (caught.value.data["reader"], caught.value.data["direction"]) == ("dsp", "to_device")
    x.buffer.sync("to_device")
    kernel.invoke([x], [y])
    with refused("stale-cache"):
        y.read()
    y.buffer.sync("to_cpu")
    assert y.read().tolist() == [1, 2]


def test_faithfully_each_side_sees_the_old_bytes(make_device):
    dev = make_device(mode="faithful", io_coherent=False, driver="mainline")
    kernel, x, y = mapped_pair(dev)
    x.write([2, 2])
    assert rules(kernel.invoke([x], [y]).findings) == ["stale-cache"]
    assert y.read().tolist() == [0, 0]
    y.buffer.sync("to_cpu")
    assert y.read().tolist() == [1, 1]


@pytest.mark.parametrize(
    "overrides", [{"io_coherent": True, "driver": "mainline"}, {"io_coherent": False}]
)
def test_no_sync_is_needed_where_the_chip_or_the_driver_does_it(make_device, overrides):
    dev = make_device(**overrides)
    kernel, x, y = mapped_pair(dev)
    for frame in ([2, 2], [3, 3]):
        x.write(frame)
        kernel.invoke([x], [y])
        assert y.read().tolist() == frame
    assert dev.findings() == []


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
def test_mainline_does_the_work_for_what_it_maps_or_copies_per_call(make_device, kind):
    dev = make_device(io_coherent=False, driver="mainline")
    x, y = filled(dev, [1, 1], kind=kind), room(dev, 2, kind=kind)
    dev.session().map(x.buffer if kind == "rpcmem" else dev.alloc(8))  # In another session.
    x.write([4, 4])
    dev.kernel("copy").invoke([x], [y])
    assert y.read().tolist() == [4, 4]


def test_android_leaves_the_work_to_a_client_that_asks(make_device):
    dev = make_device(io_coherent=False)
    kernel, x, y = dev.kernel("copy"), room(dev, 2), room(dev, 2)
    x.buffer.register_fastrpc(["force_noflush"])
    y.buffer.register_fastrpc(["force_noinvalidate"])
    x.write([1, 2])
    with refused("stale-cache"):
        kernel.invoke([x], [y])
    x.buffer.sync("to_device")
    kernel.invoke([x], [y])
    with refused("stale-cache"):
        y.read()


def test_mainline_ignores_those_attributes(make_device):
    dev = make_device(io_coherent=False, driver="mainline")
    x = room(dev, 2)
    x.buffer.register_fastrpc(["force_noflush"])
    x.write([1, 2])
    assert dev.kernel("copy").invoke([x], [room(dev, 2)]).outputs[0].read().tolist() == [1, 2]


def test_a_buffer_named_only_by_its_fd_is_the_clients_job():
    def fetch(dsp, inputs, outputs):
        outputs[0].write(dsp.mapped(3).read())

    with running(fetch, io_coherent=False) as (dev, _):
        session, frame, y = dev.session(), dev.alloc(4), room(dev, 4, "uint8")
        kernel = dev.kernel("own", session=session)
        session.map(frame)
        frame.array[:] = 7  # With no call, as a camera writes.
        with refused("stale-cache"):
            kernel.invoke([], [y])
        frame.sync("to_device")
        assert kernel.invoke([], [y]).outputs[0].read().tolist() == [7] * 4


def test_a_graph_does_its_own_cache_work(make_device):
    dev = make_device(io_coherent=False, driver="mainline")
    session = dev.session()
    ctx = dev.context(session)
    x, y = (ctx.register(room(dev, 4)) for _ in range(2))
    session.map(x.buffer), session.map(y.buffer)
    x.write([1, 2, 3, 4])
    unary(ctx).run({"x": x}, {"y": y})
    assert y.read().tolist() == [-1, -2, -3, -4]


@pytest.mark.parametrize("coherent", [True, False])
def test_only_a_chip_that_needs_a_sync_pays_for_it(make_device, coherent):
    dev = make_device(io_coherent=coherent)
    dev.alloc(2**20).sync("to_device")
    assert (dev.stats().time_us == 0) == coherent


@pytest.mark.parametrize("reader", ["copy", "graph"])
def test_a_held_view_can_write_over_what_the_dsp_wrote(reader):
    with htpsim.Device(overrides={"io_coherent": False}) as dev:
        x, y, ctx = room(dev, 4), room(dev, 4), dev.context()
        dev.session().map(x.buffer)
        view = x.array
        dev.copy(filled(dev, [1.1] * 4).buffer, x.buffer)
        view[:] = 9
        if reader == "copy":
            x.buffer.sync("to_device")
            dev.copy(x.buffer, y.buffer)
        else:
            unary(ctx, "Abs").run({"x": ctx.register(x)}, {"y": ctx.register(y)})
        assert (y.read().tolist(), dev.findings()) == ([9] * 4, [])


def test_a_kernel_that_only_looks_through_a_raw_view_wrote_nothing():
    def fetch(dsp, inputs, outputs):
        outputs[0].write(dsp.mapped(3).array)

    with running(fetch, io_coherent=False) as (dev, _):
        session, frame, y = dev.session(), dev.alloc(4), room(dev, 4, "uint8")
        kernel = dev.kernel("own", session=session)
        session.map(frame)
        for number in (1, 2, 3):
            frame.array[:] = number
            frame.sync("to_device")
            assert kernel.invoke([], [y])[0].read().tolist() == [number] * 4
