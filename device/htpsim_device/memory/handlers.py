"""What the CPU does with a buffer: read, write, view, sync and share."""

import numpy as np

from htpsim_device.core.api.calls import Reply, handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import (
    BufferInfo,
    Data,
    Read,
    Share,
    SharedPages,
    Sync,
    View,
    Write,
    Written,
)
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.region import Region


class BufferHandlers:
    """Answers the calls that read, write, view, sync and share a buffer."""

    def __init__(self, core: Core, host: HostMemory) -> None:
        self._core = core
        self._host = host

    @handles(Write)
    def write(self, call: Write) -> Written:
        buffer = self._core.objects.use(Buffer, call.id)
        region = Region(buffer, call.offset, call.payload.nbytes, "a write")
        region.write(self._core, Agent.CPU, np.frombuffer(call.payload, np.uint8))
        return Written(size=region.size_bytes)

    @handles(Read)
    def read(self, call: Read) -> Data:
        buffer = self._core.objects.use(Buffer, call.id)
        size_bytes = max(0, buffer.size_bytes - call.offset) if call.size is None else call.size
        region = Region(buffer, call.offset, size_bytes, "a read")
        return Data(payload=region.read(self._core, Agent.CPU).data)

    @handles(View)
    def view(self, call: View) -> SharedPages:
        buffer = self._core.objects.use(Buffer, call.id)
        region = Region(buffer, call.offset, call.size, "a view")
        span = region.contiguous_span()
        if span is None:
            raise InvalidRequest(
                f"{buffer} is discontiguous, so it cannot be one array. Use read() and write()."
            )
        region.check(self._core, Agent.CPU, Use.VIEW)
        memory, pages = buffer.memory, buffer.memory.pages
        region.note(Agent.CPU, Use.VIEW)
        return SharedPages(
            memory=memory.number, memory_size=memory.size_bytes, start=span.start, pages=pages
        )

    @handles(Sync)
    def sync(self, call: Sync) -> Reply:
        buffer = self._core.objects.use(Buffer, call.id)
        whole = Region(buffer, 0, buffer.size_bytes)
        if call.direction == "to_device":
            whole.clean_cache()
        else:
            whole.invalidate_cache()
        if not self._core.settings.io_coherent:
            self._core.clock.advance(self._core.clock.cache_us(buffer.size_bytes))
        return Reply()

    @handles(Share)
    def share(self, call: Share) -> BufferInfo:
        buffer = self._core.objects.use(Buffer, call.id)
        buffer.require_fd("shared")
        return self._host.open(buffer.memory, "ion", call.process, call.name or buffer.name).info()
