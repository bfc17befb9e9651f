"""The OpenAPI document. It is built when it is first requested, to keep start-up short."""

import inspect
import warnings
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Body, FastAPI, Path, Query, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import create_model
from pydantic.warnings import UnsupportedFieldAttributeWarning

from htpsim_device.core.api import base_models
from htpsim_device.core.api.calls import Call, Create, Delete, Get, ListAll
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.protocol.messages import DeviceInfo, Problem
from htpsim_server.protocol.routes import DEVICES_PATH, PROCESS_HEADER, ROUTES, SITE_HEADER, Route
from htpsim_server.rest import errors
from htpsim_server.rest.bodies import OCTETS
from htpsim_server.rest.endpoints import DEVICE_PATH, given_fields

_BINARY = {"content": {OCTETS: {"schema": {"type": "string", "format": "binary"}}}}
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
_SAME_DEVICE = {"device_id": "$request.path.device_id"}
_NEW_ID = "$response.body#/id"


def document(app: FastAPI) -> dict[str, Any]:
    """Return FastAPI's document, with the device routes and refusals that FastAPI cannot see."""
    # FastAPI's own aliases cause this warning. It hides it, but not for lazily built models.
    with warnings.catch_warnings(action="ignore", category=UnsupportedFieldAttributeWarning):
        routes = [_device_creation(), *app.routes, *map(_described, ROUTES)]
        whole = get_openapi(
            title=app.title, version=app.version, summary=app.summary, routes=routes
        )
    problem = Problem.model_json_schema(
        ref_template="#/components/schemas/{model}", mode="serialization"
    )
    components = whole["components"]
    components["schemas"] = problem.pop("$defs") | components["schemas"] | {"Problem": problem}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    whole["security"] = [{}, {"token": []}]
    return whole


def _device_creation() -> APIRoute:
    """Describe `POST /v1/devices`, whose real endpoint reads its own body."""

    def create_device(spec: Annotated[DeviceSpec, Body(default_factory=DeviceSpec)]) -> None:
        """Make a device that shares nothing with the others."""

    names = ["get_device", *(route.call.call_name for route in ROUTES if not route.path_fields)]
    links = {name: _link(name, {"device_id": _NEW_ID}) for name in names}
    return APIRoute(
        DEVICES_PATH,
        create_device,
        methods=["POST"],
        status_code=201,
        response_model=DeviceInfo,
        operation_id="create_device",
        tags=["devices"],
        responses=errors.DOCUMENTED | {201: {"links": links}},
    )


def _described(route: Route) -> APIRoute:
    """Return a FastAPI route that only describes `route`, and is never served."""

    def signature_only() -> None: ...

    vars(signature_only)["__signature__"] = inspect.Signature(list(_parameters(route)))
    responses = dict(errors.DOCUMENTED)
    extra: dict[str, Any] = {"parameters": _CALLER_HEADERS}
    if route.takes_bytes:
        extra["requestBody"] = _BINARY
    if route.gives_bytes:
        responses[200] = _BINARY
    if issubclass(route.call, Create):
        responses[201] = {"links": dict(_links_from(route))}
    reply: dict[str, Any] = (
        {"response_class": Response, "response_model": None}
        if route.gives_bytes
        else {"response_model": route.call.reply_type()}
    )
    return APIRoute(
        DEVICE_PATH + route.path,
        signature_only,
        methods=[route.method],
        status_code=route.status,
        operation_id=route.call.call_name,
        name=route.call.call_name,
        description=_description(route.call),
        tags=[_collection(route) or "devices"],
        responses=responses,
        openapi_extra=extra,
        **reply,
    )


def _parameters(route: Route) -> Iterator[inspect.Parameter]:
    """Yield the parameters that a FastAPI endpoint for `route` would declare."""

    def parameter(name: str, of: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, annotation=of, default=default
        )

    yield parameter("device_id", str)
    for name in route.path_fields:
        yield parameter(name, Annotated[str, Path(min_length=1, max_length=MAX_NAME_CHARACTERS)])
    fields = given_fields(route)
    if not route.takes_json:
        for name, field in fields.items():
            query = Query(description=field.description)
            yield parameter(name, Annotated[field.rebuild_annotation(), query], field.default)
        return
    body: Any = route.call
    if route.path_fields:
        definitions: dict[str, Any] = {n: (field.annotation, field) for n, field in fields.items()}
        body = create_model(route.call.__name__, __base__=base_models.Request, **definitions)
    if any(field.is_required() for field in fields.values()):
        yield parameter("body", Annotated[body, Body()])
    else:
        yield parameter("body", Annotated[body, Body()], None)


def _links_from(creation: Route) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a link to each route that takes the new object's id, in its path or its body."""
    collection = _collection(creation)
    noun = collection.removesuffix("s")
    for route in ROUTES:
        name = route.call.call_name
        if route.path_fields and _collection(route) == collection:
            yield name, _link(name, _SAME_DEVICE | {"id": _NEW_ID})
        elif route.takes_json and not route.path_fields and noun in given_fields(route):
            yield name, _link(name, _SAME_DEVICE) | {"requestBody": {noun: _NEW_ID}}


def _link(operation: str, parameters: dict[str, str]) -> dict[str, Any]:
    return {"operationId": operation, "parameters": parameters}


def _collection(route: Route) -> str:
    """Return the first segment of a route's path, such as `buffers`."""
    return route.path.removeprefix("/").partition("/")[0]


def _description(call: type[Call[Any]]) -> str:
    """Return the call's docstring, or that of its generic base if it has none."""
    base = next((of for of in (Get, ListAll, Delete, Create) if issubclass(call, of)), call)
    return inspect.cleandoc(call.__doc__ or base.__doc__ or "")
