import json
import os

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from tests.support import KIB, MIB, declared, filled, registered, room


def test_an_overview_is_given_only_when_there_is_news(rest):
    rest.post("/buffers", json={"size": 8})
    assert rest.get("/overview", params={"since": 1}).json() is None
    assert rest.get("/overview", params={"since": 0}).json()["seq"] == 1


def test_an_overview_of_the_latest_calls_starts_with_the_levels_in_force(rest):
    rest.post("/reservations", json={"size": MIB})
    for _ in range(3):
        rest.delete(f"/buffers/{rest.post('/buffers', json={'size': 8}).json()['id']}")
    view = rest.get("/overview", params={"calls": 2}).json()
    assert [entry["seq"] for entry in view["calls"]] == [6, 7]
    assert [buffer["id"] for buffer in view["buffers"]] == ["buffer-3"]
    assert [(level["memory"], level["used_bytes"]) for level in view["levels"]] == [("vtcm", MIB)]


@pytest.fixture
def journal(local, tmp_path):
    session = local.session()
    session.map(local.alloc(5000))
    local.reserve_vtcm(64 * KIB, session=session).alloc_2d(3, 100, scattered=True)
    add, y = local.kernel("add"), room(local, 2)
    for _ in range(2):
        add.invoke([filled(local, [1, 2], kind="heap"), y], [y])
    local.save_journal(tmp_path / "run.json")
    return tmp_path / "run.json"


def test_blocks_and_gaps_tile_each_map(journal):
    view = json.loads(journal.read_bytes())
    maps = [view["vtcm"], *view["pools"], *view["address_spaces"]]
    assert [len(each["blocks"]) for each in maps] == [1, 3, 1, 0]
    for each in maps:
        end = each["start"]
        blocks = [[block["start"], block["size_bytes"]] for block in each["blocks"]]
        for start, size in sorted(blocks + each["gaps"]):
            assert start == end
            end += size
        assert end == each["start"] + each["size_bytes"]


def test_flows_add_up_to_the_devices_counts(journal):
    view = json.loads(journal.read_bytes())
    for copied, count, expected in (True, "copied_bytes", 16), (False, "zero_copy_bytes", 32):
        flowed = sum(flow["total_bytes"] for flow in view["flows"] if flow["copied"] == copied)
        assert flowed == view["stats"][count] == expected


def test_runs_are_counted_for_the_buffers_that_they_used(local, tmp_path):
    ctx = local.context()
    graph = declared(ctx)
    first, second = (registered(local, ctx, [1, 2, 3, 4], name=name) for name in "ab")
    for tensor in first, first, first, second, second, first:
        graph.run({"x": tensor})
    local.save_journal(tmp_path / "run.json")
    flows = json.loads((tmp_path / "run.json").read_bytes())["flows"]
    assert {flow["buffer_name"]: flow["runs"] for flow in flows} == {"a": 4, "b": 2, "graph-1.y": 6}


def test_a_report_goes_beside_its_journal_and_can_bring_the_trace(journal, local):
    trace = journal.with_name("trace.json")
    result = CliRunner().invoke(app, ["report", str(journal), "--trace", str(trace)])
    assert result.exit_code == 0
    assert journal.with_name("run.html").read_text().startswith("<!doctype html>")
    assert json.loads(trace.read_bytes()) == local.trace()
    nowhere = ["-o", os.devnull, "--trace", os.devnull]
    assert CliRunner().invoke(app, ["report", str(journal), *nowhere]).exit_code == 0


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("run.json", "each need a file"),
        ("link", "each need a file"),
        ("absent/run.html", "cannot write"),
        ("loop", "cannot write"),
    ],
)
def test_a_report_that_cannot_be_written_leaves_the_journal_alone(journal, output, cause):
    before = journal.read_bytes()
    journal.with_name("link").hardlink_to(journal)
    journal.with_name("loop").symlink_to("loop")
    result = CliRunner().invoke(app, ["report", str(journal), "-o", str(journal.parent / output)])
    assert (result.exit_code, journal.read_bytes()) == (2, before)
    assert cause in result.stderr
