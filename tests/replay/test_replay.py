from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import htpsim
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.replay import story
from tests.support import MIB, declared, filled, node, port, refused, room, rules, unary

NOT_COHERENT = {"io_coherent": False, "driver": "mainline"}


@pytest.fixture
def replayed(tmp_path):
    def save_and_replay(dev, kernels=()):
        dev.save_journal(tmp_path / "journal.json")
        result = replay(read_journal(tmp_path / "journal.json"), kernels)
        assert result.differences == []
        assert sorted(rules(result.repeated + result.trusted)) == sorted(rules(dev.findings()))
        return result

    return save_and_replay


def words(findings):
    return [str(finding) for finding in sorted(findings, key=lambda f: (f.seq, f.rule))]


@pytest.mark.parametrize("mode", ["strict", "faithful"])
def test_a_run_repeats_to_the_same_findings_word_for_word(replayed, mode):
    with htpsim.Device(mode=mode, kernels=[story.careless]) as dev:
        story.tell(dev)
        result = replayed(dev)
        assert words(result.repeated + result.trusted) == words(dev.findings())
    assert set(rules(result.trusted)) == {"cpu-fallback", "uninitialized-read", "kernel-crashed"}


def test_a_journal_of_version_1_still_replays():
    """Never save this file again: it stands for those that users have kept."""
    result = replay(read_journal(Path(__file__).with_name("version-1.json")))
    assert result.differences == []
    assert rules(result.trusted) == ["cpu-fallback", "uninitialized-read", "kernel-crashed"]
    assert set(rules(result.repeated)) == {
        "address-space-exhausted",
        "dma-in-flight",
        "duplicate-registration",
        "free-while-in-use",
        "hidden-copy",
        "injected-fault",
        "leak",
        "stale-after-restart",
        "stale-output",
        "vtcm-fragmented",
    }


def test_every_transport_saves_what_replays(dev, replayed):
    story.vtcm(dev)
    story.faults(dev)
    declared(dev.context()).run({"x": [1, 2, 3, 4]})
    result = replayed(dev)
    assert (words(result.repeated), result.unchecked) == (words(dev.findings()), {})


def test_a_users_kernel_is_checked_when_it_is_given(replayed):
    with htpsim.Device(kernels=[story.careless]) as dev:
        story.kernels(dev)
        (absent,) = replayed(dev).unchecked
        assert "kernel 'careless'" in absent
        result = replayed(dev, [story.careless])
        assert (words(result.repeated), result.unchecked) == (words(dev.findings()), {})


def test_a_mended_kernel_shows_as_a_difference(tmp_path):
    with htpsim.Device(kernels=[story.careless]) as dev:
        with refused("uninitialized-read"):
            dev.kernel("careless").invoke([], [room(dev, 4)])
        dev.save_journal(tmp_path / "journal.json")
    mended = htpsim.kernel("careless")(lambda dsp, inputs, outputs: None)
    result = replay(read_journal(tmp_path / "journal.json"), [mended])
    assert result.differences[0].endswith("with uninitialized-read; in the replay it passed")


def test_ids_go_on_after_a_reset(local, replayed):
    old = local.alloc(8)
    old.close()
    local.context()
    local.reset()
    new = local.alloc(8)
    new.close()
    for buffer in old, new:
        with refused("double-free"):
            buffer.close()
    result = replayed(local)
    assert [finding.objects for finding in result.repeated] == [["buffer-2"]]
    assert list(result.unchecked) == ["the fate of objects from before the reset"]


def test_a_load_that_was_refused_after_compiling_is_checked(make_device, replayed):
    dev = make_device(address_space_bytes=MIB)
    weights = {"w": np.ones(MIB, "float32")}
    ports = [port("x", [MIB])], [port("y", [MIB])]
    with refused("address-space-exhausted"):
        dev.context().build(*ports, [node("Add", "x w", "y")], weights)
    assert words(replayed(dev).repeated) == words(dev.findings())


def test_what_a_graph_made_of_its_values_is_believed(local, replayed):
    ctx = local.context()
    with refused("unsupported-op"):
        unary(ctx, "Acosh", cpu_fallback=False)
    unary(ctx, "Exp", precision="fp16").run({"x": [20, 0, 0, 0]})
    ports = [port("x"), port("i", [1], "int32")], [port("y", [1])]
    pick = ctx.build(*ports, [node("Gather", "x i", "y")])
    with refused("graph-failed"):
        pick.run({"x": [1, 2, 3, 4], "i": [9]})
    with pytest.raises(htpsim.InvalidRequest):
        pick.run({"x": [1, 2, 3, "four"], "i": [0]})
    pick.run({"x": [1, 2, 3, 4], "i": [0]})["y"].read()
    assert rules(replayed(local).trusted) == ["unsupported-op", "fp16-overflow", "graph-failed"]


def test_a_builtin_kernel_is_not_blamed_for_stand_in_values(local, replayed):
    constants = {
        "weight": filled(local, np.ones((2, 2)), "uint8"),
        "scale": room(local, 2),
        "zero_point": room(local, 2, "uint8"),
    }
    constants["scale"].array[:] = 0.5  # The replay sees only the zeros, which are no scale.
    linear = local.kernel("dynamic_linear", constants=constants)
    linear.invoke([filled(local, [1, 2])], [room(local, 2)])
    with refused("kernel-failed"):
        linear.invoke([filled(local, [1, np.nan])], [room(local, 2)])
    assert rules(replayed(local).trusted) == ["kernel-failed"]


@pytest.mark.parametrize("mode", ["strict", "faithful"])
@pytest.mark.parametrize(
    ("change", "repeated", "trusted"),
    [
        (lambda x: x.write([3, 4]), ["stale-cache"], []),
        (lambda x: x.write([1, 2]), [], []),
        (lambda x: x.write([1]), [], []),
        (lambda x: x.array.fill(7), [], ["stale-cache"]),
    ],
    ids=["other bytes", "the same bytes", "some of the same bytes", "through a view"],
)
def test_stale_bytes_are_found_or_trusted(replayed, mode, change, repeated, trusted):
    with htpsim.Device(mode=mode, overrides=NOT_COHERENT) as dev:
        session, x, y = dev.session(), filled(dev, [1, 2]), room(dev, 2)
        session.map(x.buffer)
        x.buffer.sync("to_device")
        change(x)
        with suppress(htpsim.RuleBroken):
            dev.kernel("copy", session=session).invoke([x], [y])
        result = replayed(dev)
    assert (rules(result.repeated), rules(result.trusted)) == (repeated, trusted)


def test_a_call_that_passed_a_limit_still_counts_for_a_fault(local, replayed):
    local.inject("alloc", nth=2)
    with pytest.raises(htpsim.LimitExceeded):
        local.alloc(2**40, "heap")
    with refused("injected-fault"):
        local.alloc(8)
    result = replayed(local)
    assert rules(result.repeated) == ["injected-fault"]
    assert list(result.unchecked) == ["calls that ended in LimitExceeded"]


def test_a_warning_that_is_newer_than_the_journal_is_shown_but_is_no_difference():
    """Never save this file again. The first release, which wrote it, had no `extra-session`."""
    journal = read_journal(Path(__file__).with_name("second-session-version-1.json"))
    result = replay(journal)
    assert (rules(result.repeated), result.differences) == (["extra-session"], [])
    journal.warnings = ["extra-session"]
    assert "extra-session" in replay(journal).differences[0]
