"""Opens and closes kernels: finds one, checks what it is given, and copies its constants."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from htpsim_device.core.api.calls import Reply, ReplyT, handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.continuations import UnlockedWork
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.kernels.calls import CloseKernel, KernelInfo, OpenKernel
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.kernel import DspServices, Kernel
from htpsim_device.kernels.skel import Skel
from htpsim_device.kernels.skel_runner import SkelRunner
from htpsim_device.memory.hazards import Agent
from htpsim_device.memory.region import Tensor
from htpsim_device.vtcm.reservation import Reservation


class KernelLoader:
    """Opens the kernels of `library`, for the SDK and for C's `remote_handle64_open`."""

    def __init__(
        self, services: DspServices, library: Mapping[str, KernelDefinition], skels: SkelRunner
    ) -> None:
        self._services = services
        self._core = services.core
        self.library = library
        self.skels = skels

    @handles(OpenKernel)
    def open_kernel(self, call: OpenKernel) -> KernelInfo | UnlockedWork[KernelInfo]:
        definition = self.library.get(call.kernel)
        if definition is None:
            guesses = quoted(nearest(call.kernel, self.library))
            raise InvalidRequest(f"there is no kernel {call.kernel!r}; the nearest are {guesses}")
        keywords = definition.keywords(call.params)
        require_constants(definition, call.constants)
        if definition.skel:
            return self._open_skel(call, definition, definition.skel)
        given = {name: Tensor.named_by(self._core, ref) for name, ref in call.constants.items()}
        session = self._session(call)
        return self.open(session, definition, keywords, call.name, given, call.reservation).info()

    @handles(CloseKernel)
    def close_kernel(self, call: CloseKernel) -> Reply | UnlockedWork[Reply]:
        kernel = self._core.objects.deletable(call)
        return self.close(kernel, lambda _: Reply()) if isinstance(kernel, Kernel) else Reply()

    def close(self, kernel: Kernel, then: Callable[[int], ReplyT]) -> ReplyT | UnlockedWork[ReplyT]:
        """Delete a kernel by the end of the call. `then` gets the status of a skel's `close`."""
        objects = self._core.objects
        objects.require_unused(kernel)
        self._core.call_context.on_end.append(lambda: objects.end(kernel))
        return self.skels.close(kernel, then)

    def open(
        self,
        session: Session,
        definition: KernelDefinition,
        keywords: dict[str, Any],
        name: str | None,
        constants: Mapping[str, Tensor],
        reservation_id: str | None = None,
    ) -> Kernel:
        """Open a kernel in `session`, with keywords and constants that have been checked."""
        self._core.objects.require_not_stale(session)
        kernel = Kernel(
            name=name,
            owner=session,
            definition=definition,
            keywords=keywords,
            session=session,
            reservation_id=reservation_id,
        )
        self._core.objects.add(kernel)
        self._copy_constants(kernel, constants)
        self._core.clock.advance(self._core.clock.round_trip_us(kernel.constants_bytes))
        return kernel

    def _open_skel(
        self, call: OpenKernel, definition: KernelDefinition, skel: Skel
    ) -> KernelInfo | UnlockedWork[KernelInfo]:
        if call.constants or call.reservation:
            raise InvalidRequest(
                f"kernel {definition.name!r} is a skel, which takes no constants and reserves its "
                "own VTCM"
            )
        skel.require_runs_on(self._core.settings.arch)
        kernel = self.open(self._session(call), definition, {}, call.name, {})

        def opened(status: int) -> KernelInfo:
            if status:
                raise InvalidRequest(
                    f"the `open` of {skel.facts.file} returned {status % 2**32:#x}"
                )
            return kernel.info()

        options = "".join(
            f"&{quote(key)}={quote(str(value))}" for key, value in call.params.items()
        )
        return self.skels.open(kernel, f"{skel.uri}&_dom=cdsp{options}", opened)

    def _session(self, call: OpenKernel) -> Session:
        """Return the session to open a kernel in: its reservation's, the named or the default."""
        if call.reservation is None:
            return self._services.sessions.named_or_default(call.session)
        reservation = self._core.objects.use(Reservation, call.reservation)
        session = reservation.session
        if call.session and self._core.objects.use(Session, call.session) is not session:
            raise InvalidRequest(
                f"{reservation} belongs to {session}, so a kernel in {call.session} cannot use it"
            )
        return session

    def _copy_constants(self, kernel: Kernel, given: Mapping[str, Tensor]) -> None:
        """Copy the constants to the DSP's heap, and charge them to the kernel's session."""
        core, services = self._core, self._services
        size_bytes = sum(tensor.size_bytes for tensor in given.values())
        claim = Claim((kernel, "constants"), size_bytes, "constants", kernel)
        kernel.on_release(services.sessions.charge(kernel.session, [claim]))
        arrays = {
            name: tensor.read(core, Agent.CPU).view(tensor.dtype).reshape(tensor.shape)
            for name, tensor in given.items()
        }
        signature = kernel.definition.signature
        for name, array in (signature.pack(arrays) if signature else arrays).items():
            tensor = kernel.constants[name] = services.on_heap(array, name, kernel)
            kernel.on_release(tensor.buffer.release)


def require_constants(definition: KernelDefinition, given: Mapping[str, object]) -> None:
    """Refuse a built-in kernel's constants if one is unknown or a required one is missing."""
    if definition.signature is None:
        return
    declared = definition.signature.constants
    names = [name.removesuffix("?") for name in declared]
    if unknown := [name for name in given if name not in names]:
        raise InvalidRequest(
            f"kernel {definition.name!r} has no constant {quoted(unknown)}; it has {quoted(names)}"
        )
    if missing := [name for name in declared if not name.endswith("?") and name not in given]:
        raise InvalidRequest(f"kernel {definition.name!r} needs the constant {quoted(missing)}")
