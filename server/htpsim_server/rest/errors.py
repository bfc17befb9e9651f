"""The one place where an exception becomes an HTTP reply."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from htpsim_device.core.api.errors import DeviceError, NotFound
from htpsim_server.metrics import Metrics
from htpsim_server.protocol.messages import OWN_FAULT, PROBLEM_MEDIA_TYPE, STOPPING, Problem

_MEANINGS = {
    401: "The server has a token, and the request lacks it.",
    403: "The Host or Origin header is not one that the server accepts.",
    404: "The request names something that never existed.",
    409: "The call breaks a rule.",
    413: "The request is past a limit.",
    422: "The request is malformed.",
    429: "The server is at a limit that all its clients share. Try again later.",
}
_SCHEMA = {"$ref": "#/components/schemas/Problem"}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {PROBLEM_MEDIA_TYPE: {"schema": _SCHEMA}}}
    for status, meaning in _MEANINGS.items()
}


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """Make the response for a refusal that is not a `DeviceError`."""
    title = HTTPStatus(status).phrase
    return _reply(Problem(type="about:blank", title=title, status=status, detail=detail), headers)


def response_to(error: DeviceError) -> Response:
    """Make the response that reports `error`."""
    return _reply(Problem.of(error))


def _reply(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return _CountedResponse(problem.to_json(), problem.status, headers, PROBLEM_MEDIA_TYPE)


class _CountedResponse(Response):
    """A response that adds itself to the metric of refusals when it is sent."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"].state.refusals.labels(self.status_code).inc()
        await super().__call__(scope, receive, send)


class _RefusalAtShutdown:
    """Middleware that says why a request was cancelled. uvicorn would answer with a bare 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:  # Only a shutdown cancels a request.
            await response_to(NotFound(STOPPING))(scope, receive, send)


def install(app: FastAPI, metrics: Metrics) -> None:
    """Make `app` answer every exception with a `Problem`."""
    app.state.refusals = metrics.refusals
    app.add_middleware(_RefusalAtShutdown)

    @app.exception_handler(DeviceError)
    async def refused(request: Request, error: DeviceError) -> Response:
        return response_to(error)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        path = request.scope["path"]
        detail = f"there is no route {request.method} {path!r:.200}; see /openapi.json"
        # Starlette's own header names the methods of only the first route with this path.
        methods = {
            method
            for route in app.routes
            if isinstance(route, Route) and route.path_regex.match(path)
            for method in route.methods or ()
        }
        allow = {"Allow": ", ".join(sorted(methods))} if methods else None
        return refusal(error.status_code, detail, allow)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(request: Request, error: ClientDisconnect) -> Response:
        return refusal(422, "the body was cut off")

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> Response:
        """Answer a fault in htpsim. Afterwards uvicorn logs it and closes the connection."""
        return refusal(500, OWN_FAULT, {"Connection": "close"})
