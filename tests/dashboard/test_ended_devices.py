"""What a server keeps of a device that has ended, and for how long."""

import socket
import time

import httpx2
import pytest
from typer.testing import CliRunner

import htpsim
from htpsim.cli.main import app
from htpsim_device.control.calls import AdvanceClock, Close
from htpsim_device.core.api.calls import Caller
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server import served_device
from htpsim_server.config import ServiceLimits
from htpsim_server.devices import Devices
from tests.dashboard import scene


def end_one(devices, name, *calls):
    device = devices.create(DeviceSpec(name=name))
    for call in *calls, Close():
        device.call(call, Caller())
    return devices.ended.find(device.id)


def kept(devices):
    return [each.activity.name for each in devices.ended.all()]


@pytest.mark.parametrize(("most", "names"), [(0, []), (2, ["c", "b"])])
def test_only_the_latest_devices_are_kept(most, names):
    devices = Devices(ServiceLimits(ended_devices=most))
    for name in "abc":
        end_one(devices, name)
    assert kept(devices) == names


def test_a_device_that_is_too_large_to_keep_displaces_no_other():
    one_bytes = end_one(Devices(ServiceLimits()), "a").size_bytes
    devices = Devices(ServiceLimits(ended_bytes=2 * one_bytes))
    for name in "abc":
        end_one(devices, name)
    end_one(devices, "large", *[Alloc(size=1)] * 50)
    assert kept(devices) == ["c", "b"]


def test_a_device_is_kept_only_for_a_while():
    devices = Devices(ServiceLimits(ended_seconds=60))
    older, _ = (end_one(devices, name) for name in "ab")
    older.ended_s -= 60
    devices.ended.trim()
    assert kept(devices) == ["b"]


def test_an_expired_device_is_kept_with_its_leaks():
    devices = Devices(ServiceLimits())
    device = devices.create(DeviceSpec())
    device.call(Alloc(size=1), Caller())
    assert device.close_if_unused_since(time.monotonic())
    activity = devices.ended.find(device.id).activity
    assert (activity.ended, activity.errors, activity.warnings) == ("expired", 0, 1)


@pytest.mark.parametrize(
    ("limit", "value", "seqs"), [("LATEST_CALLS", 2, [2, 3, 4]), ("FINAL_CALLS_BYTES", 1, [4])]
)
def test_of_a_long_journal_only_the_latest_calls_are_kept(monkeypatch, limit, value, seqs):
    monkeypatch.setattr(served_device, limit, value)
    ended = end_one(Devices(ServiceLimits()), "a", *[AdvanceClock(advance_us=1)] * 3)
    assert [call["seq"] for call in ended.overview()["calls"]] == seqs
    assert not ended.activity.has_journal


def test_an_ended_device_gives_its_files_to_the_page_but_is_gone_from_the_api(server, tmp_path):
    made = httpx2.post(f"{server.url}/v1/devices", json={"name": "camera app"}).json()
    with htpsim.connect(made["url"]) as dev:
        scene.fragment(dev)
    httpx2.delete(made["url"])
    assert httpx2.get(f"{made['url']}/overview").status_code == 404
    parts = f"{server.url}/dashboard/devices/{made['id']}"
    assert "vtcm-fragmented" in {
        e["name"] for e in httpx2.get(f"{parts}/trace").json()["traceEvents"]
    }
    journal = tmp_path / "journal.json"
    journal.write_bytes(httpx2.get(f"{parts}/journal").content)
    assert "vtcm-fragmented" in CliRunner().invoke(app, ["replay", str(journal)]).output
    CliRunner().invoke(app, ["report", str(journal)])
    assert '"about":{"name": "camera app"' in journal.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("absent/overview", 404),
        ("default-0/overview", 404),
        ("default/final", 404),
        ("default/buffers", 422),
        ("default/overview?since=-1", 422),
    ],
)
def test_a_wrong_request_for_the_pages_data_is_refused(server, path, status):
    assert httpx2.get(f"{server.url}/dashboard/devices/{path}").status_code == status


def test_a_dashboards_port_of_0_serves_it_on_a_free_one(own_cache):
    result = CliRunner().invoke(app, ["run", "--dashboard-port", "0", "--", "true"])
    assert "the dashboard is at http://127.0.0.1:" in result.stderr


def test_run_does_not_start_its_program_if_the_dashboards_port_is_taken(tmp_path, own_cache):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = ["run", "--dashboard-port", port, "--", "touch", str(tmp_path / "ran")]
        result = CliRunner().invoke(app, command)
    assert (result.exit_code, (tmp_path / "ran").exists()) == (2, False)
    assert f"cannot listen on 127.0.0.1 port {port}" in result.stderr
