"""`fastrpc_mmap` and `fastrpc_munmap`, with the library's order of checks, and cache work."""

import errno

from htpsim_device.control.faults import Faults
from htpsim_device.core.api import codes
from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, join_words
from htpsim_device.fastrpc.calls import Map, Unmap
from htpsim_device.fastrpc.mappings import Mapping, Mappings, already_mapped
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.host import AddressAndFd
from htpsim_device.memory.ranges import PAGE_BYTES, Span, round_up
from htpsim_device.native.calls import DmaBufSync, FastrpcMmap, FastrpcMunmap, Result
from htpsim_device.native.cdsprpc import domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.process.open_files import OpenFiles, is_memory
from htpsim_device.native.process.state import DomainState, NativeProcess
from htpsim_device.native.process.table import ProcessTable

_LIBRARYS_FLAGS = {0, *range(2, 17)}
_SYNC_READ, _SYNC_WRITE, _SYNC_END = 1, 2, 4


class Maps:
    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        faults: Faults,
        files: OpenFiles,
        domains: Domains,
        mappings: Mappings,
    ) -> None:
        self._core = core
        self._processes = processes
        self._faults = faults
        self._files = files
        self._domains = domains
        self._mappings = mappings

    @handles(FastrpcMmap)
    def mmap(self, call: FastrpcMmap) -> Result:
        with self._processes.calling(Map.call_name) as process:
            _check_arguments(call)
            state = process.domain_state(domains.current(call, call.domain))
            session = self._session(process, state)
            file = self._files.open(AddressAndFd(call.address, call.fd), call.descriptor)
            earlier = self._latest_mapping(state, session, call.fd)
            if earlier and not earlier.freed:
                raise already_mapped(file.buffer if file else earlier.buffer, earlier)
            if file is None:
                raise _no_memory(call)
            buffer = file.buffer
            too_long = call.size > round_up(buffer.size_bytes, PAGE_BYTES)
            if too_long and self._core.settings.driver == "android":
                raise violations.rejected(
                    f"{format_bytes(call.size)} are mapped of {buffer.with_origin}, which holds "
                    f"{format_bytes(buffer.size_bytes)}.",
                    buffer,
                    code="AEE_EFAILED",
                )
            request = Map(session=session.id, buffer=buffer.id, flag=call.flags)
            self._faults.apply(request)
            mapping = self._core.objects.use(Mapping, self._mappings.map(request).id)
            mapping.on_release(self._files.use(file))
            state.maps[call.fd] = mapping
            return Result(domain=state.domain)

    @handles(FastrpcMunmap)
    def munmap(self, call: FastrpcMunmap) -> Result:
        with self._processes.calling(Unmap.call_name) as process:
            if call.fd < 0:
                raise violations.rejected(f"fastrpc_munmap is given fd {call.fd}.")
            state = process.domain_state(domains.current(call, call.domain))
            session = self._session(process, state)
            mapping = self._latest_mapping(state, session, call.fd)
            if mapping is None:
                raise _never_mapped(call.fd, session, self._mappings.fds_in(session))
            if mapping.freed:
                raise lifetime_violations.deleted_after_end(mapping.freed)
            self._faults.apply(Unmap(id=mapping.id))
            if mapping.stale_cause:  # It fails, but tidying up after a restart is no mistake.
                return Result(status=codes.EFAILED.value)
            self._core.objects.end(mapping)
            return Result(domain=state.domain)

    @handles(DmaBufSync)
    def sync(self, call: DmaBufSync) -> Result:
        with self._processes.calling("sync"):
            if call.descriptor is None or not is_memory(call.descriptor):
                return Result(value=errno.ENOTTY)
            direction = call.flags & ~_SYNC_END
            if direction not in (_SYNC_READ, _SYNC_WRITE, _SYNC_READ | _SYNC_WRITE):
                self._core.record(_bad_sync_flags(call.flags))
                return Result(value=errno.EINVAL)
            memory = self._files.memory_of(call.descriptor)
            if memory and memory.cpu_cache:
                whole = Span(0, memory.size_bytes)
                if call.flags & _SYNC_END:
                    memory.cpu_cache.clean(whole)
                elif direction & _SYNC_READ:
                    memory.cpu_cache.invalidate(whole)
                self._core.clock.advance(self._core.clock.cache_us(whole.size))
            return Result()

    def _session(self, process: NativeProcess, state: DomainState) -> Session:
        if session := self._domains.existing(process, state):
            return session
        gone = state.latest and state.latest.freed
        raise Violation(
            catalogue.NO_SESSION,
            f"domain {state.domain} has no open session: "
            + (
                f"{gone.label} ended, with all its mappings, at {gone.ended.place}."
                if gone
                else "no handle has been opened in it."
            ),
            *([gone] if gone else []),
            domain=state.domain,
        )

    def _latest_mapping(self, state: DomainState, session: Session, fd: int) -> Mapping | None:
        """The library's own list outlasts a restart, but lacks what `try_map_static` mapped."""
        return self._mappings.find(session, fd) or state.maps.get(fd)


def _check_arguments(call: FastrpcMmap) -> None:
    for wrong, what, hint in (
        (call.fd < 0, f"fd {call.fd}", "`rpcmem_to_fd` gives -1 for all but rpcmem's own pointer."),
        (call.offset, f"offset {call.offset}", "Map it whole, and give the DSP the offset."),
        (call.flags not in _LIBRARYS_FLAGS, f"flag {call.flags:#x}", None),
    ):
        if wrong:
            raise Violation(
                catalogue.BAD_MAP_ARGUMENT,
                f"fastrpc_mmap is given {what}.",
                hint=hint,
                case="rejected",
                fd=call.fd,
                flag=call.flags,
                offset=call.offset,
            )


def _no_memory(call: FastrpcMmap) -> Violation:
    state = "not open" if call.descriptor is None else "no dma-buf, nor a memfd in place of one"
    return violations.rejected(
        f"fastrpc_mmap is given fd {call.fd}, which is {state}.", code="AEE_EFAILED"
    )


def _never_mapped(fd: int, session: Session, mapped_fds: list[int]) -> Violation:
    return Violation(
        catalogue.BAD_FREE,
        f"fd {fd} is unmapped, but the fds mapped in {session} are {join_words(mapped_fds)}.",
        session,
        hint="Unmap with the fd number and the domain that you mapped with.",
        case="never-mapped",
        fd=fd,
        mapped_fds=mapped_fds,
    )


def _bad_sync_flags(flags: int) -> Violation:
    return Violation(
        catalogue.BAD_ARGUMENT,
        f"DMA_BUF_IOCTL_SYNC is given the flags {flags:#x}.",
        hint="Give DMA_BUF_SYNC_START or _END, with _READ, _WRITE or _RW.",
        case="sync",
        flags=flags,
    )
