"""The kernels that a device can open: the built-in ones, and those of the user's modules."""

import importlib
import runpy
import sys
from collections.abc import Iterable
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.builtin import BUILTIN_KERNELS
from htpsim_device.kernels.definition import KernelDefinition


def library(own: Iterable[KernelDefinition] = ()) -> dict[str, KernelDefinition]:
    """Return the built-in kernels and the user's `own` by name. The user's take precedence."""
    by_name: dict[str, KernelDefinition] = {}
    for definition in own:
        if not isinstance(definition, KernelDefinition):
            raise InvalidRequest(f'{definition!r} is not a kernel; mark it @htpsim.kernel("name")')
        if by_name.setdefault(definition.name, definition).function is not definition.function:
            raise InvalidRequest(f"two kernels are named {definition.name!r}")
    return {definition.name: definition for definition in BUILTIN_KERNELS} | by_name


def load_kernels(sources: Iterable[str]) -> list[KernelDefinition]:
    """Import each source, a `.py` file or a module, and return the kernels that it defines."""
    return [definition for source in sources for definition in _defined_in(source)]


def _defined_in(source: str) -> list[KernelDefinition]:
    """Import one file or module, with its folder on `sys.path`, and return its kernels."""
    is_file = source.endswith(".py")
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
