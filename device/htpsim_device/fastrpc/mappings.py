"""`fastrpc_mmap`: buffers that stay mapped in a session between calls."""

from collections.abc import Callable
from dataclasses import dataclass

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.calls import Map, MapFlagName, MappingInfo
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.memory.buffer import Buffer

_FLAGS: dict[int, MapFlagName] = {0: "static", 2: "fd", 3: "fd_delayed", 16: "fd_nomap"}
_DELAYED = ("fd_delayed", "fd_nomap")
_UNDOCUMENTED_FLAGS = range(4, 16)  # The library lets them pass; what the DSP does is not known.


@dataclass(eq=False, repr=False, kw_only=True)
class Mapping(DeviceObject):
    kind = Kind.MAPPING
    on_dsp = True

    session: Session
    buffer: Buffer
    fd: int
    flag: MapFlagName
    address: int | None = None

    def info(self) -> MappingInfo:
        return MappingInfo(
            **self.identity(),
            session=self.session.id,
            buffer=self.buffer.id,
            fd=self.fd,
            flag=self.flag,
            size=self.buffer.size_bytes,
            address=self.address,
        )


class Mappings:
    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions
        # By fd number, as in the library: that is how a freed buffer's mapping catches the next.
        self._by_fd: dict[tuple[Session, int], Mapping] = {}

    def find(self, session: Session, fd: int | None) -> Mapping | None:
        return None if fd is None else self._by_fd.get((session, fd))

    def fds_in(self, session: Session) -> list[int]:
        return [fd for of, fd in self._by_fd if of is session]

    @handles(Map)
    def map(self, call: Map) -> MappingInfo:
        buffer = self._core.objects.use(Buffer, call.buffer)
        fd = buffer.require_fd("mapped")
        flag = _accepted_flag(call, buffer)
        session = self._sessions.named_or_default(call.session)
        if earlier := self.find(session, fd):
            raise already_mapped(buffer, earlier)
        mapping = self.add(session, buffer, flag, call.name)
        mapping.pin(buffer)
        self._core.clock.advance(self._core.clock.map_us(buffer.size_bytes))
        return mapping.info()

    def add(
        self,
        session: Session,
        buffer: Buffer,
        flag: MapFlagName,
        name: str | None = None,
        *,
        implicit: bool = False,
    ) -> Mapping:
        fd = buffer.require_fd("mapped")
        mapping = Mapping(
            name=name,
            owner=session,
            implicit=implicit,
            session=session,
            buffer=buffer,
            fd=fd,
            flag=flag,
        )
        if flag not in _DELAYED:
            give_back = self._sessions.charge(session, [Claim.for_buffer(buffer)])
            mapping.on_release(lambda: self._unmap_addresses(mapping, give_back))
            mapping.address = session.space.address_of(buffer.memory)
        mapping.on_release(buffer.memory.hold())
        mapping.on_release(buffer.memory.drop_dsp_cache)
        if not self._core.settings.io_coherent:
            mapping.on_release(buffer.memory.leave_caches_to_client(self._core.current_event))
        self._by_fd[session, fd] = self._core.objects.add(mapping)
        mapping.on_release(lambda: self._by_fd.pop((session, fd)))
        return mapping

    def _unmap_addresses(self, mapping: Mapping, give_back: Callable[[], None]) -> None:
        buffer = mapping.buffer
        charge = mapping.session.space.charges.get(buffer.memory)
        if not self._core.settings.delayed_unmap or buffer.freed or not charge:
            give_back()
            return
        charge.lingering += 1
        buffer.on_release(give_back)


def _accepted_flag(call: Map, buffer: Buffer) -> MapFlagName:
    flag = _FLAGS.get(call.flag) if isinstance(call.flag, int) else call.flag
    if call.offset == 0 and flag is not None and flag in _FLAGS.values():
        return flag
    wrong = f"offset {call.offset}" if call.offset else f"flag {call.flag!r}"
    raise Violation(
        catalogue.BAD_MAP_ARGUMENT,
        f"{buffer} cannot be mapped with {wrong}.",
        buffer,
        case="rejected" if call.offset or call.flag not in _UNDOCUMENTED_FLAGS else None,
        flag=call.flag,
        offset=call.offset,
    )


def already_mapped(buffer: Buffer, earlier: Mapping) -> Violation:
    detail = f"fd {earlier.fd} of {buffer} is already mapped in {earlier.session}, as "
    detail += f"{earlier.with_origin}."
    hint = f"Use {earlier.id}, or unmap it first: mappings are not counted."
    if freed := earlier.buffer.freed:
        detail += (
            f" That maps {freed.label}, which had the same fd and was freed at "
            f"{freed.ended.place} without being unmapped."
        )
        hint = f"Unmap {earlier.id}, and from now on unmap a buffer before you free it."
    elif earlier.implicit:
        hint = "FastRPC mapped it for you because of 'try_map_static'. Drop that, or this call."
    return Violation(
        catalogue.ALREADY_MAPPED,
        detail,
        buffer,
        earlier,
        earlier.buffer,
        hint=hint,
        fd=earlier.fd,
        mapping=earlier.id,
    )
