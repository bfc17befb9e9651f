"""Who may use a server, and what its replies give away."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi.testclient import TestClient

import htpsim
from htpsim_server.config import ServerConfig
from htpsim_server.devices import Devices
from htpsim_server.hosted_device import HostedDevice
from htpsim_server.protocol.messages import OWN_FAULT
from htpsim_server.rest.app import create_app
from htpsim_server.unix.server import SocketServer
from tests.support import serving

TOKEN = "sésame"


def client_of(**settings):
    config = ServerConfig(**settings)
    app = create_app(config, Devices(config.limits))
    return TestClient(app, base_url="http://localhost:8750", raise_server_exceptions=False)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    variables = {"HTPSIM_TOKEN": TOKEN + "\n", "HTPSIM_SOCKET_MODE": "660"}
    folder, unset_in_a_script = tmp_path_factory.mktemp("guarded"), ["--token", ""]
    with serving(folder, *unset_in_a_script, env=os.environ | variables) as server:
        yield server


@pytest.mark.parametrize("token", [None, "s", TOKEN + "x"])
def test_a_missing_or_wrong_token_is_refused(guarded, token):
    with pytest.raises(htpsim.AccessDenied, match="Authorization: Bearer"):
        htpsim.connect(guarded.url, token=token)


def test_a_token_that_cannot_be_sent_is_refused_and_never_quoted(guarded):
    with pytest.raises(htpsim.InvalidRequest, match=r"^the token has a character [a-zA-Z ]+$"):
        htpsim.connect(guarded.url, token="two\nlines")
    for token in ("two\nlines", " \n"):
        with pytest.raises(ValueError, match="token"):
            ServerConfig(token=token)


@pytest.mark.parametrize("token", [TOKEN, f" {TOKEN}\r\n"])
def test_the_token_opens_the_server(guarded, monkeypatch, token):
    monkeypatch.setenv("HTPSIM_TOKEN", token)
    with htpsim.connect(guarded.url) as dev:
        assert dev.alloc(4).read() == bytes(4)


def test_only_the_health_check_needs_no_token(guarded):
    with httpx2.Client(base_url=guarded.url) as client:
        assert client.get("/healthz").json()["status"] == "ok"
        api = "/metrics", "/openapi.json", "/v1/devices", "/v1/devices/default/stats"
        for path in *api, "/dashboard/devices", "/dashboard/devices/default/overview":
            response = client.get(path)
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_the_socket_is_its_owners_alone_unless_told(server, guarded):
    assert stat.S_IMODE(server.socket.stat().st_mode) == 0o600
    assert stat.S_IMODE(guarded.socket.stat().st_mode) == 0o660


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "ci.example"])
def test_listening_beyond_loopback_needs_a_token_or_the_flag(host):
    with pytest.raises(ValueError, match="--allow-unauthenticated"):
        ServerConfig(host=host)
    assert ServerConfig(host=host, token="t").host == host
    assert ServerConfig(host=host, allow_unauthenticated=True).host == host


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({}, {"Host": "[::1]:8750"}, 200),
        ({}, {"Host": "192.0.2.1"}, 200),
        ({}, {"Host": "rebound.example"}, 403),
        ({}, {"Host": "localhost.rebound.example"}, 403),
        ({}, {"Host": "[nonsense"}, 403),
        ({}, {"Origin": "http://localhost:8750"}, 200),
        ({}, {"Origin": "http://localhost:3000"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({"allowed_hosts": "sim, ci.example"}, {"Host": "CI.example:80"}, 200),
        ({"allowed_hosts": "Sim:8750, ::1"}, {"Host": "sim:8750"}, 200),
        ({"allowed_hosts": "http://sim:8750/"}, {"Host": "sim:8750"}, 200),
        ({"allowed_hosts": "*"}, {"Host": "sim"}, 200),
        ({"public_url": "https://ci.example/sim"}, {"Host": "ci.example"}, 200),
        ({"public_url": "https://ci.example/sim"}, {"Origin": "https://ci.example"}, 200),
        ({"token": "t"}, {"Host": "ci.example"}, 200),
        ({"token": "t"}, {"Origin": "https://page.example"}, 403),
        ({"token": "t", "allowed_hosts": "sim"}, {"Host": "ci.example"}, 403),
    ],
    ids=str,
)
def test_a_web_page_cannot_drive_the_server(settings, headers, status):
    headers = headers | {"Authorization": "Bearer t"}
    client = client_of(**settings)
    for path in "/v1/devices", "/dashboard/devices":
        assert client.get(path, headers=headers).status_code == status


def test_a_devices_url_starts_with_the_public_one_and_its_id_has_128_bits():
    client = client_of(public_url="https://sim-1.example/")
    first, second = (client.post("/v1/devices").json() for _ in range(2))
    assert first["url"] == f"https://sim-1.example/v1/devices/{first['id']}"
    assert len(bytes.fromhex(first["id"])) == 16
    assert first["id"][:8] != second["id"][:8]


@pytest.fixture
def broken(monkeypatch):
    def fail(*_):
        raise FileNotFoundError("/srv/secret")

    monkeypatch.setattr(HostedDevice, "call", fail)


def test_our_own_fault_gives_nothing_away_over_http(broken):
    response = client_of().get("/v1/devices/default/stats")
    assert (response.status_code, response.json()["detail"]) == (500, OWN_FAULT)


def test_our_own_fault_goes_to_the_log_and_not_down_the_socket(broken, tmp_path, caplog):
    config = ServerConfig(socket=tmp_path / "s")
    with (
        SocketServer(config.socket, config, Devices(config.limits)) as server,
        ThreadPoolExecutor() as threads,
    ):
        threads.submit(server.handle_request)
        with (
            htpsim.connect(f"unix://{config.socket}", device="default") as dev,
            pytest.raises(htpsim.DeviceError) as caught,
        ):
            dev.stats()
    assert str(caught.value) == OWN_FAULT
    assert "/srv/secret" in caplog.text
