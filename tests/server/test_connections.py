"""The SDK's side of a connection: after a fork, a restart, or a wrong address."""

import socket

import pytest

import htpsim
from tests.support import run_python, serving

FORKING = """
import os, signal, sys, htpsim
with htpsim.connect(sys.argv[1]) as dev:
    buffers, children = [dev.alloc(8) for _ in range(4)], []
    for value, buffer in enumerate(buffers):
        buffer.write(bytes([value] * 8))
    for value, buffer in enumerate(buffers):
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(any(buffer.read() != bytes([value] * 8) for _ in range(50)))
        children.append(child)
    print([os.waitpid(child, 0)[1] for child in children], dev.stats().live.buffers)
"""


@pytest.fixture(params=["http", "socket"])
def url(request, server):
    return server.url if request.param == "http" else server.socket_url


def test_forked_children_never_get_each_others_answers(url):
    assert run_python("-c", FORKING, url) == "[0, 0, 0, 0] 4\n"


def test_a_view_after_a_servers_restart_is_not_of_the_old_pages(tmp_path):
    with serving(tmp_path) as first:
        dev = htpsim.connect(first.socket_url, device="default")
        old = dev.alloc(4)
        old.array[:] = 1
    with pytest.raises(ConnectionError):
        dev.stats()
    with serving(tmp_path), dev:
        new = dev.alloc(4)
        new.array[:] = 2
        assert new.read() == bytes([2] * 4)


@pytest.mark.parametrize("malformed", ["http://", "http://127.0.0.1:port", "http://[::1"])
def test_a_malformed_url_is_named(malformed):
    with pytest.raises(htpsim.InvalidRequest, match=r"the URL .* is not valid"):
        htpsim.connect(malformed)


def test_a_page_in_place_of_a_device_is_not_taken_for_one(server):
    with pytest.raises(ConnectionError, match="answered 200, and not as htpsim would"):
        htpsim.connect(f"{server.url}/#", device="default")


def test_a_public_url_that_leads_nowhere_is_the_one_blamed(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        public = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with (
            serving(tmp_path, "--public-url", public) as server,
            pytest.raises(ConnectionError, match=f"at {public} .*which {server.url} gave"),
        ):
            htpsim.connect(server.url).close()


@pytest.mark.parametrize("timeout_s", [None, 0, -1, float("inf"), float("nan"), "5"])
def test_a_timeout_that_is_no_length_of_time_is_named(server, timeout_s):
    with pytest.raises(htpsim.InvalidRequest, match="'timeout_s' must be above 0"):
        htpsim.connect(server.socket_url, timeout_s=timeout_s)
