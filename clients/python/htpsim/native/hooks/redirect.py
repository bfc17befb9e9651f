"""Sends a Python program that asks ONNX Runtime for QNN to htpsim's provider.

Each replacement here passes on, unchanged, any request that is not for QNN.
"""

from __future__ import annotations

import functools
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

QNN = "QNNExecutionProvider"
_CPU = "CPUExecutionProvider"
_QUALCOMMS_LIBRARY = "libonnxruntime_providers_qnn"
_OLDEST_VERSION = (1, 24)


class TooOld(Exception):
    """It is no RuntimeError, on which ONNX Runtime would quietly fall back to the CPU."""


class _AvailableProviders(list):  # type: ignore[type-arg]
    """Says yes to a program that asks whether QNN is there.

    It does not list QNN, or a program that takes whatever is available would leave the CPU.
    """

    def __contains__(self, name: object) -> bool:
        return name == QNN or super().__contains__(name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain list, because no process can import this class."""
        return list, (list(self),)


class Redirect:
    """Replaces the functions of one `onnxruntime` module by which a program can ask for QNN."""

    def __init__(self, onnxruntime: Any) -> None:
        self._ort = onnxruntime
        self._library = os.environ.get("HTPSIM_PROVIDER")
        self._real_register = getattr(onnxruntime, "register_execution_provider_library", None)
        self._lock = threading.RLock()
        self._registered_unasked = False
        # Python cannot copy a `SessionOptions`, so QNN is added to the program's own. These have
        # it for that reason alone. Each maps to the provider's options that it was last given.
        self._borrowed: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        ort = self._ort
        if not (self._library and hasattr(ort, "InferenceSession")):
            return
        _replace(ort, "get_available_providers", self._available_providers)
        _replace(ort.InferenceSession, "_create_inference_session", self._create_session)
        _replace(ort.SessionOptions, "add_provider", self._add_provider)
        _replace(ort, "register_execution_provider_library", self._register)
        if self._real_register is None and not hasattr(ort, "__getattr__"):
            ort.__getattr__ = self._explain_missing

    def _available_providers(self, real: Callable[[], list[str]]) -> list[str]:
        """List QNN only if the program has registered it itself."""
        hidden = QNN if self._registered_unasked else None
        return _AvailableProviders(name for name in real() if name != hidden)

    def _explain_missing(self, name: str) -> None:
        """Say why a plugin cannot be registered, in an error on which `hasattr` still works."""
        why = f". {self._too_old}" if name == "register_execution_provider_library" else ""
        raise AttributeError(f"module 'onnxruntime' has no attribute {name!r}{why}")

    @property
    def _too_old(self) -> str:
        return (
            f"htpsim's {QNN} needs ONNX Runtime {'.'.join(map(str, _OLDEST_VERSION))} or later, "
            f"and this program has {self._ort.__version__}. Upgrade it to run under `htpsim run`."
        )

    def _require_new_enough(self) -> None:
        if tuple(map(int, self._ort.__version__.split(".")[:2])) < _OLDEST_VERSION:
            raise TooOld(self._too_old)

    def _register(self, real: Callable[..., None], name: str, path: Any) -> None:
        if not Path(path).name.startswith(_QUALCOMMS_LIBRARY):
            return real(name, path)
        self._require_new_enough()
        with self._lock:
            if name == QNN and self._registered_unasked:
                self._registered_unasked = False
                return None
            return real(name, self._library)

    def _add_qnn(self, options: Any, provider_options: Mapping[str, str]) -> None:
        self._require_new_enough()
        with self._lock:
            if not self._devices() and self._real_register:
                self._real_register(QNN, self._library)
                self._registered_unasked = True
        options.add_provider_for_devices(self._devices()[:1], dict(provider_options))

    def _devices(self) -> list[Any]:
        return [device for device in self._ort.get_ep_devices() if device.ep_name == QNN]

    def _add_provider(
        self, real: Callable[..., None], options: Any, name: str, provider_options: Any
    ) -> None:
        if name in ("QNN", QNN):
            self._add_qnn(options, provider_options)
        else:
            real(options, name, provider_options)

    def _create_session(
        self,
        real: Callable[..., None],
        session: Any,
        providers: Any,
        provider_options: Any,
        *rest: Any,
        **keywords: Any,
    ) -> None:
        """Create a session through `real`, with htpsim's provider if the arguments ask for QNN.

        The provider is added to the session's options, which may be the program's own object, and
        the other providers in the arguments are then dropped.
        """
        wanted, options = self._options_for_qnn(providers, provider_options), session._sess_options
        if wanted is not None and options is not None and self._has_own_providers(options):
            # The program registered the plugin and added it, and names it here as well.
            return real(session, None, None, *rest, **keywords)
        if wanted is not None:
            session._sess_options = self._borrow(options or self._ort.SessionOptions(), wanted)
            return real(session, None, None, *rest, **keywords)
        if options is None or options not in self._borrowed:
            return real(session, providers, provider_options, *rest, **keywords)
        with warnings.catch_warnings():  # Named providers override those in the options.
            warnings.filterwarnings("ignore", "Specified 'providers'/'provider_options'")
            return real(session, providers or [_CPU], provider_options, *rest, **keywords)

    def _options_for_qnn(self, providers: Any, provider_options: Any) -> dict[str, str] | None:
        """Return the options that a session's arguments give QNN, or None if it gets no node.

        ONNX Runtime's own function reads them, so what it refuses on a device is refused here.
        """
        if not _asks_for_qnn(providers):
            return None
        wrappers = self._ort.capi.onnxruntime_inference_collection
        try:
            names, options = wrappers.check_and_normalize_provider_args(
                providers, provider_options, self._ort.get_available_providers()
            )
        except ValueError:
            return None  # ONNX Runtime raises it again, once it is ready to fall back to the CPU.
        return dict(options[names.index(QNN)])

    def _has_own_providers(self, options: Any) -> bool:
        self._require_new_enough()
        return options not in self._borrowed and bool(options.has_providers())

    def _borrow(self, options: Any, wanted: Mapping[str, str]) -> Any:
        """Give `options` the provider, with `wanted` in place of any options that it had before."""
        if options not in self._borrowed:
            self._add_qnn(options, wanted)
        else:
            # ONNX Runtime logs a warning for each entry that is overwritten, so set only changes.
            changed = {key for key, _ in self._borrowed[options].items() ^ wanted.items()}
            for key in changed:
                options.add_session_config_entry(f"ep.{QNN.lower()}.{key}", wanted.get(key, ""))
        self._borrowed[options] = dict(wanted)
        return options


def _asks_for_qnn(providers: Any) -> bool:
    """Tell whether `providers` names QNN before the CPU, which would leave no node for it."""
    if not isinstance(providers, Sequence):
        return False
    names = (each[0] if isinstance(each, tuple) else each for each in providers)
    return next((name for name in names if name in (QNN, _CPU)), None) == QNN


def _replace(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Send calls of a function to `replacement`, which gets the real one as its first argument."""
    real = getattr(owner, name, None)
    if real is None:
        return

    @functools.wraps(real)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return replacement(real, *arguments, **keywords)

    setattr(owner, name, call)
