"""What a kernel can do during one call: take VTCM, start DMA, and work its cache."""

import contextlib
from typing import Any

from numpy.typing import DTypeLike
from pydantic import ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import FreedRecord
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import join_words
from htpsim_device.core.reporting.timeline import Unit
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.kernels.attribution import Step
from htpsim_device.kernels.kernel import DspServices, Kernel
from htpsim_device.kernels.tensor import DspTensor, ShapeLike, Tile, dtype_name, shape_of
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.region import Tensor, tensor_bytes
from htpsim_device.vtcm.calls import CopyShape
from htpsim_device.vtcm.dma.engine import Copy, dma_in_flight, unfinished_copies
from htpsim_device.vtcm.pools import AllocationRequest
from htpsim_device.vtcm.reservation import Reservation


class DspCopy:
    """A copy that a kernel has started."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy

    def wait(self) -> None:
        self._copy.finish()


class Dsp:
    """A kernel's first argument. It is good for that one call."""

    def __init__(
        self, services: DspServices, handle: Kernel, reservation: Reservation | None
    ) -> None:
        self.core = services.core
        self._services = services
        self._handle = handle
        self._reservation = reservation
        self._tiles: dict[Buffer, None] = {}
        self._copies: list[Copy] = []
        self._cleanup = contextlib.ExitStack()
        self._over = False
        self.constants = {
            name: DspTensor(self, tensor) for name, tensor in handle.constants.items()
        }

    def vtcm(
        self,
        dtype: DTypeLike,
        shape: ShapeLike,
        *,
        blocks: int | None = None,
        scattered: bool = False,
        align: int | None = None,
        name: str | None = None,
    ) -> Tile:
        """A tile, which holds junk. With `blocks`, its bytes lie in that many equal blocks."""
        element, sizes = dtype_name(dtype), shape_of(shape)
        size_bytes = tensor_bytes(element, sizes)
        if blocks is not None and (blocks < 1 or size_bytes % blocks):
            raise InvalidRequest(f"{size_bytes} bytes do not make {blocks} equal blocks")
        if align is not None and (align < 1 or align.bit_count() != 1):
            raise InvalidRequest(f"'align' must be a power of two (got {align})")
        request = AllocationRequest(max(1, size_bytes // (blocks or 1)), blocks, align, scattered)
        with self.step("alloc"):
            buffer = self._services.vtcm.allocate(self._pool(), request, name, listed=False)
            buffer.borrow_identity(self._handle, self.core.current_event())
        self._tiles[buffer] = None
        return Tile(self, Tensor(buffer, 0, element, sizes))

    @property
    def vtcm_free_bytes(self) -> int:
        """The largest gap that a tile could go into now."""
        with self.step("alloc"):
            return self._pool().pool.ranges.largest_gap

    def copy(
        self, src: DspTensor, dst: DspTensor, size: int | None = None, **options: Any
    ) -> DspCopy:
        """DMA, by default of all of `src`. The options are those of `Device.copy`."""
        try:
            shape = CopyShape(size=size, **options)
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        with self.step("copy"):
            copy = self._services.dma.prepare(src.alive(), dst.alive(), shape)
            copy.implicit = True
            copy.borrow_identity(self._handle, self.core.current_event())
            self._services.dma.start(copy, wait=shape.wait)
        if not shape.wait:
            self._copies.append(copy)
        return DspCopy(copy)

    def flush(self, tensor: DspTensor) -> None:
        """Write the kernel's stores back from the DSP's cache, where bypassing DMA sees them."""
        if cache := tensor.tensor.memory.dsp_cache:
            for _, span in tensor.tensor.pieces:
                cache.flush(span)

    def invalidate(self, tensor: DspTensor) -> None:
        """Drop a range from the DSP's cache, so that the kernel sees what bypassing DMA wrote."""
        if cache := tensor.tensor.memory.dsp_cache:
            for _, span in tensor.tensor.pieces:
                cache.invalidate(span)

    def mapped(self, fd: int) -> DspTensor:
        """The bytes of a buffer that is mapped in this session. Nobody does its cache work."""
        services, session = self._services, self._handle.session
        with self.step("mapped"):
            mapping = services.mappings.find(session, int(fd))
            if mapping is None:
                raise self._not_mapped(int(fd))
            buffer = mapping.buffer
            if buffer.freed:
                self.core.raise_or_record(
                    lifetime_violations.used_after_end(buffer.freed, case="still-mapped")
                )
            # A delayed mapping takes its addresses only now.
            self._cleanup.callback(services.sessions.charge(session, [Claim.for_buffer(buffer)]))
        return DspTensor(self, Tensor(buffer, 0, "uint8", (buffer.size_bytes,)))

    # The rest is for the device, and for the tensors that it hands to the kernel.

    def step(self, action: str) -> Step:
        if self._over:
            raise InvalidRequest("a kernel's `dsp` and tensors are good only during their call")
        return Step(self.core, self._handle.definition, action)

    def duplicate(self, original: DspTensor) -> DspTensor:
        buffer = original.tensor.buffer
        tensor = self._services.on_heap(original.peek(), buffer.name, buffer)
        self._cleanup.callback(tensor.buffer.release)
        return DspTensor(self, tensor)

    def work(self, unit: Unit, time_us: float) -> None:
        core, name = self.core, self._handle.definition.name
        core.journal.timeline.add_work(
            core.call_context.seq, unit, name, core.clock.now_us, time_us
        )
        core.clock.advance(time_us)

    def load_or_store(self, tensor: Tensor) -> None:
        core = self.core
        self.work("hvx", core.clock.hvx_us(tensor.size_bytes))
        if tensor.buffer.buffer_kind != "vtcm":
            tensor.memory.enter_dsp_cache(
                core.current_event, keep_old_bytes=core.mode == "faithful"
            )

    def free(self, tile: Buffer) -> None:
        if tile.freed:
            self.core.raise_or_record(lifetime_violations.deleted_after_end(tile.freed))
            return
        for copy in unfinished_copies(tile):
            self.core.raise_or_record(dma_in_flight(copy, f"{tile.with_origin} is freed", tile))
        now = self.core.current_event()
        tile.freed = FreedRecord(
            tile.id, str(tile), tile.process, tile.created, now, None, (), None
        )
        del self._tiles[tile]
        tile.release()

    def require_nothing_in_flight(self) -> None:
        for copy in self._copies:
            if not copy.finished:
                self.core.call_context.step = copy.created
                with Step(self.core, self._handle.definition, None):
                    self.core.raise_or_record(dma_in_flight(copy, f"{self._handle} returns"))

    def end(self) -> None:
        self._over = True
        with self._cleanup:
            for copy in self._copies:
                copy.finish()
            for tile in self._tiles:
                tile.release()

    def _pool(self) -> Reservation:
        if self._reservation is None:
            self._reservation = self._services.vtcm.lend(self._handle, self._handle.session)
        return self._reservation

    def _not_mapped(self, fd: int) -> Violation:
        session = self._handle.session
        fds = self._services.mappings.fds_in(session)
        return Violation(
            catalogue.NOT_MAPPED,
            f"{self._handle} asks for fd {fd}, but the fds mapped in {session} are "
            f"{join_words(fds)}.",
            self._handle,
            session,
            fd=fd,
            mapped_fds=fds,
        )
