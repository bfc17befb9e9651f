"""Sessions, and what is charged to their address spaces."""

import pytest

import htpsim
from tests.support import GIB, MIB, declared, holdings, refused, registered, room, rules, unary


def used(dev):
    return sum(space.used_bytes for space in dev.stats().address_space.values())


def test_a_process_has_four_sessions(dev):
    held = [dev.session(name=f"s{index}") for index in range(4)]
    with refused("sessions-exhausted", 0x8A) as caught:
        dev.session()
    assert caught.value.objects == held
    held[1].close()
    assert dev.session().id == "session-5"


def test_the_chips_limit_names_the_idle_holder(make_device):
    dev = make_device(max_sessions=2)
    idle = dev.process("idle")
    idle.session(), idle.session()
    with refused("sessions-exhausted", 0x72) as caught:
        dev.context()
    assert caught.value.detail.count("of process 'idle', which never ran anything") == 2
    idle.close()
    assert dev.context().session == "session-3"


def test_the_default_session_ends_with_its_last_object(dev):
    kernel, ctx = dev.kernel("copy"), dev.context()
    assert kernel.session == ctx.session
    kernel.close()
    assert dev.stats().live.sessions == 1
    ctx.close()
    assert dev.stats().live.sessions == 0


def test_closing_a_session_takes_all_that_is_in_it(dev):
    session, buffer = dev.session(), dev.alloc(4096)
    inside = [
        session.map(buffer),
        dev.kernel("copy", session=session),
        dev.reserve_vtcm(4096, session=session),
        dev.context(session),
    ]
    session.close()
    for handle in inside:
        with refused("use-after-free"):
            handle.close()
    assert buffer.close() == []
    assert dev.stats().vtcm.used_bytes == 0


def test_a_buffer_is_charged_whole_and_once(dev):
    session = dev.session()
    buffer, contexts = dev.alloc(MIB), [dev.context(session), dev.context(session)]
    holders = [ctx.register(buffer, "uint8", 16, at) for ctx in contexts for at in (0, 64)]
    holders.append(session.map(buffer))
    for holder in holders:
        assert used(dev) == MIB
        holder.close()
    assert used(dev) == 0


def test_each_session_has_a_space_of_its_own(make_device):
    dev = make_device(address_space_bytes=MIB)
    first, second = dev.session(), dev.session()
    first.map(dev.alloc(MIB))
    other = dev.alloc(MIB)
    with refused("address-space-exhausted", 1):
        first.map(other)
    assert second.map(other).address + MIB <= 2**32


def test_fragmentation_is_told_from_fullness(make_device):
    dev = make_device(address_space_bytes=4 * MIB)
    session = dev.session()
    mappings = [session.map(dev.alloc(MIB, name=f"b{index}")) for index in range(4)]
    mappings[0].close(), mappings[2].close()
    with refused("address-space-exhausted") as caught:
        session.map(dev.alloc(2 * MIB))
    data = caught.value.data
    assert (data["asked_bytes"], data["free_bytes"]) == (2 * MIB, 2 * MIB)
    assert data["largest_gap_bytes"] == MIB
    assert [holder["name"] for holder in data["holders"]] == ["b1", "b3"]
    assert "fragmented" in caught.value.detail
    assert __file__ in data["holders"][0]["site"]


@pytest.mark.parametrize(
    ("call", "code"), [("map", 1), ("register", 8003), ("load", 1002), ("invoke", 0x0E)]
)
def test_exhaustion_has_the_code_of_its_call(make_device, call, code):
    dev = make_device(address_space_bytes=MIB)
    session, big = dev.session(), dev.alloc(2 * MIB)
    ctx, kernel = dev.context(session), dev.kernel("copy", session=session)
    byte = big.tensor("uint8", 1)
    before = holdings(dev)
    with refused("address-space-exhausted", code):
        {
            "map": lambda: session.map(big),
            "register": lambda: ctx.register(byte),
            "load": lambda: declared(ctx, 2 * MIB),
            "invoke": lambda: kernel.invoke([byte], [byte]),
        }[call]()
    assert holdings(dev) == before


def test_one_mapping_can_be_limited(make_device):
    dev = make_device(max_mapping_bytes=MIB)
    with refused("address-space-exhausted", 1) as caught:
        dev.session().map(dev.alloc(2 * MIB))
    assert "no single mapping may exceed" in caught.value.detail


def test_arguments_are_charged_only_during_the_call(dev):
    kernel = dev.kernel("copy")
    kernel.invoke([room(dev, 1024)], [room(dev, 1024, kind="heap")])
    (space,) = dev.stats().address_space.values()
    assert (space.used_bytes, space.peak_bytes) == (0, 4096 + 8192)


def test_staging_is_charged_from_the_first_run_that_copies(dev, ctx):
    graph, x = unary(ctx), registered(dev, ctx, [1, 2, 3, 4])
    graph.run({"x": x})
    before = used(dev)
    for _ in range(2):
        graph.run({"x": x.read()})
        assert used(dev) == before + 4096


def test_a_weights_key_is_charged_once_and_until_its_last_graph_goes(dev, ctx):
    graphs = [declared(ctx, GIB, weights="shard") for _ in range(2)]
    assert used(dev) == GIB
    graphs[0].close()
    assert used(dev) == GIB
    graphs[1].close()
    assert used(dev) == 0


def test_the_refusal_says_what_sharing_would_save(dev, ctx):
    declared(ctx, 2 * GIB, 100 * MIB)
    with refused("address-space-exhausted", 1002) as caught:
        declared(ctx, 2 * GIB, 60 * MIB)
    savings = caught.value.data["savings_bytes"]
    assert (savings["weights"], savings["spill-fill"]) == (2 * GIB, 60 * MIB)
    assert caught.value.data["fits_in_new_session"]


def test_a_spill_fill_group_lives_until_its_last_member_goes(dev):
    first = dev.context(spill_fill_bytes=64 * MIB)
    second = dev.context(spill_fill_group=first)
    declared(first, 0, 64 * MIB), declared(second, 0, 32 * MIB)
    assert used(dev) == 64 * MIB
    first.close()
    assert used(dev) == 64 * MIB
    with refused("spill-fill-too-small"):
        declared(second, 0, 65 * MIB)


def test_auto_contexts_spread_over_sessions(dev):
    contexts = [dev.context("auto") for _ in range(3)]
    assert contexts[0].session is None
    for ctx, size in zip(contexts, (3 * GIB, 2 * GIB, 256 * MIB), strict=True):
        declared(ctx, size)
    assert [ctx.session for ctx in contexts] == ["session-1", "session-2", "session-1"]


def test_the_host_heap_is_bounded_but_plain_memory_is_not_in_it(make_device):
    dev = make_device(host_heap_bytes=MIB)
    dev.alloc(MIB - 1, name="hog")
    with refused("address-space-exhausted", None) as caught:
        dev.alloc(1, "ion")
    assert caught.value.data["holders"][0]["name"] == "hog"
    assert dev.alloc(MIB, "heap").fd is None


def test_a_declared_graph_follows_its_seed_and_its_inputs():
    def output(seed, values):
        with htpsim.Device(seed=seed) as dev:
            ctx = dev.context()
            result = declared(ctx).run({"x": registered(dev, ctx, values)})
            assert rules(dev.findings()) == []
            return result["y"].read().tolist()

    assert output(1, [1, 2, 3, 4]) == output(1, [1, 2, 3, 4])
    assert output(1, [1, 2, 3, 4]) != output(2, [1, 2, 3, 4])
    assert output(1, [1, 2, 3, 4]) != output(1, [1, 2, 3, 5])


def test_what_no_session_could_hold_opens_no_other(local):
    first = local.context()
    with refused("address-space-exhausted") as caught:
        declared(local.context("auto"), 4 * GIB)
    assert "even an empty session" in caught.value.hint
    assert list(local.stats().address_space) == [first.session]


def test_the_advice_is_not_to_open_a_session_where_there_is_none():
    with htpsim.Device(overrides={"max_sessions": 1}) as dev:
        declared(dev.context(), 3 * GIB)
        with refused("address-space-exhausted") as caught:
            declared(dev.context(), GIB)
    assert "no further session can be opened" in caught.value.hint


def test_the_lowest_of_many_gaps_is_taken(local):
    session = local.session()
    mappings = [session.map(local.alloc(4096)) for _ in range(80)]
    for mapping in mappings[2::2]:
        mapping.close()
    assert session.map(local.alloc(4096)).address == mappings[2].address
