"""The public interface, as one line for each fact that a program could depend on.

`make docs` writes the lines to pinned.txt, so that a review sees every change. Each release's lines
are kept in released/, which no command writes.
"""

import inspect
import re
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
from tests.docs.pages import PAGES

PINNED = Path(__file__).with_name("pinned.txt")
RELEASES = sorted(Path(__file__).with_name("released").glob("*.txt"))
_WORDING = {"description", "summary", "title", "tags", "version", "links", "examples"}


def python_names():
    """Yield what `htpsim` exports, and the public members of its classes.

    A member is public if the manual names it, or if a release has pinned it. The lack of an
    underscore is not enough, because the device's own modules call members of `Dsp` too.
    """
    manual = "".join(page.read_text() for page in PAGES)
    documented = set(re.findall(r"[.`](\w+)(?=[`(])", manual))
    released = {name_of(line) for release in RELEASES for line in release.read_text().splitlines()}
    for name in htpsim.__all__:
        value = getattr(htpsim, name)
        yield f"python {name}{_signature(value)}"
        for member, signature in _members(value) if inspect.isclass(value) else ():
            if member in documented or f"python {name}.{member}" in released:
                yield f"python {name}.{member}{signature}"


def name_of(line):
    """Return the part of a line that says what it is about, such as `python Device.alloc`."""
    return re.match(r"(route|command) \S+( \S+)?|\w+ [^\s(?]+", line)[0]


def _members(of):
    """Yield the name of each attribute, property and method of a class, with its signature."""
    for base in (each for each in of.__mro__ if each.__module__.startswith("htpsim")):
        yield from ((name, "") for name in inspect.get_annotations(base) if name[0] != "_")
        for name, value in vars(base).items():
            public = name[0] != "_" or (name, base) == ("__init__", htpsim.Device)
            if public and (inspect.isfunction(value) or isinstance(value, property)):
                yield name, _signature(value)


def _signature(function):
    """Return a function's parameters without their types, or "" for anything else."""
    if not inspect.isfunction(function):
        return ""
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
    """Write a part of the OpenAPI document on one line, without its descriptions."""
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
