"""An endpoint for each row of the route table.

These are plain Starlette endpoints. A call validates its own fields, and FastAPI's validation would
cost more than the device's work. `openapi.py` describes them from the same table.
"""

from collections.abc import Awaitable, Callable, Container
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Request, Response
from pydantic.fields import FieldInfo
from starlette.convertors import PathConvertor, register_url_convertor

from htpsim_device.core.api.calls import Call, Caller, reply_codec
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.reporting.format import quoted
from htpsim_server import json_codec
from htpsim_server.devices import MAX_SITE_CHARACTERS, Devices
from htpsim_server.protocol.routes import DEVICES_PATH, PROCESS_HEADER, ROUTES, SITE_HEADER, Route
from htpsim_server.rest import bodies, errors
from htpsim_server.rest.bodies import Body, JsonBody, Upload
from htpsim_server.served_device import QUICK_CALLS

DEVICE_PATH = DEVICES_PATH + "/{device_id}"


class _AnyText(PathConvertor):
    """A path parameter that matches any text, since a process's name may hold any character."""

    regex = "(?s:.*)"


def add_device_routes(app: FastAPI, devices: Devices) -> None:
    register_url_convertor("text", _AnyText())
    for route in ROUTES:
        app.add_route(DEVICE_PATH + route.path, _endpoint(route, devices), [route.method])


def given_fields(route: Route) -> dict[str, FieldInfo]:
    """Return the call's fields that a client gives in the JSON body or the query."""
    skipped = (*route.path_fields, "payload")
    return {name: field for name, field in route.call.model_fields.items() if name not in skipped}


def query(request: Request, known_names: Container[str] = ()) -> dict[str, Any]:
    """Return the query's parameters, refusing any that is not in `known_names`."""
    fields = dict(request.query_params) if request.scope["query_string"] else {}
    if unknown := [name[:80] for name in fields if name not in known_names]:
        raise InvalidRequest(f"unknown query parameter {quoted(unknown)}")
    return fields


def _endpoint(route: Route, devices: Devices) -> Callable[[Request], Awaitable[Response]]:
    """Return the function that reads a route's request, makes its call and encodes the reply."""
    query_names = () if route.takes_json else given_fields(route)
    body_type = Upload if route.takes_bytes else JsonBody if route.takes_json else Body
    may_be_quick = route.call in QUICK_CALLS

    async def endpoint(request: Request) -> Response:
        device = devices.get(request.path_params["device_id"])
        in_query = query(request, query_names)
        body = body_type(request, devices.limits)
        await body.receive()
        small_call = read_call(request, body, in_query) if may_be_quick and body.is_small else None

        def answer() -> Response:
            try:
                call = small_call or read_call(request, body, in_query)
                reply = device.call(call, _caller(request))
            except DeviceError as error:  # Encoded here, because a finding can be large too.
                return errors.response_to(error)
            if route.gives_bytes:
                return bodies.response(reply.payload, bodies.OCTETS)
            text = json_codec.encode(reply, reply_codec(route.call))
            return bodies.response(text, bodies.JSON, route.status)

        response = await device.run(answer, route.call, small_call)
        body.release()
        return response

    def read_call(request: Request, body: Body, in_query: dict[str, Any]) -> Call[Any]:
        fields = body.fields()
        if repeated := [name for name in route.path_fields if name in fields]:
            raise InvalidRequest(f"unknown field {quoted(repeated)}: the path gives that")
        fields |= in_query | {name: request.path_params[name] for name in route.path_fields}
        return json_codec.validate(route.call, fields)

    return endpoint


def _caller(request: Request) -> Caller:
    """Read from the headers which process makes the call, and from which line."""
    process, site = _header_text(request, PROCESS_HEADER), _header_text(request, SITE_HEADER)
    if process and len(process) > MAX_NAME_CHARACTERS:
        raise InvalidRequest(f"{PROCESS_HEADER} is over {MAX_NAME_CHARACTERS} characters long")
    return Caller(process, site and site[-MAX_SITE_CHARACTERS:])


def _header_text(request: Request, name: str) -> str | None:
    """Decode a header, which the SDK percent-encodes and curl sends as plain UTF-8."""
    value = request.headers.get(name)
    return unquote_to_bytes(value.encode("latin-1")).decode(errors="replace") if value else None
