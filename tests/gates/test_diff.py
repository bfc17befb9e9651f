"""`htpsim diff`, on the reports of replayed Python programs."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.gates.commands import (
    ALL_FILES,
    RELEASED,
    command,
    junit_outcomes,
    place,
    read_json,
    record,
    replay,
    sarif_results,
)

pytestmark = pytest.mark.usefixtures("project")
START = "camera = dev.process('camera')\n"
END = "\ncamera.close()"
A, B = "a = camera.alloc(1)", "b = camera.alloc(2)"


def report_of(name, *lines, file="app.py"):
    """Write the report of a program in which each allocation is a leak that fails."""
    record(START + "\n".join(lines) + END, file)
    replay("--fail-on=leak", "--report", name)
    return name


def diff(before, after):
    result = command("diff", report_of("before.json", *before), report_of("after.json", *after))
    rows = [line.split(" | ") for line in result.stdout.splitlines() if "`leak`" in line]
    return result.exit_code, [(row[0].strip("| *"), row[2].strip("`")) for row in rows]


@pytest.mark.parametrize(
    ("before", "after", "status", "rows"),
    [
        ([A, B], ["", B, "# Moved.", A], 0, []),
        ([B], [A, B], 1, [("new, failing", "app.py:2")]),
        ([A, B], [B], 0, [("mended", "app.py:2")]),
        ([A], [B], 1, [("new, failing", "app.py:2"), ("mended", "app.py:2")]),
        ([A], [A, A], 1, [("new, failing", "app.py:3")]),
        (["0", A], [A, "0", A], 1, [("new, failing", "app.py:2")]),
        ([A, "0", A], ["0", A], 0, [("mended", "app.py:2")]),
        ([A], ["for _ in range(3):", f"    {A}"], 0, [("3 times, was 1", "app.py:3")]),
    ],
)
def test_findings_are_matched_by_their_lines_text(before, after, status, rows):
    assert diff(before, after) == (status, rows)


def test_a_second_mistake_that_surfaces_in_one_helper_is_a_new_finding():
    helper = "def show(buffer):\n    try: buffer.write(b'x')\n    except Exception: pass\n"
    old = "old = dev.alloc(1, name='old'); old.close(); show(old)\n"
    for name, code in (("before", old), ("after", old.replace("old", "added") + old)):
        record(helper + code)
        replay(f"--report={name}.json", "--sarif=report.sarif", "--junit=report.xml")
    result = command("diff", "before.json", "after.json")
    (row,) = (line for line in result.stdout.splitlines() if "use-after-free" in line)
    assert (result.exit_code, "new, failing" in row) == (1, True)
    assert "'added', made at app.py:4, was freed at app.py:4" in row
    assert len({each["partialFingerprints"]["htpsim/v1"] for each in sarif_results()}) == 2
    assert [name for _, name in junit_outcomes()] == ["journal.json", "app.py:2", "app.py:2 (2)"]


def test_findings_that_the_device_dropped_are_mentioned():
    report = read_json(RELEASED / "run.json")
    report["stats"]["dropped_findings"] = 3
    Path("after.json").write_text(json.dumps(report))
    output = command("diff", RELEASED / "run.json", "after.json").stdout
    assert "the device had no room for 3 more findings, which went unjudged" in output


def test_a_report_made_without_the_source_still_matches():
    report_of("before.json", A, B)
    Path("app.py").unlink()
    replay("--fail-on=leak", "--report", "after.json")
    result = command("diff", "before.json", "after.json")
    assert (result.exit_code, "0 new findings, 0 mended, 2 in both" in result.stdout) == (0, True)


def test_a_new_warning_is_listed_but_fails_nothing():
    report_of("before.json")
    record(START + A + END)
    replay("--report", "after.json")
    result = command("diff", "before.json", "after.json")
    assert (result.exit_code, "| new | `leak` |" in result.stdout) == (0, True)


def test_the_table_stays_short():
    report_of("before.json")
    result = command("diff", "before.json", report_of("after.json", *[A] * 100))
    assert (len(result.stdout.splitlines()), "and 85 more" in result.stdout) == (20, True)


def test_growth_is_put_down_to_the_line_that_grew_and_not_the_largest():
    large = "dev.reserve_vtcm(2**20)"
    report_of("before.json", large)
    result = command(
        "diff", "before.json", report_of("after.json", "dev.reserve_vtcm(2**12)", large)
    )
    assert "| +4 KiB |  | `app.py:2` |" in result.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "is gone."), (["--budget=vtcm_bytes=1.5MiB"], "went from 1 KiB to 1.5 MiB.")],
)
def test_a_looser_budget_does_not_pass_for_a_fix(options, words):
    record("dev.reserve_vtcm(2**20)")
    replay("--budget=vtcm_bytes=1KiB", "--report=before.json")
    replay(*options, "--report=after.json")
    output = command("diff", "before.json", "after.json").stdout
    assert f"- The budget for vtcm_bytes {words}" in output


def test_a_users_text_stays_text_in_every_format():
    name = "a|b `c` <img> [x](1) @team \x1b[2J \\"
    report_of("before.json")
    record(START + f"camera.alloc(1, name={name!r})" + END, "odd #1|`.py")
    replay(*ALL_FILES)
    html = MarkdownIt().enable("table").render(command("diff", "before.json", "report.json").stdout)
    assert html.count("<td><code>") == 3
    assert "<code>odd #1|`.py:2</code>" in html
    assert "a|b `c` &lt;img&gt; [x](1) @team" in html
    (result,) = sarif_results()
    assert place(result["locations"][0]) == ("odd%20%231%7C%60.py", 2)
    assert "[x](1)" not in result["message"]["text"]
    assert ("htpsim.leak", "odd #1|`.py:2") in junit_outcomes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_windows_saved_is_the_same(encoding):
    Path("saved.json").write_text((RELEASED / "run.json").read_text(), encoding, newline="\r\n")
    result = command("diff", RELEASED / "run.json", "saved.json")
    assert (result.exit_code, "0 mended, 3 in both" in result.stdout) == (0, True)


def test_a_journal_of_the_first_release_is_judged_by_its_budgets():
    result = command(
        "replay", RELEASED / "journal.json", "--allow=double-free", "--budget=copied_bytes=1"
    )
    assert (result.exit_code, "256 KiB  input 1 of kernel 'add'" in result.stdout) == (1, True)


def test_a_run_with_no_verdict_does_not_pass():
    report = read_json(RELEASED / "run.json") | {"findings": [], "htpsim_failure": "a bug"}
    Path("after.json").write_text(json.dumps(report))
    result = command("diff", RELEASED / "run.json", "after.json")
    assert (result.exit_code, "may lack findings: `a call went" in result.stdout) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read after.json"),
        ("", "is empty, so the command that began it reached no verdict"),
        ('{"version": 1, "comm', "is cut off, or not JSON"),
        ("[]", "is JSON, but not a report"),
        ('{"format": "htpsim-journal"}', "is JSON, but not a report"),
        ('{"version": 2, "command": "run"}', "upgrade htpsim"),
        ('{"command": "run"}', "is damaged: missing field 'findings'"),
        ('{"chips": []}', "is damaged: it lists no chips"),
    ],
)
def test_a_file_that_is_no_report_is_refused_with_its_cause(text, cause):
    if text is not None:
        Path("after.json").write_text(text)
    result = command("diff", RELEASED / "run.json", "after.json")
    assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True), result.stderr
