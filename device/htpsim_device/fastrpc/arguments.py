"""One argument of a call to the DSP, and whether FastRPC shares it or copies it."""

from dataclasses import dataclass

from htpsim_device.core.call_context import Role
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, plural
from htpsim_device.fastrpc.calls import ArgumentInfo
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.registered_ranges import RegisteredRange, RegisteredRanges
from htpsim_device.fastrpc.sessions import Mapping, Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.region import Region, Tensor


@dataclass(slots=True)
class Argument:
    """An input or an output of an invoke, and how FastRPC takes it to the DSP."""

    role: Role
    index: int
    given: Tensor  # As the caller named it.
    seen: Tensor  # As the DSP reaches it.
    reason: str
    copied: bool = False
    entry: RegisteredRange | None = None  # What lets FastRPC share it.
    mapping: Mapping | None = None  # What keeps its fd mapped between calls.
    staging_offset: int | None = None
    name: str | None = None  # That of its parameter, in a skel's IDL.

    def __str__(self) -> str:
        return f"{self.role} {self.name!r}" if self.name else f"{self.role} {self.index}"

    @property
    def copied_bytes(self) -> int:
        return self.given.size_bytes if self.copied else 0

    def info(self) -> ArgumentInfo:
        return ArgumentInfo(
            zero_copy=not self.copied,
            copied_bytes=self.copied_bytes,
            reason=self.reason,
            staging_offset=self.staging_offset,
        )

    def do_cache_work(self, driver: str, *, returned: bool) -> None:
        """Clean or invalidate the CPU's cache as the driver does, before or after the call."""
        if self.entry is None or self.seen.memory.cpu_cache is None:
            return
        if driver == "mainline":
            # Its cache work is a side effect of mapping, so a buffer that stays mapped gets none.
            if self.mapping is None:
                Region(self.seen.buffer, 0, self.seen.buffer.size_bytes).do_cache_work()
        elif self.role == "output":
            if "force_noinvalidate" not in self.entry.attributes:
                self.seen.do_cache_work()
        elif not returned and "force_noflush" not in self.entry.attributes:
            self.seen.clean_cache()


class Resolver:
    """Decides whether an argument is shared or copied.

    As in the real library, that depends on the oldest registered range that holds its first byte.
    """

    def __init__(self, core: Core, mappings: Mappings, registry: RegisteredRanges) -> None:
        self._core = core
        self._mappings = mappings
        self._registry = registry

    def tensor(self, ref: TensorRef) -> Tensor:
        """Return the tensor that a request names, after checking its bounds."""
        buffer = self._core.objects.use(Buffer, ref.buffer)
        case: Case | None = "argument" if self._registry.covering(buffer, ref.offset) else None
        return Tensor(buffer, ref.offset, ref.dtype, ref.shape, case)

    def resolve(self, session: Session, role: Role, index: int, tensor: Tensor) -> Argument:
        """Work out how one tensor reaches the DSP, and why."""
        buffer = tensor.buffer
        argument = Argument(role, index, tensor, tensor, "it is empty, so nothing is passed")
        if tensor.size_bytes == 0:
            return argument
        entry = argument.entry = self._registry.covering(buffer, tensor.offset)
        argument.mapping = self._mappings.find(session, buffer.fd)
        if buffer.buffer_kind == "vtcm":
            argument.reason = f"{buffer} is in VTCM, on the DSP already"
        elif entry is None:
            argument.copied, argument.reason = True, self._why_copied(argument)
        elif tensor.offset + tensor.size_bytes > entry.span.end:
            raise _past_registration(argument, entry)
        else:
            argument.reason = f"FastRPC has known {buffer} since {entry.made.place}"
            self._follow_stale_mapping(argument)
        return argument

    def _why_copied(self, argument: Argument) -> str:
        buffer = argument.given.buffer
        if buffer.fd is None:
            return f"{buffer} is heap memory"
        if self._registry.knows(buffer):
            return f"its first byte lies outside the ranges of {buffer} that FastRPC knows"
        if argument.mapping:
            return (
                f"{buffer} is mapped, but not registered with FastRPC, and only that avoids a copy"
            )
        return f"{buffer} is ION memory that is not registered with FastRPC"

    def _follow_stale_mapping(self, argument: Argument) -> None:
        """Give the DSP a freed buffer's pages, if the driver finds its mapping by fd alone."""
        mapping, tensor = argument.mapping, argument.given
        if mapping is None or mapping.buffer.memory is tensor.memory:
            return
        settings = self._core.settings
        if not (settings.driver == "mainline" and settings.old_mainline):
            argument.mapping = None
            return
        old = mapping.buffer
        self._core.raise_or_record(
            Violation(
                catalogue.STALE_MAPPING,
                f"{argument} is {tensor}, but its fd, {mapping.fd}, is still that of "
                f"{mapping.with_origin}. The DSP gets the pages of {old}, which was freed at "
                f"{old.history[-1].place} without being unmapped.",
                tensor.buffer,
                mapping,
                old,
                hint=f"Unmap {mapping.id}, and from now on unmap a buffer before you free it.",
                fd=mapping.fd,
            )
        )
        argument.seen = Tensor(old, tensor.offset, tensor.dtype, tensor.shape, "argument")
        argument.reason = f"fd {mapping.fd} still names the pages of {old}"


def _past_registration(argument: Argument, entry: RegisteredRange) -> Violation:
    """Build the violation for an argument that starts in a registered range but overruns it."""
    tensor = argument.given
    excess = tensor.offset + tensor.size_bytes - entry.span.end
    return Violation(
        catalogue.OUT_OF_BOUNDS,
        f"{argument}, {tensor}, ends {plural(excess, 'byte')} past the "
        f"{format_bytes(entry.span.size)} "
        f"that were registered with FastRPC at {entry.made.place}. Nothing is copied instead.",
        tensor.buffer,
        hint="Register a range that holds the whole argument, and deregister the shorter one.",
        events=[entry.made],
        case="argument",
        offset=tensor.offset,
        size=tensor.size_bytes,
        registered_offset=entry.span.start,
        registered_size=entry.span.size,
        excess_bytes=excess,
    )
