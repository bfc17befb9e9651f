"""Journals of `htpsim run` replay. `building.run` checks that for every test program, too."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from htpsim.native.report import RunReport
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.native.building import NATIVE_EXAMPLES
from tests.support import rules

VARIANTS = [
    "heap_argument",
    "leak",
    "double_free",
    "interior_free",
    "free_while_mapped",
    "forked_child",
]
RULES = ["hidden-copy", "leak", "double-free", "bad-free", "free-while-in-use", "wrong-process"]


@pytest.fixture
def journal_of(built, tmp_path):
    def record(example, *arguments):
        path, program = tmp_path / "journal.json", built(NATIVE_EXAMPLES / example)
        CliRunner().invoke(app, ["run", "--journal", str(path), str(program), *arguments])
        return path

    return record


def test_the_correct_example_replays_with_nothing_taken_on_trust(journal_of):
    result = CliRunner().invoke(app, ["replay", str(journal_of("add.c"))])
    assert result.exit_code == 0
    assert result.stdout.endswith("0 errors, 0 warnings. That agrees with the journal.\n")
    assert "Not checked" not in result.stdout


@pytest.mark.parametrize(("variant", "rule"), list(zip(VARIANTS, RULES, strict=True)))
def test_the_replay_finds_each_mistake_by_itself(journal_of, variant, rule):
    result = replay(read_journal(journal_of("mistakes.c", variant)))
    assert (rules(result.repeated), result.trusted, result.differences) == ([rule], [], [])


def test_a_replay_uses_the_recorded_facts_of_a_descriptor(journal_of):
    path = journal_of("add.c")
    journal = json.loads(path.read_text())
    registering = next(each for each in journal["calls"] if each["call"] == "remote_register_buf")
    registering["learned"]["file"] = None
    path.write_text(json.dumps(journal))
    assert "refused with bad-argument" in replay(read_journal(path)).differences[0]


def test_a_native_journal_and_a_report_of_the_first_release_still_open():
    """Never save these files again. They are of `add.c`, and then each variant of `mistakes.c`."""
    result = replay(read_journal(Path(__file__).with_name("journal-version-1.json")))
    assert (rules(result.repeated), result.differences) == (RULES, [])
    assert list(result.unchecked) == ["the program's own files, which that release did not record"]
    text = Path(__file__).with_name("report-version-1.json").read_text()
    report = RunReport.model_validate_json(text)
    assert json.loads(report.model_dump_json(exclude_unset=True)) == json.loads(text)


def test_the_first_releases_journal_of_closed_fds_long_mappings_and_offsets_replays():
    """Never save this file again. Its program maps too much, maps closed and reused fds, and
    passes a dma handle with an offset.
    """
    result = replay(read_journal(Path(__file__).with_name("journal-of-fds-version-1.json")))
    assert (len(result.repeated), result.differences) == (6, [])
