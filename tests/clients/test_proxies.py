"""Calls to this machine go direct whatever the proxy variables say. Other calls follow them."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import htpsim
from htpsim.transports.loopback import is_this_machine
from tests.support import EXAMPLES, serving


@pytest.fixture
def proxy(monkeypatch):
    """A proxy that forwards nothing, and lists in `seen` the URLs that it was asked for."""

    class Refuser(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            listener.seen.append(self.path)
            self.send_error(502)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Refuser) as listener:
        listener.seen, listener.url = [], f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        yield listener
        listener.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])
def test_loopback_goes_direct(server, proxy, monkeypatch, variable, host):
    monkeypatch.setenv(variable, proxy.url)
    with htpsim.connect(server.url.replace("127.0.0.1", host), token="secret") as dev:
        assert dev.alloc(8).size == 8
    assert proxy.seen == []


@pytest.mark.parametrize("variable", ["https_proxy", "all_proxy"])
def test_a_proxy_that_cannot_be_used_does_not_stop_loopback(server, monkeypatch, variable):
    monkeypatch.setenv(variable, "unknown://proxy.invalid")
    with htpsim.connect(server.url) as dev:
        assert dev.alloc(8).size == 8


def test_another_host_goes_through_the_proxy(proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    with pytest.raises(ConnectionError, match="502"):
        htpsim.connect("http://htpsim.invalid")
    assert proxy.seen == ["http://htpsim.invalid/v1/devices"]


def test_a_devices_own_url_is_judged_by_itself(tmp_path, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    with serving(tmp_path, "--public-url", "http://htpsim.invalid") as server:
        dev = htpsim.connect(server.url)
        with pytest.raises(ConnectionError), dev:
            dev.alloc(8)
    assert proxy.seen == [f"{dev.url}/buffers"]


def test_the_shell_examples_go_direct(server, proxy):
    variables = {"HTPSIM_URL": server.url, "http_proxy": proxy.url, "ALL_PROXY": proxy.url}
    subprocess.check_output([EXAMPLES / "shared_frame.sh"], env=os.environ | variables)
    assert proxy.seen == []


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "LocalHost.", "htpsim.localhost", "localhost.localdomain", "ip6-localhost"),
        *("127.0.0.1", "127.255.255.254", "127.1", "0x7f.1", "0177.0.0.1", "2130706433", "0.0.0.0"),
        *("::1", "0:0:0:0:0:0:0:1", "::ffff:127.0.0.1", "::ffff:7f00:1", "::1%lo", "::"),
    ],
)
def test_a_spelling_of_loopback(host):
    assert is_this_machine(host)


@pytest.mark.parametrize(
    "host",
    ["", "notlocalhost", "localhost.invalid", "127.0.0.1.invalid", "128.0.0.1", "::2", "caméra"],
)
def test_a_host_that_is_not_loopback(host):
    assert not is_this_machine(host)
