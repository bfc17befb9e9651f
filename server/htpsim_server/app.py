"""The REST API: the routes of the service itself, and those of its devices."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from htpsim_device.core.catalogue import RULES
from htpsim_device.core.errors import NotFound
from htpsim_device.core.rules import Rule
from htpsim_device.core.wording import nearest, quoted
from htpsim_device.profiles.files import builtin_profiles
from htpsim_device.profiles.profile import Profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server import refusals
from htpsim_server.config import ServerConfig
from htpsim_server.devices import Devices
from htpsim_server.endpoints import DEVICE_PATH, add_device_routes
from htpsim_server.gate import Gate
from htpsim_server.messages import DeviceInfo, Health, Problem


def create_app(config: ServerConfig, devices: Devices) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="htpsim",
        version=version("htpsim"),
        summary="A simulated Snapdragon Hexagon NPU for tests.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Gate, config=config)
    refusals.install(app, devices.metrics)

    @app.get("/healthz", tags=["service"])
    async def health() -> Health:
        """Answers while the service runs. It needs no token."""
        return Health(version=app.version)

    @app.get("/metrics", tags=["service"], response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Counts and times, in Prometheus's text format."""
        return Response(
            generate_latest(devices.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    app.include_router(_device_registry(config, devices))
    add_device_routes(app, devices)
    app.include_router(_reference())
    vars(app)["openapi"] = lambda: _openapi(app)
    return app


def _device_registry(config: ServerConfig, devices: Devices) -> APIRouter:
    router = APIRouter(tags=["devices"], responses=refusals.DOCUMENTED)

    def base_url(request: Request) -> str:
        return (config.public_url or str(request.base_url)).rstrip("/")

    @router.post("/v1/devices", status_code=201)
    async def create_device(
        request: Request, spec: Annotated[DeviceSpec | None, Body()] = None
    ) -> DeviceInfo:
        """Make a device that shares nothing with the others."""
        return devices.create(spec or DeviceSpec()).info(base_url(request))

    @router.get("/v1/devices")
    async def list_devices(request: Request) -> list[DeviceInfo]:
        """Every device. The one named `default` is always there."""
        return [device.info(base_url(request)) for device in devices.all()]

    @router.get(DEVICE_PATH)
    async def get_device(request: Request, device_id: str) -> DeviceInfo:
        """How a device was made."""
        return devices.get(device_id).info(base_url(request))

    return router


def _reference() -> APIRouter:
    router = APIRouter(tags=["reference"], responses=refusals.DOCUMENTED)

    @router.get("/v1/profiles")
    async def list_profiles() -> list[Profile]:
        """The chips that can be simulated, with the source of each value."""
        return list(builtin_profiles())

    @router.get("/v1/rules")
    async def list_rules() -> list[Rule]:
        """Every rule, with what hardware does when it is broken."""
        return list(RULES.values())

    @router.get("/v1/rules/{rule_id}")
    async def get_rule(rule_id: str) -> Rule:
        """One rule. A refusal's `type` leads here."""
        if rule_id not in RULES:
            guesses = quoted(nearest(rule_id[:80], RULES))
            raise NotFound(f"there is no rule {rule_id!r:.80}; the nearest are {guesses}")
        return RULES[rule_id]

    return router


def _openapi(app: FastAPI) -> dict[str, Any]:
    """FastAPI's document, with what only the gate and the exception handlers know."""
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title, version=app.version, summary=app.summary, routes=app.routes
        )
        problem = Problem.model_json_schema(
            ref_template="#/components/schemas/{model}", mode="serialization"
        )
        components = document["components"]
        components["schemas"] = problem.pop("$defs") | components["schemas"] | {"Problem": problem}
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"token": []}]
        app.openapi_schema = document
    return app.openapi_schema
