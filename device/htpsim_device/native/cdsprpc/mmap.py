"""Handles `fastrpc_mmap`, `fastrpc_munmap` and the cache maintenance of `DMA_BUF_IOCTL_SYNC`."""

import errno

from htpsim_device.core.api import codes
from htpsim_device.core.api.calls import handles
from htpsim_device.core.continuations import DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, join_words
from htpsim_device.fastrpc.mappings import Mappings, check_map_arguments, flag_name
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.host import AddressAndFd
from htpsim_device.memory.ranges import PAGE_BYTES, Span, round_up
from htpsim_device.native.calls import DmaBufSync, FastrpcMmap, FastrpcMunmap, Result
from htpsim_device.native.cdsprpc import domains, violations
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.state import DomainState, NativeProcess
from htpsim_device.native.process.table import ProcessTable

_SYNC_READ, _SYNC_WRITE, _SYNC_END = 1, 2, 4


class MmapHandlers:
    """Maps and unmaps fds. It checks in the real library's order, to give the same first error."""

    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        files: OpenFiles,
        domains: Domains,
        mappings: Mappings,
    ) -> None:
        self._core = core
        self._processes = processes
        self._files = files
        self._domains = domains
        self._mappings = mappings

    @handles(FastrpcMmap)
    def mmap(self, call: FastrpcMmap) -> DriverCall[Result]:
        process = self._processes.caller
        check_map_arguments(call.fd, call.flags, call.offset)
        state = process.domain_state(domains.current(call, call.domain))
        session = self._session(process, state)
        file = self._files.open(AddressAndFd(call.address, call.fd), call.descriptor)
        self._mappings.require_unmapped(session, call.fd, file.buffer if file else None)
        if file is None:
            raise _no_memory(call)
        buffer = file.buffer
        self._require_length(buffer, call.size)

        def map_buffer() -> Result:
            mapping = self._mappings.map(session, buffer, flag_name(buffer, call.flags))
            mapping.host_range = Span(call.address, call.size)
            mapping.on_release(self._files.use(file))
            return Result(domain=state.domain)

        return DriverCall(map_buffer, [session, buffer])

    @handles(FastrpcMunmap)
    def munmap(self, call: FastrpcMunmap) -> DriverCall[Result]:
        process = self._processes.caller
        if call.fd < 0:
            raise violations.rejected(f"fastrpc_munmap is given fd {call.fd}.")
        state = process.domain_state(domains.current(call, call.domain))
        session = self._session(process, state)
        mapping = self._mappings.latest(session, call.fd)
        if mapping is None:
            raise _never_mapped(call.fd, session, self._mappings.fds_in(session))
        if mapping.freed:
            raise lifetime_violations.deleted_after_end(mapping.freed)

        def unmap() -> Result:
            if mapping.stale_cause:  # It fails, but cleaning up after a restart is no mistake.
                return Result(status=codes.EFAILED.value)
            self._core.objects.require_unused(mapping)
            self._core.objects.end(mapping)
            return Result(domain=state.domain)

        return DriverCall(unmap, [mapping])

    @handles(DmaBufSync)
    def sync(self, call: DmaBufSync) -> Result:
        facts = self._files.facts(call.descriptor)
        if facts is None:
            return Result(value=errno.ENOTTY)
        direction = call.flags & ~_SYNC_END
        if direction not in (_SYNC_READ, _SYNC_WRITE, _SYNC_READ | _SYNC_WRITE):
            self._core.record(_bad_sync_flags(call.flags))
            return Result(value=errno.EINVAL)
        memory = self._files.memory_of(facts)
        if memory and memory.cpu_cache:
            whole = Span(0, memory.size_bytes)
            if call.flags & _SYNC_END:
                memory.cpu_cache.clean(whole)
            elif direction & _SYNC_READ:
                memory.cpu_cache.invalidate(whole)
            self._core.clock.advance(self._core.clock.cache_us(whole.size))
        return Result()

    def _require_length(self, buffer: Buffer, size_bytes: int) -> None:
        """Refuse a mapping that is longer than its buffer, on the drivers that check that."""
        settings = self._core.settings
        checked = settings.driver == "android" or not settings.old_mainline
        if checked and size_bytes > round_up(buffer.size_bytes, PAGE_BYTES):
            raise violations.rejected(
                f"{format_bytes(size_bytes)} are mapped of {buffer.with_origin}, which holds "
                f"{format_bytes(buffer.size_bytes)}.",
                buffer,
                code="AEE_EFAILED",
            )

    def _session(self, process: NativeProcess, state: DomainState) -> Session:
        """Return the domain's session, or report `no-session`."""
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


def _no_memory(call: FastrpcMmap) -> Violation:
    state = "not open" if call.descriptor is None else "neither a dma-buf nor a memfd"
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
