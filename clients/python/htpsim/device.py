"""`Device`, the SDK's entry point to a simulated chip in this process or on a server."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from htpsim.fastrpc import Session
from htpsim.handle import Handle, id_of
from htpsim.kernels import Kernel
from htpsim.link import Link
from htpsim.memory import Buffer, Tensor, tensor_ref
from htpsim.qnn import Context
from htpsim.specs import ProfileLike, device_spec, plain_values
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
from htpsim_device.profiles.files import DEFAULT_PROFILE
from htpsim_device.qnn.calls import OpenContext
from htpsim_device.vtcm.calls import NORMAL_PRIORITY, PoolName, Reserve, StartCopy

HandleT = TypeVar("HandleT", bound=Handle[Any])


class Fault(Handle[control.FaultInfo]):
    """A failure that `Device.inject` has arranged for a later call."""

    _get, _delete = control.GetFault, control.DeleteFault

    call: control.FaultableCall
    nth: int
    effect: control.Effect
    target: str | None

    @property
    def fired(self) -> bool:
        """Whether the call has come, and the fault has taken effect."""
        return self.info().fired


class Device:
    """A simulated SoC in this process. `htpsim.connect` returns one that is on a server."""

    def __init__(
        self,
        profile: ProfileLike = DEFAULT_PROFILE,
        *,
        mode: Mode = "strict",
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
        kernels: Iterable[KernelDefinition | str | os.PathLike[str]] = (),
        max_kernel_seconds: float | None = None,
    ) -> None:
        """Make a device. `profile` is a chip's model or marketing name, or a `.toml` file.

        Each of `kernels` is a Python kernel or a skel's path. A call of one that takes longer than
        `max_kernel_seconds` gets `kernel-timeout`. By default a skel has 600, and Python no limit.
        """
        from htpsim.transports.local import LocalTransport

        if max_kernel_seconds is not None and not max_kernel_seconds > 0:
            raise InvalidRequest(f"max_kernel_seconds must be above 0, not {max_kernel_seconds}")
        spec = device_spec(profile, mode, seed, overrides)
        self._link = Link(LocalTransport(spec, kernels, max_kernel_seconds))
        self._owner_pid: int | None = os.getpid()  # The only process that may delete the device.
        self._entered_pid = os.getpid()

    @classmethod
    def _over(cls, link: Link, *, owned: bool) -> Self:
        """Wrap an existing link. With `owned`, this process's `close()` deletes the device."""
        device = cls.__new__(cls)
        device._link = link
        device._owner_pid = os.getpid() if owned else None
        device._entered_pid = os.getpid()
        return device

    @property
    def id(self) -> str | None:
        """The id that `connect(device=...)` takes, or None for a device in this process."""
        return self._link.transport.device_id

    @property
    def url(self) -> str | None:
        """The device's address in the REST API, or None if it was not reached over HTTP."""
        return self._link.transport.url

    def alloc(self, size: int, kind: BufferKind = "rpcmem", *, name: str | None = None) -> Buffer:
        """Allocate a buffer of `size` bytes.

        `rpcmem` is ION memory that FastRPC knows of. `ion` is ION memory from elsewhere, such as a
        camera's frame. `heap` is ordinary memory, as from `malloc`.
        """
        return Buffer(self._link, self._link.call(Alloc, size=size, kind=kind, name=name))

    def buffer(self, buffer_id: str) -> Buffer:
        """Return a handle on an existing buffer, such as one that another client made."""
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
        reused_io_bytes: int | None = None,
    ) -> Context:
        """Open a QNN context.

        It lives in `session`, or by default in the process's default session. With
        `session="auto"`, it goes in whichever session has room for it. `reused_io_bytes` tells
        QNN how much input and output memory its graphs really use together.
        """
        made = self._link.call(
            OpenContext,
            session=id_of(session),
            spill_fill_bytes=spill_fill_bytes,
            spill_fill_group=id_of(spill_fill_group),
            reused_io_bytes=reused_io_bytes,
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
                params=plain_values(params),
                constants=refs,
                name=name,
            )
        return Kernel(self._link, made)

    def _in_buffer(self, given: Tensor | NDArray[Any], temporaries: contextlib.ExitStack) -> Tensor:
        """Return a tensor unchanged, or copy an array into a buffer that `temporaries` frees."""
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
        """Copy `rows` rows of `size` bytes between buffers by DMA; by default, all of `src`."""
        made = self._link.call(StartCopy, src=id_of(src), dst=id_of(dst), size=size, **options)
        return Copy(self._link, made)

    def inherit(self, handle: HandleT) -> HandleT:
        """Return a copy of `handle` that calls as this simulated process, as after a `fork`."""
        inherited = object.__new__(type(handle))
        vars(inherited).update(vars(handle), _link=self._link)
        return inherited

    def process(self, name: str) -> "Device":
        """Return a view of the device that calls as the simulated process `name`.

        Closing the view makes that process exit.
        """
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
        """Return the findings after call number `since`, optionally of one severity only."""
        return self._link.call(control.GetFindings, since=since, severity=severity)

    def journal(self, since: int = 0) -> list[JournalEntry]:
        """Return the journal's entries after call number `since`, oldest first."""
        return self._link.call(control.GetJournal, since=since)

    def save_journal(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `htpsim replay` and `htpsim report` read. It holds no user data."""
        Path(path).write_bytes(self._link.call(SaveJournal).model_dump_json().encode() + b"\n")

    def trace(self) -> dict[str, Any]:
        """Return the timeline as a trace. Save it with `json.dump`, and open it in Perfetto."""
        return self._link.call(GetTrace).model_dump(mode="json")

    def stats(self) -> control.Stats:
        """Return the device's counters, such as live objects, memory in use and bytes copied."""
        return self._link.call(control.GetStats)

    def capabilities(self) -> control.Capabilities:
        """Return the simulated chip's features and limits."""
        return self._link.call(control.GetCapabilities)

    def reset(self) -> list[Finding]:
        """Delete every object on the device, and return a `leak` finding for each that was live."""
        return self._link.call(control.Reset).findings

    def close(self) -> list[Finding]:
        """Delete the device, and return the leaks.

        Only the process that made a device deletes it. A client that joined it, or a forked child,
        only disconnects. On a view from `process()`, this makes that simulated process exit.
        """
        link = self._link
        if link.closed.is_set():
            return []
        if link.process is not None:
            try:
                return link.call(control.ExitProcess, name=link.process).findings
            except NotFound:  # It never made anything.
                return []
        try:
            return link.call(control.Close).findings if self._owner_pid == os.getpid() else []
        finally:
            link.closed.set()
            link.transport.disconnect()

    def __enter__(self) -> Self:
        self._entered_pid = os.getpid()
        return self

    def __exit__(self, *_: object) -> None:
        if self._entered_pid == os.getpid():  # A forked child leaves the closing to its parent.
            self.close()
