"""Takes a call's arguments to the DSP, and brings its results back."""

from collections.abc import Sequence
from dataclasses import dataclass

from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.arguments import Argument, Resolver
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.packet import Packet, lay_out
from htpsim_device.fastrpc.registered_ranges import RegisteredRanges
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.memory import usage_table
from htpsim_device.memory.buffer import Buffer, Layout
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.ranges import Span
from htpsim_device.memory.region import Tensor

QUIET_BYTES = 256  # Assumed: generated stubs pass their scalars in a small copied argument.


@dataclass(slots=True)
class Marshalled:
    """A call's arguments, from when they are sent to the DSP until the results are back."""

    callee: DeviceObject
    session: Session
    arguments: list[Argument]  # The inputs, and then the outputs.
    packet_bytes: int

    @property
    def copied(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.copied]

    @property
    def copied_bytes(self) -> int:
        return sum(argument.copied_bytes for argument in self.arguments)


class Marshaller:
    """Does what the FastRPC library and driver do with the arguments of an invoke."""

    def __init__(
        self,
        core: Core,
        host: HostMemory,
        sessions: Sessions,
        mappings: Mappings,
        registry: RegisteredRanges,
    ) -> None:
        self._core = core
        self._host = host
        self._sessions = sessions
        self._registry = registry
        self.resolver = Resolver(core, mappings, registry)

    def send(
        self,
        invocation: DeviceObject,
        callee: DeviceObject,
        session: Session,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
    ) -> Marshalled:
        """Map or copy each argument for the DSP. Releasing `invocation` frees what that took."""
        resolve, driver = self.resolver.resolve, self._core.settings.driver
        arguments = [resolve(session, "input", *each) for each in enumerate(inputs)]
        arguments += [resolve(session, "output", *each) for each in enumerate(outputs)]
        copied = {position: each for position, each in enumerate(arguments) if each.copied}
        spans = {position: _host_span(each.given) for position, each in copied.items()}
        packet = lay_out(spans, len(arguments), driver)
        claims = [Claim.for_buffer(each.seen.buffer) for each in arguments if each.entry]
        if copied:
            claims.append(Claim((invocation, "packet"), packet.size_bytes, "staging", callee))
        invocation.on_release(self._sessions.charge(session, claims, case="argument"))
        if copied:
            self._copy_in(copied, packet, invocation)
        for argument in arguments:
            argument.do_cache_work(driver, returned=False)
        invocation.on_release(lambda: _sync_dsp_cache(arguments))
        _sync_dsp_cache(arguments)
        return Marshalled(callee, session, arguments, packet.size_bytes)

    def bring_back(self, marshalled: Marshalled, quiet_bytes: int) -> None:
        """Return the results to the caller, and count the call's bytes and time.

        A copied argument of up to `quiet_bytes` is counted, but gets no `hidden-copy` warning.
        """
        core = self._core
        for argument in marshalled.arguments:
            argument.do_cache_work(core.settings.driver, returned=True)
            entry = argument.entry
            if argument.copied and argument.role == "output":
                argument.given.write(core, Agent.CPU, argument.seen.read(core, Agent.CPU))
            elif entry and "keep_map" in entry.attributes and core.settings.driver == "android":
                self._registry.keep_mapped(entry, marshalled.session)
        self._account(marshalled, quiet_bytes)

    def _copy_in(
        self, copied: dict[int, Argument], packet: Packet, invocation: DeviceObject
    ) -> None:
        """Make the call's packet, and copy the inputs into it. Outputs start as zeros."""
        memory = self._host.new_memory(packet.size_bytes)
        for position, argument in copied.items():
            given, offset = argument.given, packet.offsets[position]
            # Shifted, so that messages give the offsets that the caller knows.
            layout = Layout((offset - given.offset,), given.offset + given.size_bytes)
            staged = Buffer(
                name=given.buffer.name, buffer_kind="heap", memory=memory, layout=layout
            )
            staged.borrow_identity(given.buffer, given.buffer.created)
            invocation.on_release(staged.release)
            argument.seen = Tensor(staged, given.offset, given.dtype, given.shape)
            argument.staging_offset = offset
            if argument.role == "input":
                argument.seen.write(self._core, Agent.CPU, given.read(self._core, Agent.CPU))
            else:
                given.check(self._core, Agent.CPU, Use.WRITE)

    def _account(self, marshalled: Marshalled, quiet_bytes: int) -> None:
        """Count the call's bytes and time, and warn of copies larger than `quiet_bytes`."""
        core, copied_bytes = self._core, marshalled.copied_bytes
        core.traffic.copied_bytes += copied_bytes
        shared_bytes = sum(each.given.size_bytes for each in marshalled.arguments if each.entry)
        core.traffic.zero_copy_bytes += shared_bytes
        core.clock.advance(core.clock.round_trip_us(copied_bytes))
        if not core.settings.io_coherent:
            core.clock.advance(core.clock.cache_us(shared_bytes))
        core.note_stages(
            ("fastrpc", "round trip", core.clock.round_trip_us()),
            ("fastrpc", "hidden copy", core.clock.copy_us(copied_bytes)),
        )
        if large := [each for each in marshalled.copied if each.copied_bytes > quiet_bytes]:
            core.raise_or_record(_hidden_copy(marshalled.callee, large))


def _host_span(tensor: Tensor) -> Span:
    assert tensor.buffer.address is not None
    return Span(tensor.buffer.address + tensor.offset, tensor.size_bytes)


def _sync_dsp_cache(arguments: Sequence[Argument]) -> None:
    """Drop the arguments from the DSP's cache, as FastRPC does before and after a call."""
    for argument in arguments:
        memory = argument.seen.memory
        if memory.dsp_cache:
            for _, span in argument.seen.pieces:
                memory.dsp_cache.invalidate(span)
            if memory.dsp_cache.is_empty:
                memory.drop_dsp_cache()


def _hidden_copy(callee: DeviceObject, copied: Sequence[Argument]) -> Violation:
    copied_bytes = sum(each.copied_bytes for each in copied)
    buffers = [each.given.buffer for each in copied]
    ways = []
    if any(buffer.fd is None for buffer in buffers):
        ways.append("Allocate the buffer as 'rpcmem' in place of heap memory.")
    if any(buffer.fd is not None for buffer in buffers):
        ways.append("Register the ION buffer with FastRPC once (`remote_register_buf`).")
    return Violation(
        catalogue.HIDDEN_COPY,
        f"a call to {callee} copies {format_bytes(copied_bytes)}:"
        + usage_table.table((each.copied_bytes, f"{each}: {each.reason}") for each in copied),
        callee,
        *buffers,
        hint=" ".join(ways),
        copied_bytes=copied_bytes,
        tensors=[
            {"name": str(a), "role": a.role, "copied_bytes": a.copied_bytes, "reason": a.reason}
            for a in copied
        ],
    )
