"""`htpsim serve`. Its options are generated from the fields of `ServerConfig` and its limits."""

import inspect
import os
from collections.abc import Iterator
from typing import Any

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.startup import resume_collector
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import format_size
from htpsim_server.config import ServerConfig, ServiceLimits

_LIMIT = "max_"


def serve(**options: Any) -> None:
    """Run the service. Each option is also a variable: --public-url is HTPSIM_PUBLIC_URL."""
    from htpsim_server import service

    resume_collector()
    with reporting_wrong_use():
        config = _config({name: value for name, value in options.items() if value})
        service.serve(config, announce=lambda url: typer.echo(f"htpsim is listening on {url}"))


def _config(given: dict[str, Any]) -> ServerConfig:
    """Validate the options. An error names the option, and not the field behind it."""
    limits = {n.removeprefix(_LIMIT): given.pop(n) for n in list(given) if n.startswith(_LIMIT)}
    try:
        return ServerConfig.model_validate(given | {"limits": limits})
    except ValidationError as error:
        raise InvalidRequest.from_validation(
            each | {"loc": _option_at(each["loc"])} for each in error.errors()
        ) from None


def _option_at(location: tuple[int | str, ...]) -> tuple[str, ...]:
    """Turn a field's location, such as `("limits", "devices")`, into `("--max-devices",)`."""
    words = ["max" if part == "limits" else str(part).replace("_", "-") for part in location]
    return ("--" + "-".join(words),) if words else ()


def _parameters() -> Iterator[inspect.Parameter]:
    for name, field in ServerConfig.model_fields.items():
        if name != "limits":
            yield _parameter(name, field)
    for name, field in ServiceLimits.model_fields.items():
        yield _parameter(_LIMIT + name, field)


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """Describe one option to Typer. Its value stays text, for `ServerConfig` to check."""
    is_flag, is_limit = field.annotation is bool, name.startswith(_LIMIT)
    is_repeated, variable = field.annotation == tuple[str, ...], f"HTPSIM_{name.upper()}"
    option = typer.Option(
        None,
        "--" + name.replace("_", "-"),
        envvar=variable,
        show_envvar=False,  # The command's own help gives the rule.
        metavar="" if is_flag else "N" if is_limit else name.rpartition("_")[2].upper(),
        help=field.description,
        show_default=_shown(name, field.default),
        rich_help_panel="Limits" if is_limit else None,
    )
    if is_repeated:  # Typer would split the variable at spaces, which a path may contain.
        option.envvar, option.default = None, lambda: [os.environ.get(variable, "")]
    elif not is_flag:  # `--token "$UNSET"` must not switch off the token of the variable.
        option.callback = lambda value: value or os.environ.get(variable)
    of = bool if is_flag else list[str] if is_repeated else str
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=of)


def _shown(name: str, default: Any) -> str | bool:
    """Return a default as the help shows it, or False to show none."""
    if name.endswith("_bytes"):
        return format_size(default)
    if name.endswith("_mode"):
        return f"{default:o}"
    return str(default) if default else False


vars(serve)["__signature__"] = inspect.Signature(list(_parameters()))
