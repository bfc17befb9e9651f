"""The transport to a device behind the REST API. It works on any operating system."""

import os
from collections.abc import Iterator
from typing import Any, TypeVar, cast
from urllib.parse import quote

import httpx2
from pydantic import ValidationError

from htpsim.transports.loopback import is_this_machine
from htpsim_device.core.api.calls import Call, Caller, ReplyT, reply_codec
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import MIB
from htpsim_device.memory.calls import Data
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.protocol.messages import PROBLEM_MEDIA_TYPE, DeviceInfo, Problem
from htpsim_server.protocol.routes import DEVICES_PATH, PROCESS_HEADER, ROUTES, SITE_HEADER

_ROUTES = {route.call: route for route in ROUTES}
_JSON = {"Content-Type": "application/json"}
_CONNECT_SECONDS = 5
_CHUNK_BYTES = MIB
_MessageT = TypeVar("_MessageT", DeviceInfo, Problem)


class HttpTransport:
    """Sends each call as one request to its route."""

    def __init__(
        self, url: str, device: DeviceSpec | str, token: str | None, timeout_s: float
    ) -> None:
        """Make a device from a `DeviceSpec`, or join the one with the given id."""
        token = token and token.strip()  # A token that was read from a file ends in a line break.
        if token and not token.isprintable():  # The library's own error would show the token.
            raise InvalidRequest("the token has a character that no HTTP header can carry")
        self._server_url = url.rstrip("/")
        self._headers = {b"Authorization": f"Bearer {token}".encode()} if token else None
        self._timeout_s = timeout_s
        # By host, since a device's URL may name another host than the server's does.
        self._clients: dict[str, httpx2.Client] = {}
        self._pid = os.getpid()
        devices = self._server_url + DEVICES_PATH
        try:
            if isinstance(device, str):
                response = self._send("GET", f"{devices}/{_segment(device)}")
            else:
                response = self._send("POST", devices, content=device.to_json(), headers=_JSON)
            info = _parsed(DeviceInfo, response)
        except BaseException:
            self.disconnect()
            raise
        self.device_id: str | None = info.id
        self.url = info.url

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        route = _ROUTES.get(type(call))
        if route is None:
            raise InvalidRequest(
                "`.array` needs shared pages, and plain HTTP has none. Use read() and write(), "
                "or connect through the server's Unix socket."
            )
        in_path = {name: _segment(getattr(call, name)) for name in route.path_fields}
        headers = {
            name: quote(value, safe="/:", errors="replace")
            for name, value in ((PROCESS_HEADER, caller.process), (SITE_HEADER, caller.site))
            if value
        }
        parts: dict[str, Any] = {"headers": headers}
        if route.takes_json:
            headers |= _JSON
            parts["content"] = call.to_json(without=set(in_path))
        else:
            parts["params"] = call.model_dump(exclude=set(in_path), exclude_defaults=True)
        if route.takes_bytes:
            payload = vars(call)["payload"]
            headers["Content-Length"] = str(len(payload))
            parts["content"] = _chunks(payload)
        path = route.path.replace(":text", "").format(**in_path)
        content = self._send(route.method, f"{self.url}{path}", **parts).content
        if route.gives_bytes:
            return cast("ReplyT", Data(payload=memoryview(content)))
        return cast("ReplyT", reply_codec(route.call).validate_json(content))

    def disconnect(self) -> None:
        if self._pid == os.getpid():  # In a forked child, a lost thread may hold a client's lock.
            for client in self._clients.values():
                client.close()

    def _client_for(self, host: str) -> httpx2.Client:
        """Return the client for a host. It follows the proxy variables, except for loopback."""
        if self._pid != os.getpid():  # After a fork, the parent is still using the connections.
            self._clients, self._pid = {}, os.getpid()
        if host not in self._clients:
            self._clients[host] = httpx2.Client(
                headers=self._headers,
                timeout=httpx2.Timeout(self._timeout_s, connect=_CONNECT_SECONDS),
                # A client that is given a transport ignores the proxy variables.
                transport=httpx2.HTTPTransport() if is_this_machine(host) else None,
            )
        return self._clients[host]

    def _send(self, method: str, url: str, **parts: Any) -> httpx2.Response:
        """Send a request and return a successful response. Any other becomes an exception."""
        try:
            target = httpx2.URL(url)
            response = self._client_for(target.host).request(method, target, **parts)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            raise TimeoutError(f"htpsim at {url} gave no answer in {self._timeout_s:g} s") from None
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol) as error:
            raise InvalidRequest(f"the URL {self._server_url!r} is not valid: {error}") from None
        except httpx2.TransportError as error:
            place = url.partition(DEVICES_PATH)[0]
            if place != self._server_url:
                place += f" (the device's own address, which {self._server_url} gave)"
            raise ConnectionError(
                f"cannot reach htpsim at {place}: {error}. Is `htpsim serve` running? "
                "Devices live in its memory, and end with it."
            ) from None
        if response.is_success:
            return response
        if response.headers.get("Content-Type") != PROBLEM_MEDIA_TYPE:
            raise _not_htpsim(response)
        raise _parsed(Problem, response).to_error()


def _parsed(message: type[_MessageT], response: httpx2.Response) -> _MessageT:
    try:
        return message.model_validate_json(response.content)
    except ValidationError:
        raise _not_htpsim(response) from None


def _not_htpsim(response: httpx2.Response) -> ConnectionError:
    """Return the error for a response that came from some other server."""
    status = response.status_code
    return ConnectionError(f"{response.url} answered {status}, and not as htpsim would")


def _segment(text: str) -> str:
    """Encode text as one segment of a path. Dots are encoded too, so that `..` is not special."""
    return quote(text, safe="").replace(".", "%2E")


def _chunks(payload: memoryview) -> Iterator[bytes]:
    for start in range(0, len(payload), _CHUNK_BYTES):
        yield bytes(payload[start : start + _CHUNK_BYTES])
