"""What a check is asked to do, and which of its sizes apply to which model."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from htpsim_device.check.qnn_compiler import DEFAULT_TIMEOUT_S
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import quoted
from htpsim_device.profiles.profile import Profile
from htpsim_device.qnn.graphs.ports import Dimensions


@dataclass(frozen=True)
class CheckRequest:
    """The arguments of `htpsim check`."""

    paths: Sequence[Path]
    profiles: Sequence[Profile]
    # Each key is NAME, or FILE:NAME for one model.
    dims: Mapping[str, int] = field(default_factory=dict)
    bounds: Mapping[str, int] = field(default_factory=dict)
    cpu_fallback: bool = True
    auto_sessions: bool = False
    share_weights: bool = False
    use_compiler: bool = False
    compiler_timeout_s: float = DEFAULT_TIMEOUT_S


class NamedDimensions(NamedTuple):
    """The named dimensions of one model."""

    path: Path
    position: int  # Of its file among the arguments, from 1.
    names: Sequence[str]
    needing_size: Sequence[str]


def dimensions_of_each(
    request: CheckRequest, models: Sequence[NamedDimensions]
) -> list[Dimensions]:
    """Give each model its sizes. Refuses a size that no model takes, and one that is missing."""
    if both := [key for key in request.dims if key in request.bounds]:
        raise InvalidRequest(f"{quoted(both)} cannot have both --dim and --bound")
    given = {**request.dims, **request.bounds}
    known = {key for model in models for name in model.names for key in _keys(model, name)}
    if unknown := [key for key in given if key not in known]:
        names = dict.fromkeys(name for model in models for name in model.names)
        raise InvalidRequest(
            f"no dimension is named {quoted(unknown)}; there are {quoted(names)}"
            + _file_hint(unknown, models)
        )
    result = []
    for model in models:
        chosen = {name: key for name in model.names for key in _keys(model, name) if key in given}
        if missing := [name for name in model.needing_size if name not in chosen]:
            options = " ".join(f"--dim {shlex.quote(f'{name}=SIZE')}" for name in missing)
            raise InvalidRequest(
                f"{model.path}: {quoted(missing)} can vary, and QNN runs a node whose shape varies "
                f"on the CPU. Fix each size, with {options}. To see what happens if one is left to "
                "vary, give its largest size to --bound."
            )
        fixed, bounds = (
            {name: sizes[key] for name, key in chosen.items() if key in sizes}
            for sizes in (request.dims, request.bounds)
        )
        result.append(Dimensions(fixed, bounds))
    return result


def _keys(model: NamedDimensions, name: str) -> list[str]:
    """Return the ways to refer to a model's dimension, the most specific last."""
    path = model.path
    files = path.stem, path.name, path, f"./{path}", model.position
    return [name, *(f"{file}:{name}" for file in files)]


def _file_hint(unknown: Sequence[str], models: Sequence[NamedDimensions]) -> str:
    """Return a sentence on the form FILE:NAME if an unknown key uses it, or else nothing."""
    if not any(":" in key for key in unknown):
        return ""
    paths = dict.fromkeys(str(model.path) for model in models)
    return f". In FILE:NAME, the file must have that dimension, and be one of {quoted(paths)}"
