"""A user's own kernels."""

import dataclasses
import sys

import numpy as np
import pytest

import htpsim
from htpsim_device.kernels.discovery import library, load_kernels
from tests.support import KIB, filled, line_with, refused, room, rules, running


@htpsim.kernel("scale")
def scale(dsp, inputs, outputs, *, factor: float) -> None:
    x, y = inputs[0], outputs[0]
    with dsp.vtcm(x.dtype, x.shape) as tile:
        dsp.copy(x, tile)
        y.write(tile.read() * factor)


def test_params_become_checked_keywords():
    with htpsim.Device(kernels=[scale]) as dev:
        kernel = dev.kernel("scale", params={"factor": np.float32(2)})
        (y,) = kernel.invoke([filled(dev, [1, 2])], [room(dev, 2)])
        assert (y.read().tolist(), dev.findings()) == ([2, 4], [])
        with pytest.raises(htpsim.InvalidRequest, match="'factor': Input should be a valid number"):
            dev.kernel(scale, params={"factor": "twice"})


def test_constants_slices_and_resize():
    def first_rows(dsp, inputs, outputs, rows=1):
        outputs[0].resize((rows, 2))
        outputs[0].write(inputs[0].reshape(-1, 2)[:rows].read() + dsp.constants["bias"][1].read())

    with running(first_rows) as (dev, _):
        kernel = dev.kernel("own", params={"rows": 2}, constants={"bias": np.float32([0, 10])})
        (y,) = kernel.invoke([filled(dev, range(6))], [room(dev, 9)])
        assert y.read().tolist() == [[10, 11], [12, 13]]


def test_a_raw_kernel_gets_a_method_and_bytes():
    @htpsim.kernel("raw", raw=True)
    def raw(dsp, method, inputs, outputs):
        outputs[0].view("int32", 1).write([inputs[0].size])
        return method + 1

    with htpsim.Device(kernels=[raw]) as dev:
        result = dev.kernel("raw").invoke([room(dev, 3)], [room(dev, 1, "int32")], method=4)
        assert (result.status, result.outputs[0].read().tolist()) == (5, [12])


def overruns(dsp, inputs, outputs):
    outputs[0][1:].write(np.ones(4))  # wrong


def copies_too_much(dsp, inputs, outputs):
    dsp.copy(inputs[0], dsp.vtcm("float32", 2))  # wrong


def reads_junk(dsp, inputs, outputs):
    tile = dsp.vtcm("float32", 4)
    tile.write([1, 2, 3])
    tile.read()  # wrong


def uses_a_freed_tile(dsp, inputs, outputs):
    with dsp.vtcm("float32", 4) as tile:
        pass
    tile.write(0)  # wrong


def frees_twice(dsp, inputs, outputs):
    tile = dsp.vtcm("float32", 4)
    tile.close()
    tile.close()  # wrong


def frees_in_flight(dsp, inputs, outputs):
    tile = dsp.vtcm("float32", 4)
    dsp.copy(inputs[0], tile, wait=False)
    tile.close()  # wrong


def returns_in_flight(dsp, inputs, outputs):
    dsp.copy(inputs[0], outputs[0], wait=False)  # wrong


def takes_too_much(dsp, inputs, outputs):
    dsp.vtcm("uint8", dsp.vtcm_free_bytes + 1)  # wrong


def forgets_to_flush(dsp, inputs, outputs):
    outputs[0].write(1)
    dsp.copy(outputs[0], dsp.vtcm("float32", 4), bypass=True)  # wrong


def forgets_to_invalidate(dsp, inputs, outputs):
    outputs[0].read()
    dsp.copy(inputs[0], outputs[0], bypass=True)
    outputs[0].read()  # wrong


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (overruns, "out-of-bounds"),
        (copies_too_much, "out-of-bounds"),
        (reads_junk, "uninitialized-read"),
        (uses_a_freed_tile, "use-after-free"),
        (frees_twice, "double-free"),
        (frees_in_flight, "dma-in-flight"),
        (returns_in_flight, "dma-in-flight"),
        (takes_too_much, "vtcm-exhausted"),
        (forgets_to_flush, "stale-cache"),
        (forgets_to_invalidate, "stale-cache"),
    ],
)
def test_a_mistake_points_at_its_line_and_leaves_nothing_behind(function, rule):
    with running(function) as (dev, _):
        vtcm, x, y = dev.reserve_vtcm(4 * KIB), room(dev, 4), room(dev, 4)
        kernel = dev.kernel("own", reservation=vtcm)
        for count in (1, 2):
            with refused(rule) as caught:
                kernel.invoke([x], [y])
            assert caught.value.count == count
        assert caught.value.history[-1].site == line_with(function, "# wrong")
        assert "invoke" in [event.call for event in caught.value.history]
        assert [gap.size for gap in vtcm.free] == [4 * KIB]
        y.write([1, 2, 3, 4])
        assert (x.buffer.close(), rules(dev.findings())) == ([], [rule])


@pytest.mark.parametrize(("flush", "seen"), [(False, 5), (True, 6)])
def test_faithfully_bypassing_dma_misses_unflushed_stores(flush, seen):
    def kernel(dsp, inputs, outputs):
        inputs[0].write(6)
        if flush:
            dsp.flush(inputs[0])
        dsp.copy(inputs[0], outputs[0], bypass=True)

    with running(kernel, "faithful") as (dev, handle):
        x, y = filled(dev, [5]), room(dev, 1)
        result = handle.invoke([x], [y])
        assert (y.read().tolist(), x.read().tolist()) == ([seen], [6])
        assert rules(result.findings) == ["stale-cache"] * (not flush)
        assert dev.copy(x.buffer, y.buffer, bypass=True).findings == []  # The return flushed it.


def test_invalidating_shows_what_bypassing_dma_wrote():
    def kernel(dsp, inputs, outputs):
        outputs[0].read()
        dsp.copy(inputs[0], outputs[0], bypass=True)
        dsp.invalidate(outputs[0])
        outputs[0].write(outputs[0].read() + 1)

    with running(kernel) as (dev, handle):
        assert handle.invoke([filled(dev, [5])], [room(dev, 1)])[0].read().tolist() == [6]


def test_a_swallowed_refusal_is_still_a_finding():
    def kernel(dsp, inputs, outputs):
        with pytest.raises(htpsim.DeviceError):
            dsp.vtcm("uint8", 8).read()

    with running(kernel) as (_, handle):
        assert rules(handle.invoke().findings) == ["uninitialized-read"]


def test_raw_views_count_as_written_and_respect_extents():
    def kernel(dsp, inputs, outputs):
        grid = inputs[0]
        with pytest.raises(htpsim.InvalidRequest, match="discontiguous"):
            _ = grid.array
        for index, block in enumerate(grid.blocks):
            block[:] = index
        outputs[0].array[:] = grid.read()

    with running(kernel) as (dev, handle):
        grid = dev.reserve_vtcm(4 * KIB).alloc_2d(3, 2)
        (y,) = handle.invoke([grid], [room(dev, 6, "uint8")])
        assert y.read().tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("fail", [lambda: 1 / 0, sys.exit, pytest.skip])
def test_an_exception_kills_the_session_and_nothing_else(fail):
    def kernel(dsp, inputs, outputs):
        dsp.vtcm("uint8", 8)
        fail()

    with running(kernel) as (dev, handle):
        bystander, x = dev.kernel("copy", session=dev.session()), room(dev, 1)
        with refused("kernel-crashed", 0x8000040D) as caught:
            handle.invoke([x])
        assert "fail()" in caught.value.data["traceback"]
        assert "htpsim_device" not in caught.value.detail
        with refused("stale-after-restart", 39) as caught:
            handle.invoke([x])
        assert not caught.value.injected
        assert bystander.invoke([x], [x]).findings == []


def test_a_kernel_cannot_keep_its_tensors_or_call_the_host():
    kept = []

    def kernel(dsp, inputs, outputs):
        kept.append(inputs[0])
        with pytest.raises(htpsim.InvalidRequest, match="cannot call the host"):
            dev.alloc(8)

    with running(kernel) as (dev, handle):
        handle.invoke([room(dev, 1)])
        with pytest.raises(htpsim.InvalidRequest, match="only during their call"):
            kept[0].read()


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: htpsim.kernel(print), "needs a name"),
        (lambda: htpsim.kernel("k")(lambda x: x), r"must take \(dsp, inputs, outputs\)"),
        (lambda: htpsim.Device(kernels=[print]), "is not a kernel"),
        (lambda: library([scale, htpsim.kernel("scale")(overruns)]), "two kernels"),
        (lambda: load_kernels(["no_such_module"]), "ModuleNotFoundError"),
        (lambda: load_kernels(["json"]), "no function marked"),
    ],
)
def test_a_wrong_definition_names_its_cause(attempt, cause, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        attempt()


def test_the_dsps_cache_does_not_outlive_a_restart():
    with running(lambda dsp, inputs, outputs: dsp.mapped(3).read()) as (dev, _):
        frame, source = dev.alloc(8), dev.alloc(8)
        for _ in range(2):
            session = dev.session()
            session.map(frame)
            assert dev.kernel("own", session=session).invoke().findings == []
            dev.restart()
            dev.copy(source, frame, bypass=True)


def test_a_server_can_keep_its_folders_out_of_findings():
    def kernel(dsp, inputs, outputs, *, crash: "bool"):
        1 / (not crash), dsp.vtcm("uint8", 8).read()

    hidden = dataclasses.replace(htpsim.kernel("own")(kernel), hide_folders=True)
    with htpsim.Device(kernels=[hidden]) as dev:
        for crash, rule in ((False, "uninitialized-read"), (True, "kernel-crashed")):
            with refused(rule) as caught:
                dev.kernel("own", params={"crash": crash}).invoke()
            assert caught.value.history[-1].site == line_with(kernel, "1 /").split("/")[-1]
            assert "/test_own_kernels.py" not in caught.value.detail


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (FileNotFoundError(2, "No such file", "/srv/our tables/lut.bin"), "file: 'lut.bin'"),
        (OSError(18, "Cross-device link", "/srv/a/x", None, "/srv/b/y"), "link: 'x' -> 'y'"),
        (OSError("/srv/lib/libm.so: cannot open (tried /srv/a:/srv/b)"), ": libm.so: cannot open"),
        (ValueError("nothing at file:///srv/données/lut.bin"), "lut.bin"),
        (ValueError("3/4/5 tiles, (a)/b/c, a / b / c"), "3/4/5 tiles, (a)/b/c, a / b / c"),
        (ValueError("no ./data/x or ~/a/b"), "no ./data/x or ~/a/b"),
        (ValueError("see https://example.com/a/b"), "see https://example.com/a/b"),
    ],
)
def test_a_server_keeps_its_folders_out_of_an_exceptions_message_too(error, shown):
    def kernel(dsp, inputs, outputs):
        raise error

    hidden = dataclasses.replace(htpsim.kernel("own")(kernel), hide_folders=True)
    with htpsim.Device(kernels=[hidden]) as dev:
        with refused("kernel-crashed") as caught:
            dev.kernel("own").invoke()
        assert shown in caught.value.detail
        assert "srv" not in repr(dev.findings())


def test_faithfully_a_kernel_still_reaches_a_freed_buffer_that_is_mapped():
    def fetch(dsp, inputs, outputs):
        outputs[0].write(dsp.mapped(3).read())

    with running(fetch, "faithful") as (dev, _):
        session, old, y = dev.session(), filled(dev, [7], "uint8").buffer, room(dev, 1, "uint8")
        session.map(old)
        old.close()
        result = dev.kernel("own", session=session).invoke([], [y])
        assert (y.read().tolist(), rules(result.findings)) == ([7], ["use-after-free"])


def test_a_tile_can_be_written_from_its_own_bytes():
    def shift(dsp, inputs, outputs):
        tile = dsp.vtcm("uint8", 256, blocks=2)
        tile.write(np.arange(256))
        tile[100:200].write(tile[28:128].peek())
        outputs[0].write(tile[100:200].read())

    with running(shift) as (dev, kernel):
        (y,) = kernel.invoke([], [room(dev, 100, "uint8")])
        assert y.read().tolist() == list(range(28, 128))
