"""An endpoint for each row of the route table.

They are Starlette's plain kind, because a call checks its own fields, and FastAPI's checking of
them costs more than the device's work. `openapi.py` describes them from the same table.
"""

import asyncio
from collections.abc import Awaitable, Callable, Container
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from starlette.convertors import PathConvertor, register_url_convertor

from htpsim_device.core.api.calls import Caller, reply_codec
from htpsim_device.core.api.errors import InvalidRequest, NotFound
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.reporting.format import quoted
from htpsim_server.devices import MAX_SITE_CHARACTERS, Devices
from htpsim_server.protocol.messages import STOPPING
from htpsim_server.protocol.routes import DEVICES_PATH, PROCESS_HEADER, ROUTES, SITE_HEADER, Route
from htpsim_server.rest import bodies

DEVICE_PATH = DEVICES_PATH + "/{device_id}"

_ModelT = TypeVar("_ModelT", bound=BaseModel)


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # A process's name may hold a line break, as well as a slash.


def add_device_routes(app: FastAPI, devices: Devices) -> None:
    register_url_convertor("text", _AnyText())
    for route in ROUTES:
        app.add_route(DEVICE_PATH + route.path, _endpoint(route, devices), [route.method])


def given_fields(route: Route) -> dict[str, FieldInfo]:
    """Those that go in the JSON body, or else in the query."""
    skipped = (*route.path_fields, "payload")
    return {name: field for name, field in route.call.model_fields.items() if name not in skipped}


def checked(model: type[_ModelT], fields: dict[str, Any]) -> _ModelT:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors()) from None


def query(request: Request, known_names: Container[str] = ()) -> dict[str, Any]:
    fields = dict(request.query_params) if request.scope["query_string"] else {}
    if unknown := [name[:80] for name in fields if name not in known_names]:
        raise InvalidRequest(f"unknown query parameter {quoted(unknown)}")
    return fields


def _endpoint(route: Route, devices: Devices) -> Callable[[Request], Awaitable[Response]]:
    query_names = () if route.takes_json else given_fields(route)

    async def endpoint(request: Request) -> Response:
        try:
            return await answer(request)
        except asyncio.CancelledError:  # Only a stop cancels, and uvicorn would answer 500.
            raise NotFound(STOPPING) from None

    async def answer(request: Request) -> Response:
        in_path = dict(request.path_params)
        device = devices.get(in_path.pop("device_id"))
        fields = query(request, query_names)
        if route.takes_bytes:
            fields["payload"] = await bodies.spool(request, devices.limits)
        elif route.takes_json:
            fields = await bodies.json_object(request, devices.limits)
        if repeated := fields.keys() & in_path:
            raise InvalidRequest(f"unknown field {quoted(repeated)}: the path gives that")
        reply = await device.call_soon(checked(route.call, fields | in_path), _caller(request))
        if route.gives_bytes:
            return bodies.stream(reply.payload)
        text = reply_codec(route.call).dump_json(reply)
        return Response(text, route.status, media_type=bodies.JSON)

    return endpoint


def _caller(request: Request) -> Caller:
    process, site = _header_text(request, PROCESS_HEADER), _header_text(request, SITE_HEADER)
    if process and len(process) > MAX_NAME_CHARACTERS:
        raise InvalidRequest(f"{PROCESS_HEADER} is over {MAX_NAME_CHARACTERS} characters long")
    return Caller(process, site and site[-MAX_SITE_CHARACTERS:])


def _header_text(request: Request, name: str) -> str | None:
    """The SDK percent-encodes, and curl sends UTF-8 as it is. Both mean the same."""
    value = request.headers.get(name)
    return unquote_to_bytes(value.encode("latin-1")).decode(errors="replace") if value else None
