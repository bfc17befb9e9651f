import contextlib

import htpsim
from tests.support import next_line, registered, rules, unary


def story(dev):
    ctx = dev.context()
    graph, tensor = unary(ctx), registered(dev, ctx, [1, 2, 3, 4])
    for _ in range(3):
        with contextlib.suppress(htpsim.DeviceError):
            ctx.register(tensor.buffer, "float32", (4,))
    graph.run({"x": [1234.5, 2, 3, 4]})
    return dev.findings(), dev.journal(), dev.stats()


def test_repeats_merge_and_filters_select(dev):
    (duplicate, copy), _, _ = story(dev)
    assert (duplicate.count, copy.count) == (3, 1)
    assert rules(dev.findings(severity="warning")) == ["hidden-copy"]
    assert rules(dev.findings(since=duplicate.seq)) == ["hidden-copy"]
    assert dev.findings(since=copy.seq) == []


def test_every_transport_gives_the_same_replies(dev, local):
    assert story(dev) == story(local)


def test_the_journal_has_refusals_and_sites_but_no_data(dev):
    _, journal, _ = story(dev)
    assert [entry.outcome for entry in journal].count("refused") == 3
    assert "1234" not in str([entry.request for entry in journal])
    site = next_line()
    buffer = dev.alloc(4)
    (entry,) = dev.journal(since=journal[-1].seq)
    assert (entry.call, entry.id, entry.site) == ("alloc", buffer.id, site)


def test_names_stay_text(dev):
    name = 'кадр "1"\n%2F <b>\\ 🎥'
    buffer = dev.process(name).alloc(4, name=name)
    assert (buffer.name, buffer.process) == (name, name)
    assert rules(dev.process(name).close()) == ["leak"]
