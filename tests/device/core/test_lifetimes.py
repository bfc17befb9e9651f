import pytest

import htpsim
from tests.support import holdings, next_line, refused, registered, rules, unary


def test_use_after_free_names_the_allocation_the_free_and_the_use(dev):
    made = next_line()
    buffer = dev.alloc(4, name="frame")
    freed = next_line()
    buffer.close()
    with refused("use-after-free") as caught:
        used = next_line()
        buffer.read()
    assert [(e.call, e.site) for e in caught.value.history] == [
        ("alloc", made),
        ("free", freed),
        ("read", used),
    ]
    assert "'frame'" in caught.value.detail


def test_a_second_close_is_a_double_free(dev):
    buffer = dev.alloc(4)
    buffer.close()
    with refused("double-free"):
        buffer.close()


def test_faithful_mode_lets_a_double_free_through_as_rpcmem_does(make_device):
    buffer = make_device(mode="faithful").alloc(4)
    buffer.close()
    assert rules(buffer.close()) == ["double-free"]


def test_leaving_a_block_closes_only_what_is_still_open(dev):
    with dev.alloc(4) as closed_early, dev.context() as ctx, unary(ctx):
        closed_early.close()
        ctx.close()
    assert dev.findings() == []
    assert dev.close() == []


def test_freeing_a_registered_buffer_is_refused_until_it_is_deregistered(dev, ctx):
    tensor = registered(dev, ctx, [1, 2, 3, 4])
    before = holdings(dev)
    with refused("free-while-in-use") as caught:
        tensor.buffer.close()
    assert tensor.id in caught.value.hint
    assert holdings(dev) == before
    tensor.close()
    assert tensor.buffer.close() == []


def test_what_went_with_its_owner_names_the_owners_deletion(dev, ctx):
    tensor = registered(dev, ctx, [1])
    closed = next_line()
    ctx.close()
    with refused("use-after-free") as caught:
        tensor.close()
    assert ("close_context", closed) in [(e.call, e.site) for e in caught.value.history]


def test_a_graph_stays_while_another_context_has_registered_its_output(dev, ctx):
    graph = unary(ctx)
    borrowed = dev.context().register(graph.run({"x": registered(dev, ctx, [1] * 4)})["y"])
    for owner in (graph, ctx):
        with refused("free-while-in-use"):
            owner.close()
    borrowed.close()
    assert ctx.close() == []


def test_the_default_session_ends_with_its_last_object(dev, ctx):
    assert dev.stats().live.sessions == 1
    ctx.close()
    assert dev.stats().live.sessions == 0


@pytest.mark.parametrize("end", ["close", "reset"])
def test_what_the_client_never_deleted_is_a_leak(dev, ctx, end):
    graph, tensor = unary(ctx), registered(dev, ctx, [1] * 4)
    graph.run({"x": tensor})
    leaks = getattr(dev, end)()
    assert set(rules(leaks)) == {"leak"}
    assert {leak.objects[0] for leak in leaks} == {ctx.id, graph.id, tensor.id, tensor.buffer.id}


def test_a_process_that_exits_takes_only_its_own(dev):
    mine, camera = dev.alloc(4), dev.process("camera/0")
    frame = camera.alloc(4)
    assert [leak.objects for leak in camera.close()] == [[frame.id]]
    assert mine.read() == bytes(4)


def test_an_id_that_never_existed_is_not_found(dev):
    with pytest.raises(htpsim.NotFound, match="buffer-99"):
        dev.buffer("buffer-99")


def test_a_graphs_own_output_is_not_the_callers_to_free(local):
    result = unary(local.context()).run({"x": [1, 2, 3, 4]})["y"]
    with refused("bad-free"):
        result.buffer.close()
    assert result.read().tolist() == [-1, -2, -3, -4]


def test_a_use_after_a_restart_names_only_the_first_hundred_stale_objects(local):
    kernels = [local.kernel("copy") for _ in range(150)]
    local.restart()
    kernels[0].close()
    with refused("stale-after-restart") as caught:
        kernels[-1].invoke([], [])
    data = caught.value.data
    assert (data["stale"], data["stale_count"]) == ([each.id for each in kernels[1:101]], 149)
    assert "and 133 more" in caught.value.detail
