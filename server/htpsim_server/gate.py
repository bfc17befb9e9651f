"""What every HTTP request must pass before it is read: who sent it, and how large it is."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from htpsim_device.core.errors import LimitExceeded
from htpsim_device.core.wording import exact
from htpsim_server.config import ServerConfig, ServiceLimits, is_loopback, limit_option
from htpsim_server.nesting import require_shallow
from htpsim_server.refusals import refusal

_OPEN_PATHS = ("/healthz",)
_UPLOAD_PATHS = ("/data", "/models")


class Gate:
    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config
        self._hosts = {host.lower() for host in (*config.allowed_hosts, config.host)}
        if config.public_url:
            self._hosts.add(_hostname(config.public_url))
        # A token is proof enough, so long as nobody asked for a list of hosts.
        self._any_host = "*" in self._hosts or bool(config.token and not config.allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        limits = self._config.limits
        is_upload = scope["path"].endswith(_UPLOAD_PATHS)
        limit = "upload_bytes" if is_upload else "json_bytes"
        reply = self._foreign(headers) or self._unauthorized(headers)
        if reply is None and int(headers.get("content-length", 0)) > getattr(limits, limit):
            reply = refusal(413, _too_large(limits, limit))
        if reply is not None:
            return await reply(scope, receive, send)
        receive = _capped(receive, limits, limit)
        return await self._app(scope, receive if is_upload else _shallow(receive, limits), send)

    def _foreign(self, headers: Headers) -> Response | None:
        """A web page can send requests to a local server, but cannot choose these two headers."""
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _hostname(f"//{host}")
        if not (self._any_host or name in self._hosts or is_loopback(name) or _is_address(name)):
            return refusal(403, f"the Host {name!r:.80} is not among --allowed-hosts")
        own_origins = (f"http://{host}", f"https://{host}", self._config.public_url)
        if origin is not None and origin not in own_origins:
            return refusal(403, f"a page from {origin!r:.80} may not use this server")
        return None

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


def _too_large(limits: ServiceLimits, limit: str) -> str:
    return (
        f"the body is past the limit of {exact(getattr(limits, limit))}; see {limit_option(limit)}"
    )


def _capped(receive: Receive, limits: ServiceLimits, limit: str) -> Receive:
    """A chunked body announces no length."""
    room_bytes = getattr(limits, limit)

    async def receive_within_limit() -> Message:
        nonlocal room_bytes
        message = await receive()
        room_bytes -= len(message.get("body", b""))
        if room_bytes < 0:
            raise HTTPException(413, _too_large(limits, limit))
        return message

    return receive_within_limit


def _shallow(receive: Receive, limits: ServiceLimits) -> Receive:
    """FastAPI parses a body only once it has the last part."""
    parts: list[bytes] = []

    async def receive_if_shallow() -> Message:
        message = await receive()
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            try:
                require_shallow(b"".join(parts), limits.nesting)
            except LimitExceeded as error:  # FastAPI lets only its own kind through.
                raise HTTPException(413, error.detail) from None
            parts.clear()
        return message

    return receive_if_shallow
