"""A FastAPI endpoint for each row of the route table, typed from its call."""

import inspect
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import Body, FastAPI, Path, Query, Request, Response
from pydantic import ValidationError, create_model
from starlette.convertors import PathConvertor, register_url_convertor

from htpsim_device.core import records
from htpsim_device.core.calls import Call, Caller, Create, Delete, Get, ListAll, reply_codec
from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.wording import quoted
from htpsim_server import refusals, transfer
from htpsim_server.devices import MAX_SITE_CHARACTERS, Devices
from htpsim_server.routes import PROCESS_HEADER, ROUTES, SITE_HEADER, Route

DEVICE_PATH = "/v1/devices/{device_id}"
_BINARY = {"content": {transfer.OCTETS: {"schema": {"type": "string", "format": "binary"}}}}
_CALLER_HEADERS = [
    {"name": name, "in": "header", "description": f"{meaning} Percent-encoded.", "schema": schema}
    for name, meaning, schema in (
        (SITE_HEADER, "The caller's file and line.", {"type": "string"}),
        (
            PROCESS_HEADER,
            "The simulated process. By default, the owner of what the call names, or `main`.",
            {"type": "string", "maxLength": MAX_NAME_CHARACTERS},
        ),
    )
]


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # A process's name may hold a line break, as well as a slash.


def add_device_routes(app: FastAPI, devices: Devices) -> None:
    register_url_convertor("text", _AnyText())
    for route in ROUTES:
        responses = dict(refusals.DOCUMENTED)
        extra: dict[str, Any] = {"parameters": _CALLER_HEADERS}
        if route.takes_bytes:
            extra["requestBody"] = _BINARY
        if route.gives_bytes:
            responses[200] = _BINARY
        app.add_api_route(
            DEVICE_PATH + route.path,
            _endpoint(route, devices),
            methods=[route.method],
            status_code=route.status,
            operation_id=route.call.call_name,
            name=route.call.call_name,
            description=_description(route.call),
            tags=[route.path.split("/")[1] if route.path else "devices"],
            responses=responses,
            openapi_extra=extra,
            **(
                {"response_class": Response}
                if route.gives_bytes
                else {"response_model": route.call.reply_type()}
            ),
        )


def _endpoint(route: Route, devices: Devices) -> Any:
    parameters = list(_parameters(route))
    query_names = set() if route.takes_json else set(_other_fields(route))

    async def endpoint(request: Request, device_id: str, **given: Any) -> Response:
        device = devices.get(device_id)
        if unknown := [name for name in request.query_params if name not in query_names]:
            raise InvalidRequest(f"unknown query parameter {quoted(unknown)}")
        if route.takes_bytes:
            given["payload"] = await transfer.spool(request)
        reply = await device.call_soon(_call(route, given), _caller(request))
        if route.gives_bytes:
            return transfer.stream(reply.payload)
        body = reply_codec(route.call).dump_json(reply)
        return Response(body, route.status, media_type="application/json")

    signature = inspect.signature(endpoint)
    shared = list(signature.parameters.values())[:-1]
    vars(endpoint)["__signature__"] = signature.replace(parameters=[*shared, *parameters])
    return endpoint


def _other_fields(route: Route) -> dict[str, Any]:
    skipped = (*route.path_fields, "payload")
    return {name: field for name, field in route.call.model_fields.items() if name not in skipped}


def _parameters(route: Route) -> Iterator[inspect.Parameter]:
    def parameter(name: str, of: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, annotation=of, default=default
        )

    for name in route.path_fields:
        yield parameter(name, Annotated[str, Path(min_length=1, max_length=MAX_NAME_CHARACTERS)])
    fields = _other_fields(route)
    if not route.takes_json:
        for name, field in fields.items():
            query = Query(description=field.description)
            yield parameter(name, Annotated[field.rebuild_annotation(), query], field.default)
        return
    body: Any = route.call
    if route.path_fields:
        definitions: dict[str, Any] = {n: (field.annotation, field) for n, field in fields.items()}
        body = create_model(route.call.__name__, __base__=records.Request, **definitions)
    if any(field.is_required() for field in fields.values()):
        yield parameter("body", Annotated[body, Body()])
    else:
        yield parameter("body", Annotated[body, Body()], None)


def _call(route: Route, given: dict[str, Any]) -> Call[Any]:
    body = given.pop("body", None)
    if isinstance(body, Call):
        return body
    try:
        return route.call.model_validate(dict(body or ()) | given)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors()) from None


def _caller(request: Request) -> Caller:
    process, site = (_header_text(request, name) for name in (PROCESS_HEADER, SITE_HEADER))
    if process and len(process) > MAX_NAME_CHARACTERS:
        raise InvalidRequest(f"{PROCESS_HEADER} is over {MAX_NAME_CHARACTERS} characters long")
    return Caller(process, site and site[-MAX_SITE_CHARACTERS:])


def _header_text(request: Request, name: str) -> str | None:
    """The SDK percent-encodes, and curl sends UTF-8 as it is. Both mean the same."""
    value = request.headers.get(name)
    return unquote_to_bytes(value.encode("latin-1")).decode(errors="replace") if value else None


def _description(call: type[Call[Any]]) -> str:
    base = next((of for of in (Get, ListAll, Delete, Create) if issubclass(call, of)), call)
    return inspect.cleandoc(call.__doc__ or base.__doc__ or "")
