"""A device, in this process or behind a server."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from htpsim.fastrpc import Session
from htpsim.handle import Handle, id_of
from htpsim.kernels import Kernel
from htpsim.link import Link
from htpsim.memory import Buffer, Tensor, tensor_ref
from htpsim.qnn import Context
from htpsim.vtcm import Copy, CopyOptions, Reservation
from htpsim_device.control import calls as control
from htpsim_device.control.views.calls import GetTrace, SaveJournal
from htpsim_device.core.api.errors import InvalidRequest, NotFound
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.core.reporting.rules import Mode, Severity
from htpsim_device.fastrpc.calls import OpenSession
from htpsim_device.kernels.calls import OpenKernel
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.memory.calls import Alloc, BufferKind, GetBuffer
from htpsim_device.profiles.files import DEFAULT_PROFILE, read_profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.qnn.calls import OpenContext
from htpsim_device.vtcm.calls import NORMAL_PRIORITY, PoolName, Reserve, StartCopy

ProfileLike = str | os.PathLike[str]
HandleT = TypeVar("HandleT", bound=Handle[Any])


def device_spec(
    profile: ProfileLike,
    mode: Mode = "strict",
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
) -> DeviceSpec:
    """A profile file is read here, on the client's side."""
    is_name = isinstance(profile, str) and not profile.lower().endswith(".toml")
    try:
        return DeviceSpec(
            profile=str(profile) if is_name else read_profile(Path(profile)),
            mode=mode,
            seed=seed,
            overrides=_plain(overrides),
        )
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors()) from None


def _plain(values: Mapping[str, Any] | None) -> dict[str, Any]:
    """With NumPy's values and tuples as JSON has them."""
    numpy_like = (np.generic, np.ndarray, tuple)
    return {
        key: np.asarray(value).tolist() if isinstance(value, numpy_like) else value
        for key, value in (values or {}).items()
    }


class Fault(Handle[control.FaultInfo]):
    """A failure that waits for its call."""

    _get, _delete = control.GetFault, control.DeleteFault

    call: control.FaultableCall
    nth: int
    effect: control.Effect
    target: str | None

    @property
    def fired(self) -> bool:
        return self.info().fired


class Device:
    """A simulated SoC in this process. `htpsim.connect` gives the same behind a server."""

    def __init__(
        self,
        profile: ProfileLike = DEFAULT_PROFILE,
        *,
        mode: Mode = "strict",
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
        kernels: Iterable[KernelDefinition] = (),
    ) -> None:
        """`profile` is a chip's model or marketing name, or the path of a `.toml` file."""
        from htpsim.transports.local import LocalTransport

        self._link = Link(LocalTransport(device_spec(profile, mode, seed, overrides), kernels))
        self._owned = True

    @classmethod
    def _over(cls, link: Link, *, owned: bool) -> Self:
        device = cls.__new__(cls)
        device._link, device._owned = link, owned
        return device

    @property
    def id(self) -> str | None:
        """What `connect(device=...)` takes. A device in this process has none."""
        return self._link.transport.device_id

    @property
    def url(self) -> str | None:
        return self._link.transport.url

    def alloc(self, size: int, kind: BufferKind = "rpcmem", *, name: str | None = None) -> Buffer:
        """`rpcmem`: ION memory that FastRPC knows. `ion`: a camera's, say. `heap`: plain memory."""
        return Buffer(self._link, self._link.call(Alloc, size=size, kind=kind, name=name))

    def buffer(self, buffer_id: str) -> Buffer:
        """A buffer that another client of this device made."""
        return Buffer(self._link, self._link.call(GetBuffer, id=buffer_id))

    def session(self, *, name: str | None = None) -> Session:
        """Open a session that lives until it is closed."""
        return Session(self._link, self._link.call(OpenSession, name=name))

    def context(
        self,
        session: Session | str | None = None,
        *,
        spill_fill_bytes: int | None = None,
        spill_fill_group: Context | str | None = None,
        name: str | None = None,
    ) -> Context:
        """A QNN context: in `session`, in the default one, or with `"auto"` wherever it fits."""
        made = self._link.call(
            OpenContext,
            session=id_of(session),
            spill_fill_bytes=spill_fill_bytes,
            spill_fill_group=id_of(spill_fill_group),
            name=name,
        )
        return Context(self._link, made)

    def kernel(
        self,
        kernel: KernelDefinition | str,
        *,
        session: Session | str | None = None,
        reservation: Reservation | str | None = None,
        params: Mapping[str, Any] | None = None,
        constants: Mapping[str, Tensor | NDArray[Any]] | None = None,
        name: str | None = None,
    ) -> Kernel:
        """Open a kernel. With no `reservation`, each call borrows the VTCM that is free."""
        with contextlib.ExitStack() as temporaries:
            refs: Any = {
                key: tensor_ref(self._in_buffer(given, temporaries))
                for key, given in (constants or {}).items()
            }
            made = self._link.call(
                OpenKernel,
                kernel=kernel.name if isinstance(kernel, KernelDefinition) else kernel,
                session=id_of(session),
                reservation=id_of(reservation),
                params=_plain(params),
                constants=refs,
                name=name,
            )
        return Kernel(self._link, made)

    def _in_buffer(self, given: Tensor | NDArray[Any], temporaries: contextlib.ExitStack) -> Tensor:
        if not isinstance(given, np.ndarray):
            return given
        buffer = temporaries.enter_context(self.alloc(max(1, given.nbytes), "heap"))
        tensor = buffer.tensor(given.dtype, given.shape)
        tensor.write(given)
        return tensor

    def reserve_vtcm(
        self,
        size: int,
        min_size: int | None = None,
        *,
        session: Session | str | None = None,
        priority: int = NORMAL_PRIORITY,
        yieldable: bool = False,
        timeout_us: int = 0,
        pool: PoolName = "best-fit",
        name: str | None = None,
    ) -> Reservation:
        """Acquire `size` bytes of VTCM, or at least `min_size`. A smaller `priority` wins."""
        made = self._link.call(
            Reserve,
            size=size,
            min_size=min_size,
            session=id_of(session),
            priority=priority,
            yieldable=yieldable,
            timeout_us=timeout_us,
            pool=pool,
            name=name,
        )
        return Reservation(self._link, made)

    def copy(
        self,
        src: Buffer | str,
        dst: Buffer | str,
        size: int | None = None,
        **options: Unpack[CopyOptions],
    ) -> Copy:
        """DMA between any two buffers: `rows` rows of `size` bytes, by default all of `src`."""
        made = self._link.call(StartCopy, src=id_of(src), dst=id_of(dst), size=size, **options)
        return Copy(self._link, made)

    def inherit(self, handle: HandleT) -> HandleT:
        """The same handle in this process's hands, as a forked child has its parent's."""
        inherited = object.__new__(type(handle))
        vars(inherited).update(vars(handle), _link=self._link)
        return inherited

    def process(self, name: str) -> "Device":
        """The same device as another simulated process sees it. Closing that exits the process."""
        if not 0 < len(name) <= MAX_NAME_CHARACTERS:
            raise InvalidRequest(f"a process's name has 1 to {MAX_NAME_CHARACTERS} characters")
        return self._over(replace(self._link, process=name), owned=False)

    def inject(
        self,
        call: control.FaultableCall,
        nth: int = 1,
        *,
        effect: control.Effect = "fail",
        target: Handle[Any] | str | None = None,
        name: str | None = None,
    ) -> Fault:
        """Make the `nth` such call from now fail, restart the DSP, or kill its session."""
        made = self._link.call(
            control.Inject, call=call, nth=nth, effect=effect, target=id_of(target), name=name
        )
        return Fault(self._link, made)

    def restart(self) -> None:
        """Restart the DSP. Host buffers survive, and everything on the DSP goes stale."""
        self._link.call(control.Restart)

    def advance_clock(self, advance_us: float) -> float:
        """Let virtual time pass, and return the time now."""
        return self._link.call(control.AdvanceClock, advance_us=advance_us).now_us

    def findings(self, since: int = 0, severity: Severity | None = None) -> list[Finding]:
        return self._link.call(control.GetFindings, since=since, severity=severity)

    def journal(self, since: int = 0) -> list[JournalEntry]:
        return self._link.call(control.GetJournal, since=since)

    def save_journal(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `htpsim replay` and `htpsim report` read. It holds no data."""
        Path(path).write_bytes(self._link.call(SaveJournal).model_dump_json().encode() + b"\n")

    def trace(self) -> dict[str, Any]:
        """What `json.dump` makes a file of, for Perfetto to open."""
        return self._link.call(GetTrace).model_dump(mode="json")

    def stats(self) -> control.Stats:
        return self._link.call(control.GetStats)

    def capabilities(self) -> control.Capabilities:
        return self._link.call(control.GetCapabilities)

    def reset(self) -> list[Finding]:
        """Empty the device, and return the leaks."""
        return self._link.call(control.Reset).findings

    def close(self) -> list[Finding]:
        """End the device, or the process, and return the leaks. A joined device is only left."""
        link = self._link
        if link.closed.is_set():
            return []
        if link.process is not None:
            try:
                return link.call(control.ExitProcess, name=link.process).findings
            except NotFound:  # It never made anything.
                return []
        try:
            return link.call(control.Close).findings if self._owned else []
        finally:
            link.closed.set()
            link.transport.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
