"""Python imports this at start-up in a program under `htpsim run`, which puts it on PYTHONPATH.

It arranges for ONNX Runtime to be redirected if the program imports that. The program may have
another environment and another Python, so this folder's files use only the standard library.
"""

# ruff: noqa: PTH100, PTH118, PTH120 (importing pathlib would slow the start of every program)
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _own_spec(name: str, file: str) -> "ModuleSpec | None":
    from importlib.util import spec_from_file_location

    return spec_from_file_location(name, os.path.join(_FOLDER, file))


def _redirect(onnxruntime: "ModuleType") -> None:
    from importlib.util import module_from_spec

    spec: Any = _own_spec("htpsim_redirect", "redirect.py")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.Redirect(onnxruntime).install()


class _RedirectingLoader:
    """Loads ONNX Runtime with its own loader, and then redirects it."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _redirect(module)


class _Finder:
    """Watches for the import of ONNX Runtime, and stands in for Qualcomm's package if need be."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in ("onnxruntime", "onnxruntime_qnn"):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if name == "onnxruntime_qnn":
            return spec or _own_spec(name, "qualcomm_package.py")
        if spec and spec.origin:  # Else it is merely a folder of that name.
            spec.loader = _RedirectingLoader(spec.loader)
        return spec  # type: ignore[no-any-return]


def _make_way() -> None:
    """Leave `sys.path` as it would have been, and import the `sitecustomize` that this one hid."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = this  # The import that is under way must find a module.
        if error.name != __name__:
            raise


sys.meta_path.insert(0, _Finder())
_make_way()
