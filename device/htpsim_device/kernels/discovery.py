"""The kernels that a device can open: the built-in ones, and the user's in Python and in skels."""

import importlib
import os
import runpy
import sys
from collections.abc import Iterable
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.builtin import BUILTIN_KERNELS
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.skel import read_skel

KernelSource = KernelDefinition | str | os.PathLike[str]  # A Python kernel, or a skel's path.


def library(own: Iterable[KernelSource] = ()) -> dict[str, KernelDefinition]:
    """Return the built-in kernels and the user's `own` by name. The user's take precedence."""
    by_name: dict[str, KernelDefinition] = {}
    if isinstance(own, str | os.PathLike):
        raise InvalidRequest(f"`kernels` takes a list, as in kernels=[{str(own)!r}]")
    for definition in map(_defined_by, own):
        if _code(by_name.setdefault(definition.name, definition)) != _code(definition):
            raise InvalidRequest(f"two kernels are named {definition.name!r}")
    return {definition.name: definition for definition in BUILTIN_KERNELS} | by_name


def load_kernels(sources: Iterable[str]) -> list[KernelDefinition]:
    """Return the kernels that each source defines. It is a `.py` file, a module or a skel."""
    return [definition for source in sources for definition in _defined_in(source)]


def _defined_by(source: KernelSource) -> KernelDefinition:
    if isinstance(source, str | os.PathLike):
        return KernelDefinition.of_skel(read_skel(Path(source)))
    if not isinstance(source, KernelDefinition):
        raise InvalidRequest(f'{source!r} is not a kernel; mark it @htpsim.kernel("name")')
    return source


def _code(definition: KernelDefinition) -> object:
    return definition.skel.program if definition.skel else definition.function


def _defined_in(source: str) -> list[KernelDefinition]:
    """Read a skel, or import a file or a module with its folder on `sys.path`."""
    is_file = source.endswith(".py")
    if not is_file and (source.endswith(".so") or Path(source).is_file()):
        return [_defined_by(source)]
    sys.path.insert(0, str(Path(source).parent.absolute() if is_file else Path.cwd()))
    try:
        names = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise InvalidRequest(f"cannot load kernels from {source!r}: {cause}") from None
    found = [value for value in names.values() if isinstance(value, KernelDefinition)]
    if not found:
        raise InvalidRequest(f"{source!r} has no function marked with @htpsim.kernel")
    return found
