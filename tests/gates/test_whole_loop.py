"""A C program under `htpsim run`, as a team's CI sees it from one change to the next."""

import re
from pathlib import Path

import pytest

from tests.gates.commands import (
    ALL_FILES,
    COPYING,
    FRAMES,
    RELEASED,
    command,
    junit_outcomes,
    place,
    read_json,
    run_frames,
    sarif_results,
)
from tests.support import KIB, ROOT, line_of

pytestmark = pytest.mark.usefixtures("own_cache", "project")
INVOKE = line_of(FRAMES, "remote_handle64_invoke")
TWO_FREES = COPYING.replace("rpcmem_free(sum)", "rpcmem_free(frame)")


def test_a_change_that_adds_a_copy_fails_its_budget_until_it_is_mended():
    Path("htpsim.toml").write_text('version = 1\nbudget = { copied_bytes = "64 KiB" }\n')
    assert run_frames(FRAMES, "--report", "before.json").exit_code == 0

    changed = run_frames(COPYING, *ALL_FILES)
    assert changed.exit_code == 1
    assert f"256 KiB  input 1 of kernel 'add', at add() frames.c:{INVOKE}\n" in changed.stderr
    results = {each["ruleId"]: each for each in sarif_results()}
    assert {rule: each["level"] for rule, each in results.items()} == {
        "hidden-copy": "warning",
        "budget-exceeded": "error",
    }
    assert place(results["budget-exceeded"]["locations"][0]) == ("frames.c", INVOKE)
    assert junit_outcomes()["htpsim.budget", "copied_bytes"] == "failure"
    compared = command("diff", "before.json", "report.json")
    assert compared.exit_code == 1
    assert f"| **new, failing** | `budget-exceeded` | `frames.c:{INVOKE}` |" in compared.stdout
    manual = (ROOT / "docs" / "gates.md").read_text()
    assert compared.stdout == re.search(r"```markdown\n(.*?)```", manual, re.DOTALL)[1]

    assert run_frames(FRAMES, "--report", "mended.json", "--sarif", "report.sarif").exit_code == 0
    assert sarif_results() == []
    compared = command("diff", "report.json", "mended.json")
    assert compared.exit_code == 0
    assert f"| mended | `budget-exceeded` | `frames.c:{INVOKE}` |" in compared.stdout
    assert "| `copied_bytes` | 256 KiB | 0 B | -256 KiB | 64 KiB |  |" in compared.stdout


def test_the_report_has_the_peak_of_a_session_that_has_ended():
    result = run_frames(FRAMES, "--budget", "address_space_bytes=192KiB", *ALL_FILES)
    report = read_json()
    assert (result.exit_code, report["stats"]["address_space"]) == (0, {})
    peak = report["figures"]["address_space_bytes"]
    assert peak["size_bytes"] == 192 * KIB
    assert peak["contributors"][0]["site"].endswith(f"frames.c:{line_of(FRAMES, 'rpcmem_alloc')}")


def test_a_finding_keeps_its_fingerprint_when_its_line_and_its_checkout_move(monkeypatch):
    def fingerprints():
        return {each["ruleId"]: each["partialFingerprints"] for each in sarif_results()}

    run_frames(TWO_FREES, *ALL_FILES)
    before, (result,) = fingerprints(), [r for r in sarif_results() if r["ruleId"] == "double-free"]
    first_free = line_of(TWO_FREES, "rpcmem_free(frame)")
    history = [line_of(FRAMES, "rpcmem_alloc"), first_free, first_free + 1]
    assert [place(each)[1] for each in result["relatedLocations"]] == history

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run_frames("/* A licence. */\n\n" + TWO_FREES.replace("    ", "\t"), *ALL_FILES)
    assert (fingerprints(), len(before)) == (before, 3)
    compared = command("diff", "../report.json", "report.json")
    assert (compared.exit_code, "0 new findings, 0 mended, 3 in both" in compared.stdout) == (
        0,
        True,
    )


def test_a_report_of_the_first_release_is_compared_with_todays():
    """Never save the release's files again. This one is of `TWO_FREES`, in another folder."""
    run_frames("\n" + TWO_FREES, "--report", "same.json")
    compared = command("diff", RELEASED / "run.json", "same.json")
    assert compared.exit_code == 0
    assert "0 new findings, 0 mended, 3 in both (1 failing); 0 figures changed" in compared.stdout
    assert "The earlier report did not measure address_space_bytes" in compared.stdout

    run_frames(FRAMES, "--report", "clean.json")
    compared = command("diff", "clean.json", RELEASED / "run.json")
    assert (compared.exit_code, "3 new findings (1 failing)" in compared.stdout) == (1, True)
    assert "| `copied_bytes` | 0 B | 256 KiB |" in compared.stdout


def test_a_program_that_never_reaches_the_device_keeps_no_budget():
    result = command("run", "--budget", "copied_bytes=0", *ALL_FILES, "true")
    assert "copied_bytes was not checked, as the program never reached the device" in result.stderr
    assert junit_outcomes()["htpsim.budget", "copied_bytes"] == "skipped"
    assert place(sarif_results()[0]["locations"][0]) == ("true", None)


def test_a_program_that_fails_is_not_green_in_any_report():
    assert command("run", *ALL_FILES, "false").exit_code == 1
    assert junit_outcomes()["htpsim.run", "false"] == "failure"
    compared = command("diff", RELEASED / "run.json", "report.json")
    assert "The later report may lack findings: `the program failed" in compared.stdout


@pytest.mark.parametrize("option", ["--report", "--sarif", "--junit", "--journal"])
@pytest.mark.parametrize("file", ["htpsim.toml", "app"])
def test_no_output_overwrites_the_settings_or_the_program(option, file):
    for name in ("htpsim.toml", "app"):
        Path(name).write_text("version = 1\n")
    result = command("run", option, file, "./app")
    assert (result.exit_code, Path(file).read_text()) == (2, "version = 1\n")
