"""Gates on `htpsim check`."""

import json
from pathlib import Path

import onnx
import pytest

from tests.device.qnn.compiled_files import save_with_binary
from tests.gates.commands import (
    ALL_FILES,
    RELEASED,
    command,
    junit_outcomes,
    place,
    read_json,
    sarif_results,
)
from tests.gates.models import save_product
from tests.support import GIB, KIB, MIB, node, onnx_model, port

pytestmark = pytest.mark.usefixtures("project")


def sizes():
    return {name: figure["size_bytes"] for name, figure in read_json()["figures"].items()}


def test_a_budget_names_the_largest_model_first():
    save_product("small.onnx")
    save_product("large.onnx", columns=512)
    result = command(
        "check", "small.onnx", "large.onnx", "--budget=weights_bytes=300KiB", *ALL_FILES
    )
    assert (result.exit_code, read_json()["fits"]) == (1, True)
    assert "256 KiB  weights of 'large.onnx', at large.onnx\n       128 KiB" in result.stdout
    (finding,) = sarif_results()
    assert [place(each)[0] for each in finding["relatedLocations"]] == ["large.onnx", "small.onnx"]
    assert sizes()["address_space_bytes"] == read_json()["chips"][0]["needed_bytes"]


def test_shared_weights_count_once():
    for name in ("a.onnx", "b.onnx"):
        save_product(name)
    command("check", "a.onnx", "b.onnx", "--share-weights", *ALL_FILES)
    assert sizes()["weights_bytes"] == 128 * KIB


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--fail-on=budget-exceeded"], 1)])
def test_an_estimate_past_its_budget_only_warns(options, status):
    save_product("model.onnx")
    result = command("check", "model.onnx", "--budget=vtcm_bytes=1KiB", *options)
    assert (result.exit_code, "vtcm_bytes is estimated at" in result.stdout) == (status, True)
    assert "VTCM is a fact for a graph that states it" in result.stdout


def test_an_estimate_within_its_budget_is_marked_as_one():
    save_product("model.onnx")
    command("check", "model.onnx", "--report=before.json")
    save_product("model.onnx", columns=512)
    command("check", "model.onnx", "--budget=vtcm_bytes=8MiB", *ALL_FILES)
    assert "(estimated) of 8 MiB" in Path("report.xml").read_text()
    assert command("diff", "before.json", "report.json").stdout.count("(estimated)") == 2


@pytest.mark.parametrize(("name", "size_bytes"), [("vtcm", 8 * MIB), ("spill_fill", 2 * MIB)])
def test_what_a_compiled_file_states_fails_its_budget(name, size_bytes):
    save_with_binary(Path("compiled.onnx"), MIB, max_size=2 * MIB)
    for budget_bytes, status in ((size_bytes - 1, 1), (size_bytes, 0)):
        budget = f"--budget={name}_bytes={budget_bytes}"
        result = command("check", "compiled.onnx", budget, *ALL_FILES)
        assert (result.exit_code, read_json()["unchecked_budgets"]) == (status, {})


def test_diff_tells_apart_models_of_one_name():
    for report, lasts in (("before", ("Relu", "Softsign")), ("after", ("Softsign", "Relu"))):
        for folder, last in zip("ab", lasts, strict=True):
            Path(folder).mkdir(exist_ok=True)
            save_product(f"{folder}/model.onnx", last=last)
        models = "a/model.onnx", "b/model.onnx"
        command("check", *models, "--fail-on=cpu-fallback", f"--report={report}.json")
    result = command("diff", "before.json", "after.json")
    assert result.exit_code == 1
    assert "| **new, failing** | `cpu-fallback` | `a/model.onnx on" in result.stdout


def test_diff_shows_that_more_nodes_fall_back():
    one = [node("Softsign", "x", "y")]
    two = [node("Softsign", "x", "half"), node("Softsign", "half", "y")]
    for report, nodes in (("before", one), ("after", two)):
        onnx.save(onnx_model([port("x")], [port("y")], nodes), "model.onnx")
        command("check", "model.onnx", f"--report={report}.json")
    result = command("diff", "before.json", "after.json")
    assert (result.exit_code, "| 2 nodes, was 1 | `cpu-fallback` |" in result.stdout) == (0, True)


def test_what_cannot_be_measured_is_said_even_with_json():
    save_with_binary(Path("compiled.onnx"), MIB, compatibility=None)
    budgets = [f"--budget={name}_bytes=1GiB" for name in ("copied", "vtcm", "weights")]
    result = command("check", "compiled.onnx", "--json", *budgets, *ALL_FILES)
    assert (result.exit_code, json.loads(result.stdout)) == (0, read_json())
    assert "copied_bytes was not checked, as a check runs nothing" in result.stderr
    assert "vtcm_bytes was not fully checked: htpsim does not know the VTCM of" in result.stderr
    outcomes = {name: tag for (group, name), tag in junit_outcomes().items() if "budget" in group}
    assert outcomes == {
        "copied_bytes": "skipped",
        "vtcm_bytes": "skipped",
        "weights_bytes": "system-out",
    }


def test_a_model_that_does_not_fit_still_counts_and_its_error_can_be_allowed():
    for name in ("a.onnx", "b.onnx"):
        save_with_binary(Path(name), 2 * GIB)
    result = command("check", "a.onnx", "b.onnx", "--allow=address-space-exhausted", *ALL_FILES)
    assert (result.exit_code, read_json()["fits"], sizes()["weights_bytes"]) == (0, False, 4 * GIB)
    assert read_json()["chips"][0]["findings"][-1]["allowed"]
    assert "address-space-exhausted in b.onnx is allowed by --allow" in result.stdout

    command("check", "a.onnx", "b.onnx", "--auto-sessions", *ALL_FILES)
    assert sizes()["address_space_bytes"] == 2 * GIB + 4 * KIB


def test_every_chip_gives_its_own_findings_but_one_for_a_budget():
    save_product("model.onnx", last="Softsign")
    options = ["--profile=all", "--fail-on=cpu-fallback", "--budget=weights_bytes=1"]
    assert command("check", "model.onnx", *options, *ALL_FILES).exit_code == 1
    rules = [each["ruleId"] for each in sarif_results()]
    assert (rules.count("cpu-fallback") > 20, rules.count("budget-exceeded")) == (True, 1)


def test_a_check_of_the_first_release_is_compared_with_todays():
    """Never save the release's files again. It counted 4 bytes for each weight."""
    save_product("model.onnx", last="Softsign")
    command("check", "model.onnx", *ALL_FILES)
    compared = command("diff", RELEASED / "check.json", "report.json")
    assert (compared.exit_code, "0 new findings, 0 mended, 1 in both" in compared.stdout) == (
        0,
        True,
    )
    assert "| `weights_bytes` | 256 KiB | 128 KiB | -128 KiB |" in compared.stdout


def test_a_report_does_not_overwrite_a_model():
    Path("model.onnx").write_text("precious")
    result = command("check", "model.onnx", "--sarif", "./model.onnx")
    assert (result.exit_code, Path("model.onnx").read_text()) == (2, "precious")
