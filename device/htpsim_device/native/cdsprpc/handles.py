"""Handles `remote_handle_open` and `remote_handle_close`. Each handle is a kernel."""

from dataclasses import dataclass
from functools import partial
from typing import get_args
from weakref import WeakKeyDictionary

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest, NotFound
from htpsim_device.core.api.fields import DTypeName
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.continuations import Answer, DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import join_words, nearest, quoted
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.kernels.calls import CloseKernel
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.kernels.loader import KernelLoader, require_constants
from htpsim_device.native.calls import HandleClose, HandleOpen, Result
from htpsim_device.native.cdsprpc import domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.uri import Uri
from htpsim_device.native.process.table import ProcessTable

_FIRST_HANDLE = 0x4854_0000  # Far from any count or fd, and within a 32-bit handle.
_LONGEST_ECHO = 200
_DTYPES: dict[str, DTypeName] = {name: name for name in get_args(DTypeName)}


@dataclass(frozen=True)
class HandleState:
    """How a kernel was opened."""

    domain: int
    dtypes: tuple[DTypeName, ...]  # One for each argument. The last applies to any further ones.

    def dtype_of(self, position: int) -> DTypeName:
        return self.dtypes[min(position, len(self.dtypes) - 1)]


class Handles:
    """Opens and closes handles, and finds the kernel that a handle's number stands for."""

    def __init__(
        self, core: Core, processes: ProcessTable, domains: Domains, loader: KernelLoader
    ) -> None:
        self._core = core
        self._processes = processes
        self._domains = domains
        self._loader = loader
        self._states: WeakKeyDictionary[Kernel, HandleState] = WeakKeyDictionary()

    @handles(HandleOpen)
    def open(self, call: HandleOpen) -> Answer[Result]:
        process = self._processes.caller
        if call.uri is None or not call.has_result:
            raise violations.rejected("a handle is opened with a NULL name or result pointer.")
        uri = Uri.parse(call.uri)
        state = process.domain_state(uri.domain if call.bits == 64 else domains.current(call))

        def open_in(session: Session) -> DriverCall[Result]:
            definition, params = self._definition(uri), uri.params
            try:
                dtypes = _dtypes(definition, params)
                keywords = definition.keywords(params)
                require_constants(definition, {})
            except InvalidRequest as error:
                raise _cannot_load(uri, error) from None

            def opened(kernel: Kernel) -> Result:
                self._domains.announce(process, state, session)
                self._states[kernel] = HandleState(state.domain, dtypes)
                return Result(value=_FIRST_HANDLE + _number(kernel), domain=state.domain)

            load = partial(self._loader.open, session, definition, keywords, definition.name, {})
            return DriverCall(load, [session], then=opened)

        return self._domains.with_session(process, state, open_in)

    @handles(HandleClose)
    def close(self, call: HandleClose) -> Result:
        process = self._processes.caller
        kernel, state = self.find(call.handle, closing=True)
        session = kernel.session
        self._core.objects.delete(kernel)
        if call.bits == 64:
            self._domains.close_if_unused(process.domain_state(state.domain), session)
        return Result(domain=state.domain)

    def find(self, handle: int, *, closing: bool = False) -> tuple[Kernel, HandleState]:
        """Return the kernel of one of the caller's open handles, and how it was opened.

        The kernel may be stale. An unknown, closed or foreign handle is refused, and `closing`
        makes that refusal the one for a close.
        """
        kernel_id = f"{Kind.KERNEL}-{handle - _FIRST_HANDLE}"
        objects = self._core.objects
        try:
            if closing:
                kernel = objects.deletable(CloseKernel(id=kernel_id))
            else:
                kernel = objects.inspect(Kind.KERNEL, kernel_id)
        except NotFound:
            raise _unknown(handle, closing=closing) from None
        except Violation as violation:
            if violation.rule is catalogue.USE_AFTER_FREE:
                violation.case = "handle"
            raise
        assert isinstance(kernel, Kernel)
        if kernel.process != self._core.call_context.process or kernel not in self._states:
            raise lifetime_violations.foreign(kernel, self._core.call_context.process)
        return kernel, self._states[kernel]

    def _definition(self, uri: Uri) -> KernelDefinition:
        """Find the kernel that a URI names, or report `module-not-loaded`."""
        library = self._loader.library
        for module in uri.modules:
            if module in library:
                return library[module]
        guesses = quoted(nearest(uri.modules[0][:_LONGEST_ECHO], library))
        wanted = " or ".join(repr(module[:_LONGEST_ECHO]) for module in uri.modules[:2])
        raise _cannot_load(uri, f"there is no kernel {wanted}; the nearest are {guesses}")


def _number(kernel: Kernel) -> int:
    return int(kernel.id.rpartition("-")[2])


def _dtypes(definition: KernelDefinition, params: dict[str, str]) -> tuple[DTypeName, ...]:
    """Remove `dtype` from a URI's `params`, and return the arguments' types that it names.

    A native call passes only bytes, so the URI is the one place to state their types.
    """
    if definition.raw:
        return ("uint8",)
    names = params.pop("dtype", "uint8" if definition.name == "copy" else "float32").split(",")
    if unknown := [name[:_LONGEST_ECHO] for name in names if name not in _DTYPES]:
        raise InvalidRequest(
            f"the dtype {quoted(unknown)} is none of {join_words(_DTYPES, most=16)}"
        )
    return tuple(_DTYPES[name] for name in names)


def _cannot_load(uri: Uri, cause: object) -> Violation:
    return Violation(
        catalogue.MODULE_NOT_LOADED,
        f"{uri.text[:_LONGEST_ECHO]!r} cannot be opened: {cause}.",
        modules=[module[:_LONGEST_ECHO] for module in uri.modules[:2]],
    )


def _unknown(handle: int, *, closing: bool) -> Violation:
    return Violation(
        catalogue.BAD_FREE if closing else catalogue.BAD_ARGUMENT,
        f"the handle {handle:#x} is {'closed' if closing else 'used'}, but no open returned it.",
        hint="Check what the open returned before you use its handle.",
        case="handle",
        handle=handle,
    )
