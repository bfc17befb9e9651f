"""Injected faults, restarts, killed sessions and processes that exit."""

import pytest

from tests.support import declared, filled, holdings, refused, room, rules, unary


@pytest.fixture
def calls(dev):
    session, buffer, x = dev.session(), dev.alloc(16), room(dev, 4)
    ctx, kernel = dev.context(session), dev.kernel("copy", session=session)
    graph, bound = declared(ctx), ctx.register(x)
    return {
        "alloc": lambda: dev.alloc(8),
        "map": lambda: session.map(buffer),
        "register": lambda: ctx.register(buffer, "float32", 4),
        "load": lambda: declared(ctx),
        "invoke": lambda: kernel.invoke([x], [x]),
        "execute": lambda: graph.run({"x": bound}),
        "open_kernel": lambda: dev.kernel("copy", session=session),
    }


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("alloc", None),
        ("map", 1),
        ("register", 8003),
        ("load", 1002),
        ("invoke", 1),
        ("execute", 6001),
        ("open_kernel", 0x80000406),
    ],
)
def test_a_fault_fails_its_call_once_and_changes_nothing(dev, calls, call, code):
    fault = dev.inject(call)
    before = holdings(dev)
    with refused("injected-fault", code) as caught:
        calls[call]()
    assert caught.value.injected
    assert fault.fired
    assert holdings(dev) == before
    assert calls[call]().findings == []


@pytest.mark.parametrize(
    ("effect", "call", "code"),
    [
        ("restart", "invoke", 104),
        ("restart", "map", 1),
        ("restart", "register", 1007),
        ("restart", "load", 1007),
        ("restart", "execute", 1007),
        ("kill-session", "invoke", 39),
        ("kill-session", "execute", 1007),
    ],
)
def test_the_error_is_sticky_and_only_the_first_is_excused(dev, calls, effect, call, code):
    dev.inject(call, effect=effect)
    for first in (True, False):
        with refused("stale-after-restart", code) as caught:
            calls[call]()
        assert caught.value.injected == first
    order = ["sessions", "kernels", "contexts", "graphs", "registrations"]
    assert caught.value.data["rebuild_order"] == order


def test_a_fault_counts_only_calls_on_its_target(dev):
    watched, other, x = dev.kernel("copy"), dev.kernel("copy"), room(dev, 1)
    fault = dev.inject("invoke", nth=2, target=watched)
    for kernel in (other, watched, other):
        kernel.invoke([x], [x])
    assert not fault.fired
    with refused("injected-fault"):
        watched.invoke([x], [x])


def test_a_restart_keeps_host_memory_and_frees_the_rest(dev):
    x = filled(dev, [1, 2], kind="ion")
    x.buffer.register_fastrpc()
    ctx, vtcm = dev.context(), dev.reserve_vtcm(8 * 2**20)
    stale = [ctx.register(x), dev.session().map(x.buffer), vtcm.alloc(128), vtcm, ctx]
    dev.restart()
    result = dev.kernel("copy").invoke([x], [room(dev, 2)])
    assert (result.outputs[0].read().tolist(), result.copied_bytes) == ([1, 2], 0)
    assert x.buffer.close() == []  # What is stale pins nothing.
    assert [handle.close() for handle in stale] == [[]] * 5


def test_a_restart_hits_every_process_and_a_kill_only_one_session(dev):
    app = dev.process("app")
    mine, theirs = unary(dev.context()), unary(app.context())
    dev.inject("execute", effect="kill-session", target=mine)
    with refused("stale-after-restart"):
        mine.run({"x": [1, 2, 3, 4]})
    assert (mine.stale, theirs.stale) == (True, False)
    dev.restart()
    with refused("stale-after-restart") as caught:
        theirs.run({"x": [1, 2, 3, 4]})
    assert caught.value.injected


def test_a_process_that_exits_gives_back_its_part_of_the_dsp(dev):
    app = dev.process("app")
    app.session().map(app.alloc(8))
    app.reserve_vtcm(4096)
    leaks = app.close()
    assert rules(leaks) == ["leak"] * 4
    stats = dev.stats()
    assert (stats.live.sessions, stats.vtcm.used_bytes, stats.host_heap.used_bytes) == (0, 0, 0)


def test_a_target_is_met_behind_a_registration_and_as_the_default_session(dev, ctx):
    x = ctx.register(room(dev, 4))
    dev.inject("execute", target=x.buffer)
    with refused("injected-fault"):
        declared(ctx).run({"x": x})
    dev.inject("open_kernel", target=ctx.session)
    dev.kernel("copy", session=dev.session())
    with refused("injected-fault"):
        dev.kernel("copy")
