"""What a kernel can do during one call: take VTCM, start DMA, and manage its cache."""

from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import DTypeLike
from pydantic import ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.timeline import Unit
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.tensor import DspTensor, ShapeLike, Tile, dtype_name, shape_of
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.region import Tensor, tensor_bytes
from htpsim_device.vtcm.calls import CopyShape
from htpsim_device.vtcm.dma.engine import Copy
from htpsim_device.vtcm.pools import AllocationRequest


class DspCopy:
    """A copy that a kernel has started."""

    def __init__(self, invocation: Invocation, copy: Copy) -> None:
        self._invocation = invocation
        self._copy = copy

    def wait(self) -> None:
        """Wait until its bytes have arrived."""
        if not self._copy.finished:
            with self._invocation.step("wait"):
                self._copy.finish()


class Dsp:
    """A kernel's first argument, through which it uses the chip. It is valid for that one call."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self.core = invocation.core
        self.constants = {
            name: DspTensor(invocation, tensor)
            for name, tensor in invocation.kernel.constants.items()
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
        """Allocate a tile, uninitialized. With `blocks`, it lies in that many equal blocks."""
        element, sizes = dtype_name(dtype), shape_of(shape)
        size_bytes = tensor_bytes(element, sizes)
        if blocks is not None and (blocks < 1 or size_bytes % blocks):
            raise InvalidRequest(f"{size_bytes} bytes do not make {blocks} equal blocks")
        if align is not None and (align < 1 or align.bit_count() != 1):
            raise InvalidRequest(f"'align' must be a power of two (got {align})")
        request = AllocationRequest(max(1, size_bytes // (blocks or 1)), blocks, align, scattered)
        with self.step("alloc"):
            buffer = self._invocation.allocate_tile(request, name)
        return Tile(self._invocation, Tensor(buffer, 0, element, sizes))

    @property
    def vtcm_free_bytes(self) -> int:
        """The size of the largest gap that a tile could go into now."""
        with self.step("alloc"):
            return self._invocation.vtcm().pool.ranges.largest_gap

    def copy(
        self, src: DspTensor, dst: DspTensor, size: int | None = None, **options: Any
    ) -> DspCopy:
        """Copy by DMA, by default all of `src`. The options are those of `Device.copy`."""
        try:
            shape = CopyShape(size=size, **options)
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        with self.step("copy"):
            copy = self._invocation.services.dma.prepare(src.alive(), dst.alive(), shape)
            self._invocation.start_copy(copy, wait=shape.wait)
        return DspCopy(self._invocation, copy)

    def flush(self, tensor: DspTensor) -> None:
        """Write the kernel's stores out of the DSP's cache, so that DMA with `bypass` sees them."""
        with self.step("flush"):
            if cache := tensor.tensor.memory.dsp_cache:
                for _, span in tensor.tensor.pieces:
                    cache.flush(span)

    def invalidate(self, tensor: DspTensor) -> None:
        """Drop a range from the DSP's cache, so that the kernel sees what `bypass` DMA wrote."""
        with self.step("invalidate"):
            if cache := tensor.tensor.memory.dsp_cache:
                for _, span in tensor.tensor.pieces:
                    cache.invalidate(span)

    def mapped(self, fd: int) -> DspTensor:
        """Return the bytes of a buffer that is mapped in this session.

        Unlike an argument, it gets no cache maintenance from FastRPC.
        """
        with self.step("mapped"):
            buffer = self._invocation.use_mapping(int(fd))
        return DspTensor(self._invocation, Tensor(buffer, 0, "uint8", (buffer.size_bytes,)))

    # The rest is for htpsim's own kernels. These names have been released, so they stay; anything
    # new of this kind belongs on `Invocation`.

    def step(self, action: str) -> AbstractContextManager[None]:
        """Return the context for one action, whose violations point at the kernel's line."""
        return self._invocation.step(action)

    def duplicate(self, original: DspTensor) -> DspTensor:
        """Copy a tensor to the DSP's heap, for the rest of the call."""
        invocation, buffer, elements = self._invocation, original.tensor.buffer, original.peek()
        with self.step("duplicate"):
            tensor = invocation.services.on_heap(elements, buffer.name, buffer)
            invocation.on_release(tensor.buffer.release)
        return DspTensor(invocation, tensor)

    def work(self, unit: Unit, time_us: float) -> None:
        """Keep one of the chip's units busy for some virtual time."""
        with self.step("work"):
            self._invocation.spend_time(unit, time_us)

    def load_or_store(self, tensor: Tensor) -> None:
        """Count an access to a tensor, as `read` and `write` do."""
        with self.step("read"):
            self._invocation.load_or_store(tensor)

    def free(self, tile: Buffer) -> None:
        """Free a tile's buffer, as `Tile.close` does."""
        with self.step("free"):
            self._invocation.free_tile(tile)

    def require_nothing_in_flight(self) -> None:
        """Report each copy that has not been waited for, as the kernel's return does."""
        with self.step("wait"):
            self._invocation.require_nothing_in_flight()

    def end(self) -> None:
        """Finish every copy and free every tile. The kernel cannot use the chip afterwards."""
        if not self._invocation.over:
            with self.step("free"):
                self._invocation.leave_dsp()
