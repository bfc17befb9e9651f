"""The Unix socket as a C program sees it."""

import contextlib
import fcntl
import json
import mmap
import os
import resource
import socket
import struct
from pathlib import Path

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import htpsim
from htpsim_device.memory import memfd
from htpsim_server.protocol.routes import SOCKET_CALLS
from tests.server.probes import RawSocket, descriptors, eventually, metric
from tests.support import registered, serving, unary


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """Nobody else's calls disturb its counts."""
    with serving(tmp_path_factory.mktemp("socket"), "--log-level", "error") as server:
        yield server


@pytest.fixture
def raw(server):
    with RawSocket(server) as connection:
        connection.hello({})
        yield connection
        connection.ask("close")


def framed(header, payload=b""):
    return struct.pack("<II", len(header), len(payload)) + header + payload


def test_frames_may_come_byte_by_byte_or_many_at_once(raw):
    for byte in framed(b'{"call": "alloc", "seq": 7, "args": {"size": 3}}'):
        raw.socket.send(bytes([byte]))
    assert raw.receive()["seq"] == 7
    raw.socket.sendall(
        framed(b'{"call": "write", "seq": 8, "args": {"id": "buffer-1"}}', b"abc")
        + framed(b'{"call": "read", "seq": 9, "args": {"id": "buffer-1"}}')
    )
    assert [raw.receive()["seq"], raw.receive()["seq"], raw.frame.payload] == [8, 9, b"abc"]


@pytest.mark.parametrize(
    ("header", "status", "cause"),
    [
        (b"", 422, "JSON"),
        (b'{"call": "stats"}', 422, "missing field 'seq'"),
        (b'{"call": "stats", "seq": 0}', 422, "'seq'"),
        (b'{"call": "aloc", "seq": 1}', 422, "'alloc'"),
        (b'{"call": "alloc", "seq": 1, "args": {"size": -1}}', 422, "'size'"),
        (b'{"call": "free", "seq": 1, "args": {"id": "buffer-9"}}', 404, "buffer-9"),
        (b"[" * 1000, 413, "--max-nesting"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_header_is_refused_and_the_connection_goes_on(raw, header, status, cause):
    raw.socket.sendall(framed(header))
    problem = raw.receive()["problem"]
    assert (problem["status"], cause in problem["detail"]) == (status, True), problem
    assert raw.ask("list_buffers")["reply"] == []


def test_bytes_for_a_call_that_takes_none_are_refused(raw):
    assert "takes no payload" in raw.ask("alloc", b"abc", args={"size": 3})["problem"]["detail"]


def test_a_connection_opens_with_a_hello_of_this_version(server):
    with RawSocket(server) as raw:
        assert "opens with hello" in raw.ask("stats")["problem"]["detail"]
        assert "version 99" in raw.ask("hello", version=99, device="default")["problem"]["detail"]
        assert raw.hello("nobody")["problem"]["status"] == 404
        assert raw.hello()["reply"]["id"] == "default"


def test_a_length_past_the_limit_is_refused_before_its_bytes_come(server):
    with RawSocket(server) as raw:
        raw.socket.sendall(struct.pack("<II", 2**31, 0))
        assert raw.receive()["problem"]["status"] == 413
        assert raw.socket.recv(1) == b""


def test_a_write_that_is_cut_off_changes_nothing(server):
    with htpsim.connect(server.url) as dev, RawSocket(server) as raw:
        buffer = dev.alloc(8)
        raw.hello(dev.id)
        header = json.dumps({"call": "write", "seq": 1, "args": {"id": buffer.id}}).encode()
        raw.socket.sendall(framed(header, b"\xff" * 8)[:-1])
        raw.socket.shutdown(socket.SHUT_WR)
        assert raw.socket.recv(1) == b""
        assert buffer.read() == bytes(8)


def test_nothing_done_to_shared_pages_harms_the_server(server):
    with htpsim.connect(server.url) as dev, RawSocket(server) as raw:
        ctx = dev.context()
        graph, x = unary(ctx, "Abs", dtype="uint8"), registered(dev, ctx, [1, 2, 3, 4], "uint8")
        raw.hello(dev.id)
        raw.ask("view", args={"id": x.buffer.id, "offset": 0, "size": 4})
        shared = raw.frame.descriptor
        for size in (0, 2**30):
            with pytest.raises(PermissionError):
                os.ftruncate(shared, size)
        with pytest.raises(PermissionError):
            memfd.add_seals(shared, memfd.Seal.WRITE)
        fcntl.fcntl(shared, fcntl.F_SETFL, os.O_APPEND)
        with mmap.mmap(shared, 0) as pages:
            pages.madvise(mmap.MADV_REMOVE)
            pages[:2] = b"\xff\xfe"
        os.close(shared)
        x.buffer.write(b"\x07", 3)
        assert graph.run({"x": x})["y"].read().tolist() == [255, 254, 0, 7]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=6,
)
PLAUSIBLE = st.sampled_from([0, 1, 4096, "buffer-1", "context-1", "session-1", "uint8", [4]])


@st.composite
def calls(draw):
    name = draw(st.sampled_from(sorted(SOCKET_CALLS)))
    fields = dict.fromkeys(SOCKET_CALLS[name].model_fields, PLAUSIBLE | JSON)
    header = {"call": name, "seq": 1, "args": draw(st.fixed_dictionaries({}, optional=fields))}
    return framed(json.dumps(header).encode(), draw(st.just(b"") | st.binary(max_size=8)))


@st.composite
def damaged(draw):
    frame = bytearray(draw(calls()))
    start = draw(st.integers(0, len(frame) - 1))
    frame[start : start + draw(st.integers(0, 8))] = draw(st.binary(max_size=8))
    return bytes(frame)


def test_no_stream_of_bytes_and_descriptors_breaks_the_server(own_server):
    pieces = calls() | damaged() | st.binary(min_size=1).map(framed) | st.binary(min_size=1)

    @settings(max_examples=150)
    @given(st.lists(st.tuples(pieces, st.integers(0, 3)), max_size=8))
    def send(stream):
        with RawSocket(own_server) as raw, Path(os.devnull).open() as passed:
            raw.hello()
            with contextlib.suppress(ConnectionError):
                for piece, count in stream:
                    socket.send_fds(raw.socket, [piece], [passed.fileno()] * count)
                raw.socket.shutdown(socket.SHUT_WR)
                while True:
                    answer = raw.receive()
                    assert "reply" in answer or answer["problem"]["status"] < 500
                    if raw.frame.descriptor is not None:
                        os.close(raw.frame.descriptor)

    assert metric(own_server, "htpsim_socket_connections") == 0
    before = descriptors(own_server)
    send()
    with RawSocket(own_server) as raw:
        raw.hello()
        assert "reply" in raw.ask("close")
    eventually(lambda: descriptors(own_server) <= before)


def test_with_no_descriptor_left_a_client_is_refused_at_once_and_that_is_logged(tmp_path):
    memory = memfd.create("frame")
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path, stderr=log) as server,
        RawSocket(server) as first,
        httpx2.Client() as http,
    ):
        http.get(f"{server.url}/healthz")  # The server has then opened all that it needs to start.
        first.hello()
        first.ask("native_start", args={"program": "app"})
        pid, open_now = (
            server.process.pid,
            [int(fd.name) for fd in Path(f"/proc/{server.process.pid}/fd").iterdir()],
        )
        lowest_free = min(set(range(len(open_now) + 1)) - set(open_now))
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        for _ in range(2):
            with RawSocket(server) as refused:
                assert "open files" in refused.receive()["problem"]["detail"]
        # The fd never arrived, which is not the program's mistake.
        answer = first.ask("dma_buf_sync", descriptor=memory, args={"flags": 1})
        assert "open files" in answer["problem"]["detail"]
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        with RawSocket(server) as later:
            assert "reply" in later.hello()
    os.close(memory)
    assert (tmp_path / "log").read_text().count("connection refused: out of open files") == 2
