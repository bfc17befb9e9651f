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
from htpsim_device.core.reporting.format import join_words, nearest, printable, quoted
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.kernels.calls import CloseKernel
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.kernels.loader import KernelLoader, require_constants
from htpsim_device.native.calls import HandleClose, HandleOpen, Result
from htpsim_device.native.cdsprpc import domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.uri import Uri
from htpsim_device.native.dsp.search import SkelSearch
from htpsim_device.native.process.state import DomainState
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
        self,
        core: Core,
        processes: ProcessTable,
        domains: Domains,
        loader: KernelLoader,
        search: SkelSearch,
    ) -> None:
        self._core = core
        self._processes = processes
        self._domains = domains
        self._loader = loader
        self._search = search
        self._states: WeakKeyDictionary[Kernel, HandleState] = WeakKeyDictionary()

    @handles(HandleOpen)
    def open(self, call: HandleOpen) -> Answer[Result]:
        process = self._processes.caller
        if call.uri is None or not call.has_result:
            raise violations.rejected("a handle is opened with a NULL name or result pointer.")
        uri = Uri.parse(call.uri)
        state = process.domain_state(uri.domain if call.bits == 64 else domains.current(call))

        def open_in(session: Session) -> DriverCall[Result]:
            params = uri.params
            try:
                definition = self._definition(call, uri)
                dtypes = _dtypes(definition, params)
                keywords = definition.keywords(params)
                require_constants(definition, {})
            except InvalidRequest as error:
                raise _cannot_load(uri, error) from None

            def opened(kernel: Kernel) -> Answer[Result]:
                self._domains.announce(process, state, session)
                self._states[kernel] = HandleState(state.domain, dtypes)

                def reply(status: int) -> Result:
                    handle = 0 if status else _FIRST_HANDLE + kernel.id_number
                    return Result(status=status % 2**32, value=handle, domain=state.domain)

                if definition.skel is None:
                    return reply(0)
                self._close_session_if_unused(call.bits, state, session)
                return self._loader.skels.open(kernel, uri.text, reply)

            load = partial(self._loader.open, session, definition, keywords, definition.name, {})
            return DriverCall(load, [session], then=opened)

        return self._domains.with_session(process, state, open_in)

    @handles(HandleClose)
    def close(self, call: HandleClose) -> Answer[Result]:
        kernel, state = self.find(call.handle, closing=True)
        domain_state = self._processes.caller.domain_state(state.domain)
        self._close_session_if_unused(call.bits, domain_state, kernel.session)
        return self._loader.close(
            kernel, lambda status: Result(status=status % 2**32, domain=state.domain)
        )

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

    def _close_session_if_unused(self, bits: int, state: DomainState, session: Session) -> None:
        """Have the session end with this call, if a 64-bit function leaves it with no handle."""
        if bits == 64:
            close = partial(self._domains.close_if_unused, state, session)
            self._core.call_context.on_end.append(close)

    def _definition(self, call: HandleOpen, uri: Uri) -> KernelDefinition:
        """Find what a URI names: a kernel that the user gave, a skel's file, or a built-in one."""
        library = self._loader.library
        definition = next((library[each] for each in uri.modules if each in library), None)
        is_built_in = definition is not None and definition.signature is not None
        is_given = definition is not None and not is_built_in
        if not is_given and (skel := self._search.find(call, uri.file, has_stand_in=is_built_in)):
            definition = KernelDefinition.of_skel(skel)
        if definition is None:
            raise InvalidRequest(self._why_not_found(call, uri))
        if definition.skel:
            definition.skel.require_runs_on(self._core.settings.arch)
            if uri.interface not in (None, definition.name):
                raise InvalidRequest(
                    f"{definition.skel.facts.file} has the interface {definition.name!r}, not "
                    f"{uri.interface!r:.{_LONGEST_ECHO}}"
                )
        return definition

    def _why_not_found(self, call: HandleOpen, uri: Uri) -> str:
        guesses = quoted(nearest(uri.modules[0][:_LONGEST_ECHO], self._loader.library))
        wanted = " or ".join(repr(module[:_LONGEST_ECHO]) for module in uri.modules[:2])
        cause = f"there is no kernel {wanted}; the nearest are {guesses}"
        if folders := self._search.folders(call):
            names = [printable(each) if each else "the working folder" for each in folders]
            cause += f". Nor is the file {uri.file!r:.{_LONGEST_ECHO}} in {join_words(names)}"
        return cause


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
