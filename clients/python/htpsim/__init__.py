"""A simulated Snapdragon Hexagon NPU for tests. It answers as a device does, and explains."""

from importlib import import_module
from typing import TYPE_CHECKING

# The SDK takes half a second to import. So it waits for the first use of one of its names, and a
# command that a build runs for each file, such as `htpsim cc`, does without it.
if TYPE_CHECKING:
    from htpsim.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        exports = import_module("htpsim.exports")
        if name != "__all__" and name not in exports.__all__:
            raise AttributeError(f"module 'htpsim' has no attribute {name!r}")
        return globals().setdefault(name, getattr(exports, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *import_module("htpsim.exports").__all__})
