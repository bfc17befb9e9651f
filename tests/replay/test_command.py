import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from htpsim_device.control.views.calls import SaveJournal
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.limits import Limits
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.spec import DeviceSpec
from tests.replay import story

SAMPLE = Path(__file__).with_name("version-1.json")
TEXT = SAMPLE.read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path):
    def run_on(content, *options):
        path = tmp_path / "mon journal é.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(app, ["replay", str(path), *options])

    return run_on


def edited(change):
    journal = json.loads(TEXT)
    change(journal)
    return json.dumps(journal)


def test_it_shows_the_findings_and_what_it_could_not_check(run):
    result = run(TEXT)
    assert result.exit_code == 1
    assert "free-while-in-use: buffer-1 'caméra' is freed" in result.stdout
    assert result.stdout.count("(as the journal has it; not checked)") == 3
    assert "what kernel 'careless' did (give --kernels to run it): 2 calls" in result.stdout
    assert result.stdout.endswith("That agrees with the journal.\n")


def test_a_terminal_that_knows_only_ascii_gets_escapes():
    result = CliRunner(charset="ascii").invoke(app, ["replay", str(SAMPLE)])
    assert r"buffer-1 'cam\xe9ra' is freed" in result.stdout


def test_it_runs_the_kernels_that_it_is_given(run):
    result = run(TEXT, "--kernels", story.__file__)
    assert "what kernel 'careless' did" not in result.stdout
    assert result.stdout.endswith("That agrees with the journal.\n")


def test_a_clean_run_exits_with_0(run, local, tmp_path):
    local.alloc(8).close()
    local.save_journal(tmp_path / "clean.json")
    result = run((tmp_path / "clean.json").read_bytes())
    assert result.exit_code == 0
    assert result.stdout.startswith("Replayed 2 calls on SM8650 (strict): 0 errors, 0 warnings.")


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (
            lambda journal: journal["settings"].update(vtcm_bytes=2**19),
            "passed; in the replay it was refused with vtcm-exhausted",
        ),
        (lambda journal: journal["stats"].update(copied_bytes=1), "copied_bytes was 1; in the"),
        (lambda journal: journal["findings"][-1].update(count=9), "9 times; in the replay, 1"),
    ],
)
def test_a_difference_is_named(run, change, difference):
    result = run(edited(change))
    assert (result.exit_code, difference in result.stdout) == (1, True)
    assert result.stdout.endswith("That differs from the journal.\n")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TEXT.encode(),
        TEXT.encode("utf-16"),
        json.dumps(json.loads(TEXT), indent=2, sort_keys=True).replace("\n", "\r\n"),
        edited(lambda journal: journal.update(added_by_a_later_release=1)),
        edited(lambda journal: journal["settings"].update(added_by_a_later_release=1)),
    ],
    ids=["byte-order mark", "UTF-16", "reformatted with CRLF", "new field", "new setting"],
)
def test_a_file_that_was_saved_again_gives_the_same_result(run, content):
    assert run(content).stdout == run(TEXT).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (TEXT[:5000], "is cut off"),
        (TEXT.encode()[: TEXT.encode().index("é".encode()) + 1], "is cut off"),
        (TEXT.encode("cp1252"), "is not UTF-8"),
        (edited(lambda j: j.update(profile="\ud800")), "is cut off or damaged"),
        ("<html>", "is not a saved journal, nor JSON"),
        ("[" * 100_000, "is not a saved journal, nor JSON"),
        ("[]", "is JSON, but not a saved journal"),
        (edited(lambda j: j.update(version=2, htpsim="9.0")), "version 2, saved by htpsim 9.0"),
        (edited(lambda j: j.pop("calls")), "is damaged: missing field 'calls'"),
        (edited(lambda j: j["calls"].pop(3)), "call 4 is missing"),
        (edited(lambda j: j["calls"].pop()), "is missing from the journal"),
        (edited(lambda j: j["calls"][0].update(call="teleport")), "not one that this release"),
        (edited(lambda j: j["calls"][0]["request"].update(new=1)), "unknown field 'new'"),
        (edited(lambda j: j["calls"][6].update(learned={})), "call 7, 'write' (saved by"),
        (edited(lambda j: j["settings"].update(vtcm_bytes=-1)), "'vtcm_bytes'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_file_that_cannot_be_replayed_is_refused_with_its_cause(run, content, cause):
    result = run(content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_missing_file_is_named():
    result = CliRunner().invoke(app, ["replay", "absent.json"])
    assert result.exit_code == 2
    assert "cannot read absent.json: No such file" in result.stderr


def test_a_journal_that_dropped_calls_is_refused(run):
    device = SimulatedDevice(DeviceSpec(), limits=Limits(journal_entries=2))
    for _ in range(5):
        device.call(Alloc(size=8), Caller())
    result = run(device.call(SaveJournal(), Caller()).model_dump_json())
    assert result.exit_code == 2
    assert "dropped its first 3 calls, and kept the latest 2" in result.stderr
