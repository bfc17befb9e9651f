"""Models `fastrpc_mmap`, which keeps a buffer mapped in a session between calls."""

from collections.abc import Callable

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.objects.violations import used_after_end
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import join_words
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.calls import Map, MapFlagName, MappingInfo
from htpsim_device.fastrpc.sessions import Mapping, Session, Sessions
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import Span

_FLAGS: dict[int, MapFlagName] = {0: "static", 2: "fd", 3: "fd_delayed", 16: "fd_nomap"}
_DELAYED = ("fd_delayed", "fd_nomap")
# The library passes these on to the DSP, and what that does with them is not known.
_UNDOCUMENTED_FLAGS = range(4, 16)


class Mappings:
    """Maps buffers into sessions, for the SDK's `Map` and for C's `fastrpc_mmap`."""

    def __init__(self, core: Core, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions

    def find(self, session: Session, fd: int | None) -> Mapping | None:
        """Return the mapping that is in force under an fd number, or None."""
        mapping = None if fd is None else session.mappings.get(fd)
        return mapping if mapping and not (mapping.freed or mapping.stale_cause) else None

    def require(self, session: Session, fd: int, kernel: DeviceObject) -> Mapping:
        """Return the mapping that a kernel asks for by its fd, or report what is wrong with it."""
        mapping = self.find(session, fd)
        if mapping is None:
            raise _not_mapped(kernel, session, fd, self.fds_in(session))
        if freed := mapping.buffer.freed:
            self._core.raise_or_record(used_after_end(freed, case="still-mapped"))
        return mapping

    def latest(self, session: Session, fd: int) -> Mapping | None:
        """Return the last mapping under an fd number, or None.

        Unlike `find`, this also returns a stale or freed one, if the client made it.
        """
        mapping = session.mappings.get(fd)
        return self.find(session, fd) if mapping and mapping.implicit else mapping

    def fds_in(self, session: Session) -> list[int]:
        return [fd for fd in session.mappings if self.find(session, fd)]

    @handles(Map)
    def handle_map(self, call: Map) -> MappingInfo:
        buffer = self._core.objects.use(Buffer, call.buffer)
        fd = buffer.require_fd("mapped")
        check_map_arguments(buffer, call.flag, call.offset)
        flag = flag_name(buffer, call.flag)
        session = self._sessions.named_or_default(call.session)
        self.require_unmapped(session, fd, buffer)
        return self.map(session, buffer, flag, call.name).info()

    def require_unmapped(self, session: Session, fd: int, buffer: Buffer | None) -> None:
        """Refuse an fd number that is mapped already, even if a restart made the mapping stale."""
        earlier = self.latest(session, fd)
        if earlier and not earlier.freed:
            raise _already_mapped(buffer or earlier.buffer, earlier)

    def map(
        self, session: Session, buffer: Buffer, flag: MapFlagName, name: str | None = None
    ) -> Mapping:
        """Map a buffer at a client's request, once `require_unmapped` has passed."""
        self._core.objects.require_not_stale(session)
        mapping = self.add(session, buffer, flag, name)
        mapping.pin(buffer)
        self._core.clock.advance(self._core.clock.map_us(buffer.size_bytes))
        return mapping

    def add(
        self,
        session: Session,
        buffer: Buffer,
        flag: MapFlagName,
        name: str | None = None,
        *,
        implicit: bool = False,
    ) -> Mapping:
        """Make a mapping, which takes its addresses now unless its flag delays that."""
        fd = buffer.require_fd("mapped")
        mapping = Mapping(
            name=name,
            owner=session,
            implicit=implicit,
            session=session,
            buffer=buffer,
            fd=fd,
            flag=flag,
            host_range=Span(buffer.address or 0, buffer.size_bytes),
        )
        if flag not in _DELAYED:
            give_back = self._sessions.charge(session, [Claim.for_buffer(buffer)])
            mapping.on_release(lambda: self._unmap_addresses(mapping, give_back))
            mapping.address = session.space.address_of(buffer.memory)
        mapping.on_release(buffer.memory.hold())
        mapping.on_release(buffer.memory.drop_dsp_cache)
        if not self._core.settings.io_coherent:
            mapping.on_release(buffer.memory.leave_caches_to_client(self._core.current_event))
        self._core.objects.add(mapping)
        session.mappings.pop(fd, None)  # So that the fds stay in the order of their mapping.
        session.mappings[fd] = mapping
        return mapping

    def _unmap_addresses(self, mapping: Mapping, give_back: Callable[[], None]) -> None:
        """Give back a mapping's addresses now, or with `delayed_unmap` when its buffer is freed."""
        buffer = mapping.buffer
        charge = mapping.session.space.charges.get(buffer.memory)
        if not self._core.settings.delayed_unmap or buffer.freed or not charge:
            give_back()
            return
        charge.lingering += 1
        buffer.on_release(give_back)


def check_map_arguments(what: Buffer | int, flag: MapFlagName | int, offset: int) -> None:
    """Refuse what the library itself rejects. `what` is the buffer, or else only its fd."""
    if isinstance(what, int) and what < 0:
        hint = "`rpcmem_to_fd` gives -1 for any pointer that `rpcmem_alloc` did not return."
        raise _bad_argument(what, "that number", flag, offset, hint=hint)
    if offset:
        hint = "Map the whole buffer, and give the DSP the offset."
        raise _bad_argument(what, f"offset {offset}", flag, offset, hint=hint)
    if flag not in (*_FLAGS, *_FLAGS.values(), *_UNDOCUMENTED_FLAGS):
        raise _bad_argument(what, f"flag {flag!r}", flag, offset)


def flag_name(buffer: Buffer, flag: MapFlagName | int) -> MapFlagName:
    """Return the name of a flag that `check_map_arguments` passed. Refuse an undocumented one."""
    if flag in _UNDOCUMENTED_FLAGS:
        raise _bad_argument(buffer, f"flag {flag!r}", flag, 0, case=None)
    return _FLAGS[flag] if isinstance(flag, int) else flag


def _bad_argument(
    what: Buffer | int,
    wrong: str,
    flag: MapFlagName | int,
    offset: int,
    *,
    hint: str | None = None,
    case: Case | None = "rejected",
) -> Violation:
    label, fd, subjects = (
        (f"fd {what}", what, []) if isinstance(what, int) else (what, what.fd, [what])
    )
    return Violation(
        catalogue.BAD_MAP_ARGUMENT,
        f"{label} cannot be mapped with {wrong}.",
        *subjects,
        hint=hint,
        case=case,
        fd=fd,
        flag=flag,
        offset=offset,
    )


def _not_mapped(
    kernel: DeviceObject, session: Session, fd: int, mapped_fds: list[int]
) -> Violation:
    return Violation(
        catalogue.NOT_MAPPED,
        f"{kernel} asks for fd {fd}, but the fds mapped in {session} are {join_words(mapped_fds)}.",
        kernel,
        session,
        fd=fd,
        mapped_fds=mapped_fds,
    )


def _already_mapped(buffer: Buffer, earlier: Mapping) -> Violation:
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
