"""Each limit refuses what is past it, names itself, and lets through what is at it."""

import contextlib
import json
import resource
import socket
from urllib.parse import urlsplit

import httpx2
import numpy as np
import pytest

import htpsim
from htpsim_server.protocol.json_depth import require_shallow
from htpsim_server.protocol.messages import ServerFull
from tests.server.probes import RawSocket, eventually, metric
from tests.support import KIB, MIB, node, port, refused, registered, serving, unary

TIGHT = """
    --max-json-bytes 64KiB --max-upload-bytes 1MiB --max-nesting 8 --max-devices 4
    --max-connections 4 --max-objects 20 --max-journal-entries 5 --max-findings 2
    --max-device-page-bytes 4MiB --max-total-page-bytes 6MiB --max-device-paged-buffers 6
    --max-total-paged-buffers 8 --max-nodes 10 --max-rank 6
"""


@pytest.fixture(scope="module")
def tight_server(tmp_path_factory):
    """With limits that a test reaches at once."""
    with serving(tmp_path_factory.mktemp("tight"), *TIGHT.split()) as server:
        yield server


@pytest.fixture(params=["http", "socket"])
def connect(request, tight_server):
    url = tight_server.url if request.param == "http" else tight_server.socket_url
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(htpsim.connect(url))
    eventually(lambda: metric(tight_server, "htpsim_socket_connections") == 0)


def touched(dev, size):
    buffer = dev.alloc(size)
    buffer.write(b"\x01")
    return buffer


def test_an_upload_at_the_limit_passes_and_one_past_it_does_not(connect):
    buffer = connect().alloc(2 * MIB)
    buffer.write(b"\x01" * MIB)
    with pytest.raises(htpsim.LimitExceeded, match="1 MiB"):
        buffer.write(b"\x02" * (MIB + 1))
    assert buffer.read(0, 1) == b"\x01"


def test_a_body_that_is_only_announced_is_refused_before_it_comes(tight_server):
    with socket.create_connection(("127.0.0.1", urlsplit(tight_server.url).port), 30) as client:
        client.sendall(
            b"POST /v1/devices HTTP/1.1\r\nHost: localhost\r\nContent-Length: 65537\r\n\r\n"
        )
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_chunked_body_is_counted_as_it_comes(tight_server):
    chunks = (b" " * KIB for _ in range(65))
    response = httpx2.post(f"{tight_server.url}/v1/devices", content=chunks)
    assert (response.status_code, "--max-json-bytes" in response.text) == (413, True)


def test_nesting_is_limited_and_brackets_in_text_do_not_count(tight_server):
    def status(name):
        url = f"{tight_server.url}/v1/devices/default/buffers"
        return httpx2.post(url, json={"size": 1, "name": name}).status_code

    assert status('\\"' + "[" * 100) == 201
    assert status(json.loads("[" * 7 + "]" * 7)) == 422
    assert status(json.loads("[" * 8 + "]" * 8)) == 413


def test_depth_and_strings_carry_over_a_long_text():
    text = b'[["' + b"[" * MIB + b'",' + b"[]," * MIB + b"[[]]]]"
    require_shallow(text, 4)
    with pytest.raises(htpsim.LimitExceeded):
        require_shallow(text, 3)


def test_a_full_server_takes_a_device_again_once_one_has_gone(connect, tight_server):
    devices = [connect() for _ in range(4)]
    assert httpx2.post(f"{tight_server.url}/v1/devices").status_code == 429
    with pytest.raises(ServerFull, match="--max-devices"):
        htpsim.connect(tight_server.url)
    devices[0].close()
    with pytest.raises(htpsim.InvalidRequest):  # A refused device must not keep the place.
        htpsim.connect(tight_server.url, profile="SM0000")
    htpsim.connect(tight_server.url).close()


def test_connections_to_the_socket_are_limited(tight_server):
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            assert "reply" in stack.enter_context(RawSocket(tight_server)).hello()
        with pytest.raises(ServerFull, match="--max-connections"):
            htpsim.connect(tight_server.socket_url)
    eventually(lambda: metric(tight_server, "htpsim_socket_connections") == 0)


def test_objects_are_limited_on_each_device(connect):
    dev = connect()
    for _ in range(20):
        dev.alloc(1)
    with pytest.raises(htpsim.LimitExceeded, match="objects"):
        dev.alloc(1)


@pytest.mark.parametrize(
    ("nodes", "shape", "limit"), [(11, (1,), "nodes"), (1, (1,) * 7, "rank")], ids=str
)
def test_a_graphs_nodes_and_rank_are_limited(connect, nodes, shape, limit):
    chain = [node("Neg", f"t{i}", f"t{i + 1}") for i in range(nodes)]
    with pytest.raises(htpsim.LimitExceeded, match=limit):
        connect().context().build([port("t0", shape)], [port(f"t{nodes}", shape)], chain)


@pytest.mark.parametrize(
    ("size", "own", "shared", "unit"), [(MIB, 4, 6, "page-bytes"), (1, 6, 8, "paged-buffers")]
)
def test_pages_count_from_the_first_touch_to_the_free(connect, size, own, shared, unit):
    first, second = connect(), connect()
    held = [touched(first, size) for _ in range(own)]
    waiting = first.alloc(size)
    assert waiting.read(0, 1) == b"\x00"
    with pytest.raises(htpsim.LimitExceeded, match=f"--max-device-{unit}"):
        waiting.write(b"\x01")
    for _ in range(shared - own):
        touched(second, size)
    with pytest.raises(ServerFull, match=f"--max-total-{unit}"):
        touched(second, size)
    held[0].close()
    waiting.write(b"\x01")


def test_a_deleted_device_gives_its_pages_back(connect, tight_server):
    dev = connect()
    ctx = dev.context()
    unary(ctx).run({"x": registered(dev, ctx, [1, 2, 3, 4])})
    assert metric(tight_server, "htpsim_page_bytes") == 32
    dev.close()
    assert metric(tight_server, "htpsim_page_bytes") == 0


def test_the_journal_and_the_findings_say_what_they_dropped(connect):
    dev = connect()
    for _ in range(3):
        buffer = dev.alloc(1)
        with refused("out-of-bounds"):
            buffer.write(b"ab")
    stats = dev.stats()
    assert (len(dev.journal()), stats.dropped_journal_entries) == (5, 1)
    assert (len(dev.findings()), stats.dropped_findings) == (2, 1)


def test_thousands_of_buffers_work_under_1024_open_files(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with (
        serving(tmp_path, preexec_fn=limit_files) as server,
        htpsim.connect(server.socket_url) as dev,
    ):
        buffers = [touched(dev, 1) for _ in range(2000)]
        assert buffers[0].array.tolist() == [1]
        with pytest.raises(htpsim.LimitExceeded, match="1024 open files"):
            _ = buffers[-1].array
        with htpsim.connect(server.url) as newcomer:
            ctx = newcomer.context()
            y = unary(ctx).run({"x": registered(newcomer, ctx, [1, 2, 3, 4])})["y"]
            assert np.array_equal(y.read(), [-1, -2, -3, -4])


def test_an_upload_that_the_disk_cannot_hold_is_refused(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10 * MIB, 10 * MIB))

    with serving(tmp_path, preexec_fn=limit_file_size) as server, htpsim.connect(server.url) as dev:
        with pytest.raises(htpsim.LimitExceeded, match="cannot hold the upload: File too large"):
            dev.alloc(16 * MIB).write(bytes(16 * MIB))
        data = np.random.default_rng(0).bytes(10 * MIB)
        (buffer := dev.alloc(len(data))).write(data)
        assert buffer.read() == data


def test_a_huge_limit_is_as_good_as_none(tmp_path):
    options = ["--max-graph-bytes", "100EiB", "--max-journal-entries", "9" * 20]
    with serving(tmp_path, *options) as server, htpsim.connect(server.url) as dev:
        assert unary(dev.context()).run({"x": [1, 2, 3, 4]})["y"].read()[0] == -1


def test_only_devices_that_nobody_uses_expire(tmp_path):
    with (
        serving(tmp_path, "--max-idle-seconds", "1.5") as server,
        htpsim.connect(server.socket_url) as connected,
        httpx2.Client(base_url=server.url) as client,
        htpsim.connect(server.url) as idle,
    ):
        used = client.post("/v1/devices").json()["id"]
        touched(idle, MIB)
        expired = "htpsim_expired_devices_total"
        eventually(lambda: client.get(f"/v1/devices/{used}/stats") and metric(server, expired))
        left = {device["id"] for device in client.get("/v1/devices").json()}
        assert left == {"default", connected.id, used}
        assert metric(server, "htpsim_page_bytes") == 0
        with pytest.raises(htpsim.NotFound, match=r"unused for 1\.5 seconds"):
            idle.close()
