"""What every HTTP request must pass before it is read: the token, and where it comes from."""

import ipaddress
import secrets
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from htpsim_server.config import ServerConfig
from htpsim_server.rest.errors import refusal

_OPEN_PATHS = ("/healthz", "/")


class AccessControl:
    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config
        self._hosts = {*config.allowed_hosts, config.host.lower()}
        self._public_origin = None
        if config.public_url:
            self._hosts.add(_hostname(config.public_url))
            self._public_origin = "/".join(config.public_url.split("/")[:3])
        # A token is proof enough, so long as nobody asked for a list of hosts.
        self._any_host = "*" in self._hosts or bool(config.token and not config.allowed_hosts)
        self._accepts_host = lru_cache(maxsize=16)(self._is_own)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        answer = self._foreign(headers) or self._unauthorized(headers) or self._app
        return await answer(scope, receive, send)

    def _foreign(self, headers: Headers) -> Response | None:
        """A web page can send requests to a local server, but cannot choose these two headers."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._accepts_host(host):
            return refusal(403, f"the Host {host!r:.80} is not among --allowed-hosts")
        own_origins = (f"http://{host}", f"https://{host}", self._public_origin)
        if origin is not None and origin not in own_origins:
            return refusal(403, f"a page from {origin!r:.80} may not use this server")
        return None

    def _is_own(self, host: str) -> bool:
        name = _hostname(f"//{host}")
        return self._any_host or name in self._hosts or name == "localhost" or _is_address(name)

    def _unauthorized(self, headers: Headers) -> Response | None:
        token = self._config.token
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if token is None or (
            scheme.lower() == "bearer"
            and secrets.compare_digest(given.encode("latin-1"), token.encode())
        ):
            return None
        detail = "this server needs its token, as the header 'Authorization: Bearer TOKEN'"
        return refusal(401, detail, {"WWW-Authenticate": "Bearer"})


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    """DNS rebinding needs a name, so a bare address is always safe."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
