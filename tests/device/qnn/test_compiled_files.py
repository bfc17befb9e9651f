"""EPContext models, ExecuTorch programs and bare binaries. tests/comparison has real ones."""

import os
import random

import numpy as np
import pytest

import htpsim
from htpsim_device.check.outline import read_outline
from htpsim_device.check.pte import read_pte
from tests.device.qnn.checking import refusal, report, rules_in, text_of
from tests.device.qnn.compiled_files import (
    beside,
    context_node,
    pte_method,
    qnn_delegate,
    save_ep_context,
    save_pte,
    save_sparse,
    save_with_binary,
)
from tests.support import GIB, KIB, MIB, node, refused, registered, rules

pytestmark = pytest.mark.usefixtures("check_in_process")
BY_QNN_2_51 = {"ep_sdk_version": "v2.51.0.260929181845"}


def used_bytes(dev):
    return sum(space.used_bytes for space in dev.stats().address_space.values())


def plan_of(*arguments):
    return report(*arguments)[0]["models"][0]["plan"]


def test_a_loaded_model_is_charged_its_binary_and_runs_as_a_declared_graph(dev, ctx, tmp_path):
    path = save_with_binary(tmp_path / "m.onnx", 300 * MIB, max_size=20 * MIB)
    graph = ctx.load(path)
    assert (used_bytes(dev), graph.plan.source, graph.vtcm_bytes) == (320 * MIB, "file", 8 * MIB)
    assert graph.run({"x": registered(dev, ctx, [1, 2, 3, 4])})["y"].shape == (4,)
    assert dev.findings() == []
    assert plan_of(path) == graph.plan.model_dump()


def test_an_embedded_binary_is_charged_and_stays_on_disk_in_a_check(local, context, tmp_path):
    path = save_ep_context(tmp_path / "m.onnx", [context_node(ep_cache_context=bytes(MIB))])
    assert context.load(path.read_bytes()).plan.weights_bytes == used_bytes(local) == MIB
    assert plan_of(path)["weights_bytes"] == MIB
    assert read_outline(path).proto.ByteSize() < KIB


def test_fifty_contexts_of_94_mib_do_not_fit_one_session(tmp_path):
    paths = [save_with_binary(tmp_path / f"{n}.onnx", 94 * MIB) for n in range(50)]
    (chip,) = report(*paths, status=1)
    assert chip["needed_bytes"] == 50 * (94 * MIB + 32)
    assert set(rules_in(chip)) == {("address-space-exhausted", "error")}
    (chip,) = report(*paths, "--auto-sessions")
    assert (chip["sessions"], rules_in(chip)) == (2, [("extra-session", "warning")])


def test_nodes_and_models_on_one_binary_are_charged_once(local, context, tmp_path):
    save_sparse(tmp_path / "all.bin", 3 * GIB)
    nodes = [beside("all.bin", "x", "t", max_size=MIB), beside("all.bin", "t", "y")]
    paths = [save_ep_context(tmp_path / f"{name}.onnx", nodes) for name in ("prefill", "decode")]
    (chip,) = report(*paths)
    assert (chip["needed_bytes"], chip["findings"]) == (3 * GIB + MIB + 64, [])
    assert "ep.share_ep_contexts" in text_of(*paths)
    first, _ = (context.load(path) for path in paths)
    first.close()
    assert used_bytes(local) == 3 * GIB + MIB
    with refused("address-space-exhausted"):
        local.context().load(paths[0])


def test_two_binaries_of_one_name_are_not_shared_even_under_one_key(local, context, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        context.load(save_with_binary(tmp_path / folder / "m.onnx", MIB), weights="key")
    assert (used_bytes(local), rules(local.findings())) == (2 * MIB, ["weights-mismatch"])


def test_nodes_that_were_not_compiled_are_on_the_cpu(context, tmp_path):
    save_sparse(tmp_path / "m.bin", MIB)
    nodes = [
        beside("m.bin", "x", "a"),
        node("Add", "a w", "b"),
        context_node("b", "y", main_context=0),
    ]
    path = save_ep_context(tmp_path / "m.onnx", nodes, constants={"w": np.ones(4, np.float32)})
    plan = context.load(path).plan
    assert (plan.cpu_nodes, plan.partitions, plan.fallback_bytes) == (["Add_1"], 2, 32)
    assert (plan.dsp_weights_bytes, plan.cpu_weights_bytes) == (MIB, 16)
    assert rules_in(report(path, "--no-cpu-fallback", status=1)[0]) == [("unsupported-op", "error")]


@pytest.mark.parametrize(
    ("compatibility", "profile", "severity"),
    [
        ("v2:6:2.51.0:5.51.0:75:57:8:0", "SM8650", None),
        ("v2:6:2.51.0:5.51.0:75:57:8:0", "SM8750", None),
        ("v2:6:2.51.0:5.51.0:75:57:8:0", "SM8550", "error"),
        ("v2:6:2.51.0:5.51.0:0:69:0:0", "SM8650", "error"),
        ("v2:6:2.51.0:5.51.0:75:0:9:0", "SM8650", "error"),
        ("v2:6:2.51.0:5.51.0:0,0:43,69:8,8:0", "SM8650", None),
        ("v2:6:2.51.0:5.51.0:69:36:8:0", "SM8650", "warning"),
        ("v2:6:2.51.0:5.51.0:0:43:0:0", "SM8635", "warning"),
        ("v2:6:2.51.0:5.51.0:0:43:4:0", "SM8635", None),
        ("6:2.40.0:5.40.0:3.3.0:79:0", "SM8650", "error"),
        ("6:2.40.0:5.40.0:3.3.0:73:0", "SM8650", None),
    ],
)
def test_a_model_is_checked_against_its_target(tmp_path, compatibility, profile, severity):
    path = save_with_binary(tmp_path / "m.onnx", MIB, compatibility)
    (chip,) = report(path, "--profile", profile, status=int(severity == "error"))
    assert rules_in(chip) == ([("target-mismatch", severity)] if severity else [])
    with htpsim.Device(profile) as dev:
        try:
            dev.context().load(path)
        except htpsim.RuleBroken:
            assert severity == "error"
        assert [finding.severity for finding in dev.findings()] == [severity] * bool(severity)


@pytest.mark.parametrize(("target", "profile"), [("69:36", "SM8650"), ("73:43", "SM7550")])
def test_a_doubtful_target_is_no_plain_fit(tmp_path, target, profile):
    compatibility = f"v2:6:2.51.0:5.51.0:{target}:8:0"
    path = save_with_binary(tmp_path / "m.onnx", MIB, compatibility, max_size=MIB)
    (chip,) = report(path, "--profile", profile)
    assert (rules_in(chip), chip["complete"]) == ([("target-mismatch", "warning")], False)
    assert any("is assumed to load 'm.onnx'" in sentence for sentence in chip["rests_on"])


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["encoder/model.onnx", "decoder/model.onnx", "decoder/head.onnx"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        save_with_binary(tmp_path / name, MIB)
    (chip,) = report(*names)
    assert [model["name"] for model in chip["models"]] == [*names[:2], "head.onnx"]


@pytest.mark.parametrize("compatibility", [None, "v2:6:2.51.0:5.51.0:0:0:0:0", "v3:new"])
def test_what_a_model_does_not_state_is_unknown_and_qualifies_the_verdict(tmp_path, compatibility):
    path = save_with_binary(tmp_path / "m.onnx", MIB, compatibility)
    assert {"target", "spill_fill_bytes"} <= plan_of(path)["unknown"].keys()
    text = text_of(path)
    for part in (
        "Spills unknown",
        "enable_htp_spill_fill_buffer=1",
        "Spill-fill is unknown for 'm.onnx'",
        "are assumed to be whole",
        "Fits SM8650 only as far as is known",
    ):
        assert part in text
    assert " yes " not in text_of(path, "--profile", "all")


def test_a_model_that_states_everything_simply_fits(tmp_path):
    nodes = [context_node(ep_cache_context=bytes(8192), max_size=MIB)]
    assert "Fits SM8650: 0 errors" in text_of(save_ep_context(tmp_path / "m.onnx", nodes))


@pytest.mark.parametrize("sizes_mib", [(3, 7), (7, 3)])
def test_models_on_one_binary_share_the_largest_spill_fill(local, context, tmp_path, sizes_mib):
    """The provider writes into each model the largest need of those that it has compiled so far."""
    save_sparse(tmp_path / "all.bin", MIB)
    paths = [
        save_ep_context(tmp_path / f"{size}.onnx", [beside("all.bin", max_size=size * MIB)])
        for size in sizes_mib
    ]
    assert report(*paths)[0]["needed_bytes"] == 8 * MIB + 64
    for path in paths:
        context.load(path)
    assert used_bytes(local) == 8 * MIB


def test_conversions_that_the_provider_left_to_the_cpu_name_its_option(tmp_path):
    save_sparse(tmp_path / "m.bin", MIB)
    nodes = [node("QuantizeLinear", "x scale", "q"), beside("m.bin", "q", "y")]
    path = save_ep_context(tmp_path / "m.onnx", nodes, constants={"scale": np.float32(1)})
    assert "offload_graph_io_quantization=0" in text_of(path, "--no-cpu-fallback", status=1)


def test_a_stated_spill_fill_can_refuse_a_load(local, tmp_path):
    path = save_with_binary(tmp_path / "m.onnx", MIB, max_size=2 * MIB)
    with refused("spill-fill-too-small"):
        local.context(spill_fill_bytes=MIB).load(path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda binary: binary.unlink(), "there is no file 'm.bin'"),
        (lambda binary: binary.rename(binary.with_name("new.bin")), "there is no file 'm.bin'"),
        (lambda binary: os.truncate(binary, 0), "'m.bin' is empty"),
        (lambda binary: os.truncate(binary, 500_000), "'m.bin' is cut off at 500000 bytes"),
        (lambda binary: binary.write_text("version https://git-lfs"), "'m.bin' is a Git LFS"),
    ],
    ids=["missing", "renamed", "empty", "cut", "pointer"],
)
def test_a_missing_or_cut_off_binary_is_named(context, tmp_path, damage, cause):
    path = save_with_binary(tmp_path / "m.onnx", MIB, **BY_QNN_2_51)
    damage(tmp_path / "m.bin")
    assert cause in refusal(path)
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        context.load(path)


@pytest.mark.parametrize(
    ("only_node", "compatibility", "cause"),
    [
        (context_node(source="OpenVINOExecutionProvider"), None, "for 'OpenVINOExecutionProvider'"),
        (context_node(main_context=0), None, "main_context=1"),
        (context_node(ep_cache_context="a", max_size=-1), None, "max_size of -1"),
        (context_node(ep_cache_context="a"), "v2:4:2.51.0:5.51.0:0:0:0:0", "backend 4"),
        (beside("../m.bin"), None, "outside the model's folder"),
    ],
)
def test_a_model_that_htp_cannot_take_says_why(tmp_path, only_node, compatibility, cause):
    assert cause in refusal(save_ep_context(tmp_path / "m.onnx", [only_node], compatibility))


def test_over_rest_the_client_gives_each_binarys_size(rest, tmp_path):
    raw = save_with_binary(tmp_path / "m.onnx", MIB).read_bytes()
    model = rest.post("models", content=raw).json()
    load = {"context": rest.post("contexts", json={}).json()["id"], "model": model["id"]}
    assert model["binaries"] == ["m.bin"]
    assert "size in 'binaries'" in rest.post("graphs", json=load).json()["detail"]
    graph = rest.post("graphs", json={**load, "binaries": {"m.bin": {"size_bytes": GIB}}}).json()
    assert graph["plan"]["weights_bytes"] == GIB


def test_a_bare_binary_is_charged_its_size_and_the_rest_is_unknown(tmp_path):
    path = save_sparse(tmp_path / "m.serialized.bin", 3 * GIB)
    plan = plan_of(path)
    assert (plan["weights_bytes"], plan["source"]) == (3 * GIB, "file")
    assert {"io_bytes", "spill_fill_bytes", "target"} <= plan["unknown"].keys()
    assert "At least 3 GiB in all" in text_of(path)
    assert "does not fit" in text_of(path, save_sparse(tmp_path / "n.bin", GIB), status=1).lower()
    assert "must end in .bin" in refusal(path.rename(tmp_path / "renamed"))


@pytest.mark.parametrize(("raw", "cause"), [(b"", "empty"), (b"PK\3\4" + bytes(99), "ZIP archive")])
def test_what_cannot_be_a_bare_binary_is_refused(tmp_path, raw, cause):
    (path := tmp_path / "m.bin").write_bytes(raw)
    assert cause in refusal(path)


def test_a_program_is_read_whatever_its_name(tmp_path):
    steps = "quantized_decomposed::quantize_per_tensor", qnn_delegate(0, 5 * MIB), qnn_delegate(1)
    path = save_pte(tmp_path / "m.onnx", [pte_method("forward", *steps)], (GIB, MIB))
    (model,) = report(path)[0]["models"]
    plan = model["plan"]
    assert (plan["weights_bytes"], plan["spill_fill_bytes"]) == (GIB + MIB, 5 * MIB)
    assert (plan["partitions"], len(plan["cpu_nodes"]), plan["fallback_bytes"]) == (2, 1, 32)
    assert (model["inputs"][0]["shape"], model["io_bytes"]) == ([1, 8], 64)
    assert model["built_for"] == ["SM8650, v75, 8 MiB of VTCM"]
    assert "target-mismatch" in text_of(path, "--profile", "SM8550", status=1)


def test_a_programs_methods_share_their_binary(tmp_path):
    methods = [pte_method(name, qnn_delegate()) for name in ("prefill", "decode")]
    path = save_pte(tmp_path / "m.pte", [*methods, pte_method("get_vocab_size")], (3 * GIB,))
    (chip,) = report(path)
    assert [model["name"] for model in chip["models"]] == ["m.pte:prefill", "m.pte:decode"]
    assert chip["needed_bytes"] == 3 * GIB + 128
    assert "m.pte, method decode" in text_of(path)


@pytest.mark.parametrize("delegate", [qnn_delegate(backend=1), {0: "XnnpackBackend"}])
def test_a_program_for_another_backend_is_not_said_to_fit(tmp_path, delegate):
    path = save_pte(tmp_path / "m.pte", [pte_method("forward", delegate)])
    assert "HTP on SM8650 runs none of 'm.pte'" in text_of(path)


def test_a_program_that_the_phone_compiles_has_no_known_size(tmp_path):
    path = save_pte(tmp_path / "m.pte", [pte_method("forward", qnn_delegate(online_prepare=True))])
    assert "online_prepare" in plan_of(path)["unknown"]["weights_bytes"]


@pytest.mark.parametrize("size_bytes", [8, 100, 5000, MIB])
def test_a_cut_off_program_is_named(tmp_path, size_bytes):
    path = save_pte(tmp_path / "m.pte", [pte_method("forward", qnn_delegate())])
    os.truncate(path, size_bytes)
    assert f"{path}: the ExecuTorch program" in refusal(path)
    assert "cut off" in refusal(path)


def test_a_corrupt_program_is_read_or_refused_but_never_a_traceback(tmp_path):
    path = save_pte(tmp_path / "m.pte", [pte_method("forward", "aten::add", qnn_delegate())], (8,))
    whole, chance, refusals = path.read_bytes(), random.Random(0), 0
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + chance.randbytes(1) + whole[position + 1 :])
        try:
            read_pte(path)
        except htpsim.InvalidRequest:
            refusals += 1
    assert 0 < refusals < len(whole)


def test_a_device_loads_neither_a_program_nor_a_bare_binary(context, tmp_path):
    with pytest.raises(htpsim.InvalidRequest, match="load its EPContext model"):
        context.load(save_sparse(tmp_path / "m.bin", 3 * GIB))
    path = save_pte(tmp_path / "m.pte", [pte_method("forward", qnn_delegate())])
    with pytest.raises(htpsim.InvalidRequest, match="`htpsim check` reads"):
        context.load(path)
