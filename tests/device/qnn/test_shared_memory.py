"""What graphs share, and what may and may not refuse a load."""

import numpy as np
import onnx
import pytest

import htpsim
from htpsim_device.check.checker import check_models
from htpsim_device.check.request import CheckRequest
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.device.qnn.checking import refusal, report, rules_in
from tests.device.qnn.compiled_files import save_with_binary
from tests.support import GIB, KIB, MIB, declared, holdings, node, onnx_model, port, refused, rules

pytestmark = pytest.mark.usefixtures("check_in_process")
LAYER_BYTES = 128 * KIB  # On HTP, at 16 bits.


def used_bytes(dev):
    return sum(space.used_bytes for space in dev.stats().address_space.values())


def layers(*seeds, prefix="w"):
    """A chain of MatMuls on `n` rows. Equal seeds give equal weights."""
    weights = {
        f"{prefix}{index}": np.random.default_rng(seed).random((256, 256), np.float32)
        for index, seed in enumerate(seeds)
    }
    nodes = [node("MatMul", f"x{i} {name}", f"x{i + 1}") for i, name in enumerate(weights)]
    ports = ([port(f"x{index}", ("n", 256))] for index in (0, len(seeds)))
    return onnx_model(*ports, nodes, weights)


def load(ctx, model, n=1):
    return ctx.load(model.SerializeToString(), dims={"n": n}, weights="key")


def test_prefill_and_decode_share_their_weights_whatever_they_call_them(dev, ctx):
    prefill, _ = load(ctx, layers(1, 2), 64), load(ctx, layers(1, 2, prefix="v"))
    assert (used_bytes(dev), dev.findings()) == (2 * LAYER_BYTES, [])
    prefill.close()
    assert used_bytes(dev) == 2 * LAYER_BYTES


@pytest.mark.parametrize(("seeds", "common"), [((3, 4), 0), ((1, 4), 1)])
def test_different_models_under_one_key_get_a_finding_and_no_discount(dev, ctx, seeds, common):
    load(ctx, layers(1, 2))
    load(ctx, layers(*seeds))
    (finding,) = dev.findings()
    assert (finding.rule, finding.data["common_bytes"]) == (
        "weights-mismatch",
        common * LAYER_BYTES,
    )
    assert used_bytes(dev) == (4 - common) * LAYER_BYTES


def test_a_model_that_extends_another_pays_for_the_rest(local, context):
    load(context, layers(1))
    load(context, layers(1, 2))
    assert (used_bytes(local), local.findings()) == (2 * LAYER_BYTES, [])


def test_weights_that_nodes_compute_are_compared_too(local, context):
    for value in (1, 1, 2):
        model = layers(1)
        del model.graph.initializer[:]
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([256, 256]), "shape"))
        fill = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [1], [value])
        model.graph.node.insert(
            0, onnx.helper.make_node("ConstantOfShape", ["shape"], ["w0"], value=fill)
        )
        load(context, model)
    assert (used_bytes(local), rules(local.findings())) == (2 * LAYER_BYTES, ["weights-mismatch"])


def saved(folder, name, model, *, external=False):
    path = folder / f"{name}.onnx"
    onnx.save(model, path, save_as_external_data=external, location=f"{name}.data")
    return path


def test_check_charges_common_weights_once_wherever_they_are_stored(tmp_path):
    prefill = saved(tmp_path, "prefill", layers(1, 2))
    decode = saved(tmp_path, "decode", layers(1, 2, prefix="v"), external=True)
    arguments = prefill, decode, "--dim", "prefill:n=64", "--dim", "decode:n=1"
    (apart,), (shared,) = report(*arguments), report(*arguments, "--share-weights")
    assert apart["needed_bytes"] - shared["needed_bytes"] == 2 * LAYER_BYTES
    assert shared["findings"] == []
    (tmp_path / "decode.data").unlink()
    assert "must read the weights" in refusal(*arguments, "--share-weights")


def test_check_gives_different_models_a_finding_and_no_discount(tmp_path):
    paths = [saved(tmp_path, f"m{seed}", layers(seed)) for seed in (1, 2)]
    (apart,), (shared,) = (report(*paths, "--dim", "n=1", *o) for o in ([], ["--share-weights"]))
    assert shared["needed_bytes"] == apart["needed_bytes"]
    assert set(rules_in(shared)) == {("weights-mismatch", "warning")}


def test_check_states_what_is_common_even_if_it_is_too_little_to_share(tmp_path):
    paths = [saved(tmp_path, f"m{n}", layers(0, *range(n, n + 10))) for n in (1, 11)]
    (chip,) = report(*paths, "--dim", "n=1", "--share-weights")
    assert [each["data"]["common_bytes"] for each in chip["findings"]] == [LAYER_BYTES] * 2
    assert [model["shared_bytes"] for model in chip["models"]] == [0, 0]


def test_each_shard_of_a_language_model_may_take_a_session(tmp_path):
    paths = [saved(tmp_path, f"shard{seed}", layers(seed)) for seed in (1, 2)]
    small = DeviceSpec(overrides={"address_space_bytes": 3 * LAYER_BYTES // 2}).resolved_profile()
    request = CheckRequest(2 * paths, [small], {"n": 1}, auto_sessions=True, share_weights=True)
    (chip,) = check_models(request).chips
    assert (chip.sessions, rules(chip.findings)) == (2, ["extra-session"])


def spilling(ctx):
    """A graph that must keep a whole 32 MiB tensor, and so is estimated to spill."""
    nodes = [node("Neg", "x", "a"), node("Transpose", "a", "b"), node("MatMul", "a b", "y")]
    return ctx.build([port("x", (4096, 4096))], [port("y", (4096, 4096))], nodes)


def test_an_estimated_spill_fill_only_warns_of_a_small_group(local):
    graph = spilling(local.context(spill_fill_bytes=MIB))
    (finding,) = local.findings()
    assert (finding.rule, finding.severity) == ("spill-fill-too-small", "warning")
    assert f"an estimated {graph.plan.spill_fill_bytes} bytes" in finding.detail


@pytest.mark.parametrize("estimate_first", [True, False])
def test_an_estimated_spill_fill_never_takes_the_room_that_a_load_needs(local, estimate_first):
    ctx, room_bytes = local.context(), local.capabilities().address_space_bytes - MIB
    steps = [lambda: spilling(ctx), lambda: declared(ctx, room_bytes)]
    for step in steps if estimate_first else reversed(steps):
        step()
    (finding,) = local.findings()
    assert (finding.rule, finding.severity) == ("address-space-exhausted", "warning")
    assert used_bytes(local) == room_bytes


def test_a_load_that_fits_no_better_without_the_estimates_leaves_them(local, context):
    graph = spilling(context)
    before = holdings(local)
    with refused("address-space-exhausted"):
        declared(context, 4 * GIB)
    assert (holdings(local), used_bytes(local)) == (before, graph.plan.spill_fill_bytes)
    graph.close()
    assert used_bytes(local) == 0


@pytest.mark.parametrize("sessions", [1, 2])
def test_a_context_that_needs_another_session(sessions):
    """pytorch/executorch#18862"""
    with htpsim.Device(overrides={"max_sessions_per_process": sessions}) as dev:
        for _ in range(37):
            declared(dev.context("auto"), 90 * MIB)
        assert dev.findings() == []
        if sessions == 2:
            declared(dev.context("auto"), 467_000_000)
            assert rules(dev.findings()) == ["extra-session"]
            return
        with refused("address-space-exhausted", 1002) as caught:
            declared(dev.context("auto"), 467_000_000)
        assert caught.value.data["held_bytes"] == {"weights": 37 * 90 * MIB}
        assert "no further session" in caught.value.hint


@pytest.mark.parametrize("reused_io_bytes", [None, 800 * MIB])
def test_graphs_that_reuse_their_inputs_and_outputs(dev, reused_io_bytes):
    """onnxruntime/onnxruntime-qnn#752"""
    ctx = dev.context(reused_io_bytes=reused_io_bytes)
    inputs, outputs = ([port(name, [400 * MIB], "uint8")] for name in "xy")
    for count in range(1, 7):
        ctx.declare(inputs, outputs, 100 * MIB, weights="shared")
        assert bool(dev.findings()) == (count > 4 and not reused_io_bytes)
    for finding in dev.findings():
        assert (finding.rule, finding.severity) == ("io-overestimated", "warning")
        figures = finding.data["estimated_bytes"], finding.data["real_bytes"]
        assert figures == (4900 * MIB, 900 * MIB)
        assert f"reused_io_bytes={800 * MIB}" in finding.hint


def test_a_journal_of_shared_weights_and_binaries_replays(local, context, tmp_path):
    for seeds in ((1, 2), (1, 2), (1, 3)):
        load(context, layers(*seeds))
    path = save_with_binary(tmp_path / "private.onnx", 3 * GIB)
    for _ in range(2):
        context.load(path, name="compiled")
    spilling(local.context(spill_fill_bytes=MIB))
    local.save_journal(journal := tmp_path / "journal.json")
    result = replay(read_journal(journal))
    assert result.differences == []
    assert rules(result.repeated + result.trusted) == ["weights-mismatch", "spill-fill-too-small"]
    assert "private.bin" not in str([entry.learned for entry in local.journal()])


def test_a_real_model_at_two_lengths_shares_its_weights(minilm):
    sizes = "batch_size=1", "1:sequence_length=128", "2:sequence_length=1"
    (chip,) = report(minilm, minilm, "--share-weights", *(f"--dim={size}" for size in sizes))
    plan, shared_bytes = chip["models"][1]["plan"], chip["models"][1]["shared_bytes"]
    assert shared_bytes == pytest.approx(
        plan["weights_bytes"] - plan["cpu_weights_bytes"], rel=0.01
    )
    assert ("weights-mismatch", "warning") not in rules_in(chip)
