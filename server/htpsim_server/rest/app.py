"""The REST API: the routes of the service itself, and those of its devices."""

import asyncio
from collections.abc import Callable
from functools import cache
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.core.reporting.rules import Rule
from htpsim_device.kernels.calls import KernelDescription
from htpsim_device.kernels.discovery import library
from htpsim_device.profiles.files import builtin_profiles
from htpsim_device.profiles.profile import Profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server import json_codec
from htpsim_server.config import ServerConfig
from htpsim_server.dashboard.route import DashboardData, add_dashboard
from htpsim_server.devices import Devices
from htpsim_server.protocol.messages import DeviceInfo, Health
from htpsim_server.protocol.routes import DEVICES_PATH
from htpsim_server.rest import bodies, errors, openapi
from htpsim_server.rest.auth import AccessControl
from htpsim_server.rest.endpoints import DEVICE_PATH, add_device_routes, query


def create_app(config: ServerConfig, devices: Devices) -> FastAPI:
    """Build the web application that serves `devices`."""
    # FastAPI would build the OpenAPI document on the event loop, and its documentation pages load
    # their scripts from the internet. `openapi_url=None` turns off both.
    app = FastAPI(
        title="htpsim",
        version=version("htpsim"),
        summary="A simulated Snapdragon Hexagon NPU for tests.",
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI would look for an OpenTelemetry provider at every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
        responses=errors.DOCUMENTED,
        dependencies=[Depends(_require_no_query)],
    )
    app.add_middleware(AccessControl, config=config)
    errors.install(app, devices.metrics)
    # Routes are tried in order, so the busiest come first.
    _add_device_creation(app, config, devices)
    add_device_routes(app, devices)
    _add_registry(app, config, devices)
    _add_reference(app, devices)
    _add_operation(app, devices)
    add_dashboard(app, DashboardData(devices))
    vars(app)["openapi"] = cache(lambda: openapi.document(app))
    return app


async def _require_no_query(request: Request) -> None:
    """Refuse a query on the API's routes, where FastAPI would silently ignore it.

    Routes outside `/v1/` accept one, because probes, scrapers and browsers add their own.
    """
    if request.scope["path"].startswith("/v1/"):
        query(request)


def _base_url(config: ServerConfig, request: Request) -> str:
    return (config.public_url or str(request.base_url)).rstrip("/")


def _add_device_creation(app: FastAPI, config: ServerConfig, devices: Devices) -> None:
    """Add the route that makes a device. It is a plain one, like those of `endpoints.py`."""

    async def create_device(request: Request) -> Response:
        def create() -> DeviceInfo:
            spec = json_codec.validate(DeviceSpec, body.fields())
            return devices.create(spec).info(_base_url(config, request))

        query(request)
        body = bodies.JsonBody(request, config.limits)
        await body.receive()
        if body.is_small:
            return bodies.response(json_codec.encode(create()), bodies.JSON, 201)
        return await _json_from_thread(create, 201)

    app.add_route(DEVICES_PATH, create_device, ["POST"])


def _add_registry(app: FastAPI, config: ServerConfig, devices: Devices) -> None:
    """Add the routes that list and describe devices."""

    @app.get(DEVICES_PATH, tags=["devices"], response_model=list[DeviceInfo])
    async def list_devices(request: Request) -> Response:
        """List the devices. The one named `default` always exists."""
        url = _base_url(config, request)
        return await _json_from_thread(lambda: [device.info(url) for device in devices.all()])

    @app.get(DEVICE_PATH, tags=["devices"], response_model=DeviceInfo)
    async def get_device(request: Request, device_id: str) -> Response:
        """Get the settings that a device was made with."""
        url = _base_url(config, request)
        return await _json_from_thread(lambda: devices.get(device_id).info(url))


async def _json_from_thread(make: Callable[[], object], status: int = 200) -> Response:
    """Call `make`, and encode what it returns, off the event loop."""
    text = await asyncio.to_thread(lambda: json_codec.encode(make()))
    return bodies.response(text, bodies.JSON, status)


def _add_reference(app: FastAPI, devices: Devices) -> None:
    """Add the routes that list the kernels, profiles and rules."""

    @app.get("/v1/kernels", tags=["reference"])
    async def list_kernel_definitions() -> list[KernelDescription]:
        """List the kernels that a device can open: the built-in ones, and those of `--kernels`."""
        return [definition.describe() for definition in library(devices.kernels).values()]

    @app.get("/v1/profiles", tags=["reference"])
    async def list_profiles() -> list[Profile]:
        """List the chips that can be simulated, with the source of each value."""
        return list(builtin_profiles())

    @app.get("/v1/rules", tags=["reference"])
    async def list_rules() -> list[Rule]:
        """List the rules, each with what hardware does when it is broken."""
        return list(RULES.values())

    @app.get("/v1/rules/{rule_id}", tags=["reference"])
    async def get_rule(rule_id: str) -> Rule:
        """Get one rule. The `type` of a refusal links here."""
        if rule_id not in RULES:
            guesses = quoted(nearest(rule_id[:80], RULES))
            raise NotFound(f"there is no rule {rule_id!r:.80}; the nearest are {guesses}")
        return RULES[rule_id]


def _add_operation(app: FastAPI, devices: Devices) -> None:
    """Add the health check, the OpenAPI document and the metrics."""

    @app.head("/healthz", include_in_schema=False)  # `wget --spider` sends HEAD.
    @app.get("/healthz", tags=["service"])
    async def health() -> Health:
        """Check that the service is running. This needs no token."""
        return Health(version=app.version)

    @app.api_route("/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    async def openapi_document() -> Response:
        return await _json_from_thread(app.openapi)

    @app.get("/metrics", tags=["service"], response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Get the server's counts and times, in Prometheus's text format."""
        text = await asyncio.to_thread(generate_latest, devices.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
