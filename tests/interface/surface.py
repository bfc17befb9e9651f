"""The public interface, as one line for each fact that a program could depend on."""

import inspect
import warnings
from pathlib import Path

import typer
from pydantic.warnings import UnsupportedFieldAttributeWarning

import htpsim
from htpsim.cli.main import app
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_server.config import ServerConfig
from htpsim_server.devices import Devices
from htpsim_server.rest.app import create_app

PINNED = Path(__file__).with_name("pinned.txt")
_WORDING = {"description", "summary", "title", "tags", "version", "links", "examples"}


def python_names():
    for name in htpsim.__all__:
        value = getattr(htpsim, name)
        yield f"python {name}{_signature(value) if inspect.isfunction(value) else ''}"
        if inspect.isclass(value):
            yield from (f"python {name}.{member}" for member in _members(value))


def _members(of):
    for base in (each for each in of.__mro__ if each.__module__.startswith("htpsim")):
        yield from (name for name in vars(base).get("__annotations__", ()) if name[0] != "_")
        for name, value in vars(base).items():
            public = name[0] != "_" or (name, base) == ("__init__", htpsim.Device)
            if public and (inspect.isfunction(value) or isinstance(value, property)):
                yield name + (_signature(value) if inspect.isfunction(value) else "")


def _signature(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"command {name} {flag}" for each in command.params for flag in each.opts)
        yield f"command {name}"


def openapi():
    config = ServerConfig()
    with Devices(config.limits) as devices, warnings.catch_warnings():
        warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)  # FastAPI's own.
        document = create_app(config, devices).openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            answers = {k: v for k, v in operation.pop("responses").items() if k.startswith("2")}
            parameters = [each["name"] for each in operation.pop("parameters", ())]
            facts = _brief(operation | {"responses": answers, "parameters": parameters})
            yield f"route {method.upper()} {path} {facts}"
    for name, schema in document["components"]["schemas"].items():
        for field, of in schema.get("properties", {}).items():
            optional = "" if field in schema.get("required", ()) else "?"
            yield f"schema {name}.{field}{optional} {_brief(of)}"


def _brief(part):
    """A part of the OpenAPI document, without its wording."""
    if isinstance(part, dict):
        facts = (f"{key}:{_brief(value)}" for key, value in part.items() if key not in _WORDING)
        return f"{{{' '.join(facts)}}}"
    if isinstance(part, list):
        return f"[{' '.join(map(_brief, part))}]"
    return str(part).removeprefix("#/components/schemas/")


def as_text():
    rules = (f"rule {rule.id} {rule.severity}" for rule in RULES.values())
    return "".join(
        f"{line}\n" for line in sorted({*python_names(), *commands(), *openapi(), *rules})
    )
