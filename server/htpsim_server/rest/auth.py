"""Access control for HTTP: the token, and the Host and Origin headers."""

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
    """Middleware that refuses a request, before its body is read, if the client may not make it."""

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config
        self._hosts = {*config.allowed_hosts, config.host.lower()}
        self._public_origin = None
        if config.public_url:
            self._hosts.add(_hostname(config.public_url))
            self._public_origin = "/".join(config.public_url.split("/")[:3])
        # A web page cannot know the token, so with one any host passes, unless hosts were listed.
        self._any_host = "*" in self._hosts or bool(config.token and not config.allowed_hosts)
        self._accepts_host = lru_cache(maxsize=16)(self._is_own_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        answer = self._check_host_and_origin(headers) or self._check_token(headers) or self._app
        return await answer(scope, receive, send)

    def _check_host_and_origin(self, headers: Headers) -> Response | None:
        """Return a refusal if the request may come from another site's web page.

        Such a page can send requests to a local server, but cannot choose their Host and Origin.
        """
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._accepts_host(host):
            return refusal(403, f"the Host {host!r:.80} is not among --allowed-hosts")
        own_origins = (f"http://{host}", f"https://{host}", self._public_origin)
        if origin is not None and origin not in own_origins:
            return refusal(403, f"a page from {origin!r:.80} may not use this server")
        return None

    def _is_own_host(self, host: str) -> bool:
        name = _hostname(f"//{host}")
        return self._any_host or name in self._hosts or name == "localhost" or _is_address(name)

    def _check_token(self, headers: Headers) -> Response | None:
        """Return a refusal if the server has a token and the request lacks it."""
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
    """Return whether `host` is an IP address, which is safe because DNS rebinding needs a name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
