"""Starting, stopping and watching a server, and sharing it."""

import contextlib
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest
from typer.testing import CliRunner

import htpsim
from htpsim.cli.main import app
from htpsim_device.core.limits import limit_option
from htpsim_server import service
from htpsim_server.config import ServiceLimits
from htpsim_server.protocol.messages import STOPPING
from tests.server.probes import eventually, metric, samples
from tests.support import GIB, MIB, ROOT, refused, registered, serving, unary


def test_a_server_starts_over_a_stale_socket_logs_text_as_text_and_stops_cleanly(tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "htpsim.sock"))
    name = 'x\n{"event": "forged"}\x1b[2J\u2028'
    with serving(tmp_path, "--log-level", "debug", stderr=subprocess.PIPE) as server:
        dev = htpsim.connect(server.socket_url)
        dev.process(name).alloc(1)
        server.process.terminate()
        log = server.process.stderr.read()
        assert (server.process.wait(), server.socket.exists()) == (0, False)
    with pytest.raises(ConnectionError, match="Devices live in its memory"):
        dev.close()
    created, call, stopped = map(json.loads, log.splitlines())
    assert (created["device"], call["process"], stopped["event"]) == (dev.id, name, "stopped")
    assert "\x1b" not in log


@pytest.mark.parametrize("taken", ["port", "socket", "file"])
def test_a_second_server_takes_nothing_from_the_first(server, tmp_path, taken):
    file = tmp_path / "notes.txt"
    file.write_text("mine")
    options = {
        "port": ["--port", str(urlsplit(server.url).port)],
        "socket": ["--port", "0", "--socket", server.socket],
        "file": ["--port", "0", "--socket", file],
    }
    command = [sys.executable, "-m", "htpsim", "serve", *options[taken]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "already in use" in done.stderr) == (2, True)
    assert file.read_text() == "mine"
    htpsim.connect(server.socket_url).close()


def test_options_come_from_variables_and_the_command_line_wins(monkeypatch):
    given = []
    monkeypatch.setattr(service, "serve", lambda config, announce: given.append(config))
    monkeypatch.setattr("gc.freeze", lambda: None)
    variables = {
        "HTPSIM_PORT": "1",
        "HTPSIM_TOKEN": "",
        "HTPSIM_ALLOW_UNAUTHENTICATED": "1",
        "HTPSIM_MAX_GRAPH_BYTES": "2GiB",
        "HTPSIM_KERNELS": "my kernels/a.py, b",
        "HTPSIM_ALLOWED_HOSTS": "loses",
    }
    options = ["--port", "2", "--max-objects", "3", "--allowed-hosts", "wins"]
    CliRunner().invoke(app, ["serve", *options], env=variables)
    (config,) = given
    assert (config.port, config.token, config.allow_unauthenticated) == (2, None, True)
    assert (config.kernels, config.allowed_hosts) == (("my kernels/a.py", "b"), ("wins",))
    assert config.limits == ServiceLimits(graph_bytes=2 * GIB, objects=3)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--max-devices", "0"),
        ("--max-json-bytes", "lots"),
        ("--socket-mode", "9"),
        ("--port", "x"),
        ("--allowed-hosts", "*.example"),
    ],
)
def test_a_bad_option_is_named(option, value, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    result = CliRunner().invoke(app, ["serve", option, value])
    assert (result.exit_code, f"'{option}'" in result.stderr) == (2, True)


def test_kernels_that_cannot_be_loaded_are_wrong_use():
    command = [sys.executable, "-m", "htpsim", "serve", "--port", "0", "--kernels", "absent.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "cannot load kernels from 'absent.py'" in done.stderr) == (2, True)


def test_a_servers_own_kernel_that_raises_gives_its_line_and_no_folder(tmp_path):
    for name in ("first", "second"):
        source = f"import htpsim\n@htpsim.kernel({name!r})\ndef f(dsp, inputs, outputs): 1 / 0"
        (tmp_path / f"{name}.py").write_text(source)
    options = ["--kernels", tmp_path / "first.py", "--kernels", "second"]
    with serving(tmp_path, *options, cwd=tmp_path) as server, htpsim.connect(server.url) as dev:
        offered = {each["name"] for each in httpx2.get(f"{server.url}/v1/kernels").json()}
        assert offered >= {"first", "second", "copy"}
        with refused("kernel-crashed") as caught:
            dev.kernel("first").invoke([], [])
        assert "first.py:3" in [event.site for event in caught.value.history]
        assert str(tmp_path) not in httpx2.get(f"{dev.url}/findings").text


WAITING_KERNEL = """
import pathlib, time, htpsim
@htpsim.kernel("wait")
def wait(dsp, inputs, outputs, *, seconds: int):
    pathlib.Path(f"started-{seconds}").touch()
    time.sleep(seconds)
"""


def test_a_stop_waits_a_while_for_a_kernel_and_no_longer(tmp_path):
    def call(url, seconds):
        with contextlib.suppress(ConnectionError), htpsim.connect(url) as dev:
            try:
                dev.kernel("wait", params={"seconds": seconds}).invoke([], [])
                answers[seconds] = "done"
            except htpsim.NotFound as error:
                answers[seconds] = error.detail

    answers = {}
    (tmp_path / "waiting.py").write_text(WAITING_KERNEL)
    with (
        ThreadPoolExecutor() as threads,
        serving(tmp_path, "--kernels", "waiting", cwd=tmp_path) as server,
    ):
        for url, seconds in ((server.url, 60), (server.socket_url, 2)):
            threads.submit(call, url, seconds)
            eventually((tmp_path / f"started-{seconds}").exists)
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as unfinished:
            head = "POST /v1/devices HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n"
            unfinished.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert unfinished.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            assert unfinished.recv(12) == b"HTTP/1.1 404"
        assert (server.process.wait(30), server.socket.exists()) == (0, False)
    assert answers == {2: "done", 60: STOPPING}


def test_the_docs_state_every_limit():
    page = (ROOT / "docs" / "service.md").read_text()
    assert [
        name for name in ServiceLimits.model_fields if f"`{limit_option(name)}`" not in page
    ] == []


def test_metrics_count_calls_and_findings_under_labels_that_no_client_chooses(server, rest):
    counts = [
        ("htpsim_call_seconds_count", {"call": "write", "outcome": "refused"}),
        ("htpsim_findings_total", {"rule": "out-of-bounds"}),
        ("htpsim_refusals_total", {"status": "409"}),
        ("htpsim_refusals_total", {"status": "404"}),
        ("htpsim_devices", {}),
    ]
    before = [metric(server, name, **labels) for name, labels in counts]
    rest.get("/chosen")
    with htpsim.connect(server.url) as dev:
        with refused("out-of-bounds"):
            dev.process("chosen").alloc(1, name="chosen").write(b"ab")
        after = [metric(server, name, **labels) for name, labels in counts]
    assert after == [count + 1 for count in before]
    assert "chosen" not in str(samples(server))


@pytest.mark.parametrize("size", [8, 16 * MIB], ids=["in memory", "spooled"])
def test_an_upload_that_is_cut_off_changes_no_bytes(server, size):
    with htpsim.connect(server.url) as dev:
        buffer, place = dev.alloc(size), urlsplit(dev.url)
        before = metric(server, "htpsim_refusals_total", status="422")
        with socket.create_connection((place.hostname, place.port)) as client:
            request = f"PUT {place.path}/buffers/{buffer.id}/data HTTP/1.1\r\nHost: localhost\r\n"
            client.sendall(f"{request}Content-Length: {size}\r\n\r\n".encode())
            client.sendall(b"\xff" * (size - 1))
        eventually(lambda: metric(server, "htpsim_refusals_total", status="422") > before)
        assert buffer.read() == bytes(size)


def test_a_devices_own_url_joins_it(server):
    with htpsim.connect(server.url) as dev:
        with htpsim.connect(dev.url) as joined:
            buffer_id = joined.alloc(4).id
        assert dev.buffer(buffer_id).size == 4


@pytest.mark.parametrize("scheme", ["http", "unix"])
def test_a_server_that_does_not_answer_is_a_timeout(tmp_path, scheme):
    path = str(tmp_path / "s")
    address, family = (
        (path, socket.AF_UNIX) if scheme == "unix" else (("127.0.0.1", 0), socket.AF_INET)
    )
    with socket.create_server(address, family=family) as silent:
        place = path if scheme == "unix" else f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(TimeoutError, match=r"no answer in 0\.05 s"):
            htpsim.connect(f"{scheme}://{place}", timeout_s=0.05)


def test_sixteen_clients_on_one_device_leave_its_accounts_exact(server):
    clients, rounds = 16, 10

    def work(number):
        url = server.url if number % 2 else server.socket_url
        with htpsim.connect(url, device=dev.id) as own, own.process(f"client {number}") as process:
            ctx = process.context()
            graph, x = unary(ctx), registered(process, ctx, [0] * 4)
            for value in range(number, number + rounds):
                x.write([value] * 4)
                with process.alloc(4096):
                    assert graph.run({"x": x})["y"].read().tolist() == [-value] * 4

    with (
        htpsim.connect(server.url, overrides={"max_sessions": clients}) as dev,
        ThreadPoolExecutor(clients) as threads,
    ):
        before = dev.stats()
        list(threads.map(work, range(clients)))
        after, journal = dev.stats(), dev.journal()
    assert (after.live, after.host_heap.used_bytes) == (before.live, before.host_heap.used_bytes)
    assert (after.zero_copy_bytes, after.copied_bytes) == (clients * rounds * 2 * 16, 0)
    assert [entry.seq for entry in journal] == list(range(1, len(journal) + 1))
    assert sum(entry.call == "execute" for entry in journal) == clients * rounds
