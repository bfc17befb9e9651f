"""Calls that are answered while a user's kernel is under way."""

import contextlib
import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import htpsim
from htpsim_device.kernels.thread import KernelStopped, KernelThread
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.support import KIB, MIB, declared, filled, holdings, refused, rules, serving


class Paused:
    """A kernel that does `before`, waits to be let go, and then does `after`."""

    def __init__(self, before=lambda *_: None, after=lambda *_: None):
        self.waiting, self.go, self.gone = (threading.Event() for _ in range(3))

        def run(dsp, inputs, outputs):
            try:
                kept = before(dsp, *inputs, *outputs)
                self.waiting.set()
                while not self.go.wait(0.01):
                    pass
                after(dsp, kept, *inputs, *outputs)
            finally:
                self.gone.set()

        self.definition = htpsim.kernel("paused")(run)

    @contextlib.contextmanager
    def under_way(self, kernel, inputs=(), outputs=()):
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(kernel.invoke, inputs, outputs)
            assert self.waiting.wait(60)
            try:
                yield outcome
            finally:
                self.go.set()


@pytest.fixture
def device_for(tmp_path):
    """Makes the device of a `Paused` kernel, and checks afterwards that its journal replays."""

    @contextlib.contextmanager
    def make(paused, mode):
        with htpsim.Device(mode=mode, kernels=[paused.definition]) as dev:
            yield dev
            dev.save_journal(tmp_path / "journal.json")
        for kernels in ([], [paused.definition]):
            assert replay(read_journal(tmp_path / "journal.json"), kernels).differences == []

    with contextlib.ExitStack() as stack:
        yield lambda paused, mode="strict": stack.enter_context(make(paused, mode))


def marked_tile(dsp, *_):
    tile = dsp.vtcm("uint8", 3 * MIB)
    tile.write(7)
    return tile


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
def test_an_argument_cannot_be_freed_until_the_call_returns(device_for, kind):
    paused = Paused()
    dev = device_for(paused)
    x = filled(dev, [1], kind=kind)
    with paused.under_way(dev.kernel("paused"), [x]), refused("free-while-in-use") as caught:
        x.buffer.close()
    assert caught.value.hint == "First wait for a call to kernel-1 to return."
    assert "invoke" in [event.call for event in caught.value.history]
    x.buffer.close()


def test_a_free_that_a_device_lets_pass_leaves_the_kernel_its_pages(device_for):
    paused = Paused(after=lambda dsp, _, x, y: y.write(x.read()))
    dev = device_for(paused, "faithful")
    x, y = filled(dev, [5]), filled(dev, [0])
    with paused.under_way(dev.kernel("paused"), [x], [y]):
        x.buffer.close()
        assert dev.stats().host_heap.used_bytes == 8 * KIB
    assert (y.read().tolist(), dev.stats().host_heap.used_bytes) == ([5], 4 * KIB)
    assert rules(dev.findings()) == ["free-while-in-use"]


def test_its_mapping_its_reservation_and_its_handle_are_in_use_too(device_for):
    paused = Paused()
    dev = device_for(paused)
    session, x = dev.session(), filled(dev, [1])
    mapping, vtcm = session.map(x.buffer), dev.reserve_vtcm(MIB, session=session)
    kernel = dev.kernel("paused", reservation=vtcm)
    with paused.under_way(kernel, [x]):
        for handle in (mapping, vtcm, kernel):
            with refused("free-while-in-use"):
                handle.close()
    for handle in (mapping, kernel, vtcm):
        handle.close()


def test_borrowed_vtcm_is_granted_to_nobody_else_but_the_rest_is(device_for):
    def use_more(dsp, tile):
        assert dsp.vtcm_free_bytes == MIB
        dsp.vtcm("uint8", MIB).write(9)
        assert (tile.read() == 7).all()

    paused = Paused(marked_tile, use_more)
    dev = device_for(paused)
    with paused.under_way(dev.kernel("paused")) as outcome:
        assert dev.stats().vtcm.used_bytes == 3 * MIB
        with refused("vtcm-exhausted") as caught:
            dev.reserve_vtcm(6 * MIB, priority=1)
        with refused("vtcm-exhausted"):
            declared(dev.context(), vtcm_bytes=6 * MIB).run({"x": [1, 2, 3, 4]})
        theirs = dev.reserve_vtcm(4 * MIB).alloc(4 * MIB)
        theirs.write(bytes([1]) * 4 * MIB)
    outcome.result()
    assert "in which a kernel is running" in caught.value.detail
    assert set(bytes(theirs.read())) == {1}
    assert (dev.stats().vtcm.used_bytes, dev.stats().vtcm.peak_bytes) == (4 * MIB, 8 * MIB)


def test_a_reservation_does_not_yield_while_its_kernel_runs(device_for):
    paused = Paused(marked_tile)
    dev = device_for(paused)
    vtcm = dev.reserve_vtcm(8 * MIB, yieldable=True)
    with paused.under_way(dev.kernel("paused", reservation=vtcm)), refused("vtcm-exhausted"):
        dev.reserve_vtcm(MIB, priority=1)
    dev.reserve_vtcm(MIB, priority=1)
    assert vtcm.yielded


def test_a_restart_ends_the_call_and_its_kernel_and_frees_what_it_held(device_for):
    paused = Paused(marked_tile)
    dev = device_for(paused)
    x = filled(dev, [1])
    with paused.under_way(dev.kernel("paused"), [x]) as outcome:
        dev.restart()
        x.buffer.close()
        dev.reserve_vtcm(8 * MIB)
        with refused("stale-after-restart", 104) as caught:
            outcome.result(60)
        assert paused.gone.wait(60)
    assert caught.value.injected


@pytest.mark.parametrize("ending", ["session", "reset"])
def test_ending_its_session_cuts_the_call_short_with_no_finding(device_for, ending):
    paused = Paused(marked_tile)
    dev = device_for(paused)
    session = dev.session()
    with paused.under_way(dev.kernel("paused", session=session)) as outcome:
        session.close() if ending == "session" else dev.reset()
        with pytest.raises(htpsim.DeviceError, match="was cut short"):
            outcome.result(60)
    assert (dev.findings(), dev.stats().vtcm.used_bytes) == ([], 0)


def test_closing_the_device_ends_the_call():
    paused = Paused()
    dev = htpsim.Device(kernels=[paused.definition])
    with paused.under_way(dev.kernel("paused")) as outcome:
        dev.close()
        with pytest.raises(htpsim.DeviceError, match="closed"):
            outcome.result(60)
        assert paused.gone.wait(60)


def copy_through_vtcm(dsp, *arguments):
    x = arguments[-1]
    dsp.copy(x, dsp.vtcm(x.dtype, x.shape))


def test_a_call_counts_only_its_own_time_and_dma_and_is_journaled_in_order(device_for):
    paused = Paused(copy_through_vtcm, copy_through_vtcm)
    dev = device_for(paused)
    kernel, x, y = dev.kernel("paused"), filled(dev, range(100)), filled(dev, range(100))
    with paused.under_way(kernel, [x]) as outcome:
        dev.copy(y.buffer, dev.alloc(400))
        dev.advance_clock(1000)
    calls = [entry.call for entry in dev.journal()]
    assert calls[-5:] == ["invoke", "alloc", "copy", "advance_clock", "end_call"]
    alone, beside = kernel.invoke([x]), outcome.result()
    assert (beside.dma_bytes, beside.time_us) == (800, pytest.approx(alone.time_us))


def test_watching_a_call_changes_neither_its_reply_nor_the_journal():
    def outcome_of(watch):
        paused = Paused(marked_tile, marked_tile)
        with htpsim.Device(kernels=[paused.definition]) as dev:
            with paused.under_way(dev.kernel("paused")) as outcome:
                watch(dev)
            return outcome.result().time_us, dev.journal(), holdings(dev)

    assert outcome_of(lambda dev: (dev.stats(), dev.findings())) == outcome_of(lambda dev: None)


def test_a_journal_that_is_saved_mid_call_replays(device_for, tmp_path):
    paused = Paused(marked_tile)
    dev = device_for(paused)
    with paused.under_way(dev.kernel("paused"), [filled(dev, [1])]):
        dev.save_journal(tmp_path / "early.json")
    assert json.loads((tmp_path / "early.json").read_text())["calls"][-1]["call"] == "invoke"
    assert replay(read_journal(tmp_path / "early.json")).differences == []


POLLING = """
import htpsim

@htpsim.kernel("poll")
def poll(dsp, inputs, outputs):
    outputs[0].write(1)
    while not inputs[0].read()[0]:
        pass
"""


def test_threads_of_one_client_overlap_on_a_server(tmp_path):
    (tmp_path / "polling.py").write_text(POLLING)
    with serving(tmp_path, "--kernels", tmp_path / "polling.py") as server:
        for url in (server.url, server.socket_url):
            with htpsim.connect(url) as dev, ThreadPoolExecutor(1) as pool:
                flag, started = filled(dev, [0]), filled(dev, [0])
                outcome = pool.submit(dev.kernel("poll").invoke, [flag], [started])
                while not started.read()[0]:
                    assert not outcome.done()
                flag.write([1])
                assert outcome.result(60).findings == []


def test_a_refusal_for_a_mistake_from_before_another_call_names_its_finding(device_for):
    def ask_too_much(dsp):
        with pytest.raises(htpsim.RuleBroken) as caught:
            dsp.vtcm("uint8", 9 * MIB)
        return caught.value

    def give_up(dsp, error):
        raise error

    paused = Paused(ask_too_much, give_up)
    dev = device_for(paused)
    with paused.under_way(dev.kernel("paused")) as outcome:
        dev.alloc(KIB)
    with refused("vtcm-exhausted"):
        outcome.result(60)
    assert (dev.journal()[-1].call, dev.journal()[-1].rules) == ("end_call", ["vtcm-exhausted"])
    assert [finding.count for finding in dev.findings()] == [1]


@pytest.mark.parametrize("mode", ["strict", "faithful"])
def test_a_race_with_a_kernels_dma_is_found_and_replays(device_for, mode):
    paused = Paused(
        lambda dsp, x: dsp.copy(x, dsp.vtcm(x.dtype, x.shape), wait=False),
        lambda dsp, copy, x: copy.wait(),
    )
    dev = device_for(paused, mode)
    x = filled(dev, [1])
    with paused.under_way(dev.kernel("paused"), [x]), contextlib.suppress(htpsim.RuleBroken):
        x.write([2])
    assert rules(dev.findings()) == ["dma-in-flight"]


def test_a_refusal_names_running_kernels_in_one_order_whichever_ran_last(tmp_path):
    seen = {}

    def keep(dsp):
        seen["dsp"] = dsp
        return marked_tile(dsp)

    first, second = Paused(keep), Paused(marked_tile)
    kernels = [first.definition, dataclasses.replace(second.definition, name="second")]
    with htpsim.Device(kernels=kernels) as dev:
        with first.under_way(dev.kernel("paused")), second.under_way(dev.kernel("second")):
            dev.alloc(KIB)
            assert seen["dsp"].vtcm_free_bytes == 2 * MIB  # A turn, which the journal leaves out.
            with refused("vtcm-exhausted") as caught:
                dev.reserve_vtcm(4 * MIB)
        dev.save_journal(tmp_path / "journal.json")
    assert caught.value.objects == ["kernel-1", "kernel-2"]
    assert replay(read_journal(tmp_path / "journal.json")).differences == []


def test_a_kernel_that_is_waiting_for_the_device_when_its_call_ends_is_stopped():
    stopped, asking, ended = [], threading.Event(), threading.Event()

    @contextlib.contextmanager
    def slow_turn():
        asking.set()
        assert ended.wait(60)
        yield

    def step():
        try:
            with thread.guarded(slow_turn):
                stopped.append(False)
        except KernelStopped:
            stopped.append(True)
        finally:
            gone.set()

    thread, gone = KernelThread(step), threading.Event()
    thread.start()
    assert asking.wait(60)
    thread.stop()
    ended.set()
    assert (gone.wait(60), stopped) == (True, [True])


@pytest.mark.parametrize("pool", ["best-fit", "tvm"])
def test_tiles_in_the_kernels_reservation_are_kept_from_the_host_in_a_replay_too(device_for, pool):
    paused = Paused(marked_tile)
    dev = device_for(paused)
    vtcm = dev.reserve_vtcm(4 * MIB, pool=pool)
    with paused.under_way(dev.kernel("paused", reservation=vtcm)):
        with refused("vtcm-exhausted"):
            vtcm.alloc(2 * MIB)
        vtcm.alloc(MIB)
    vtcm.alloc(3 * MIB)
