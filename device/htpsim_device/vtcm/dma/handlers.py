"""The calls by which the host starts a DMA copy and waits for it."""

from collections import deque

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.region import Region
from htpsim_device.vtcm.calls import CopyInfo, StartCopy, WaitCopy
from htpsim_device.vtcm.dma.engine import Copy, DmaEngine


class CopyHandlers:
    """Answers the host's calls on copies. A kernel's own copies go straight to the engine."""

    def __init__(self, core: Core, engine: DmaEngine) -> None:
        self._core = core
        self._engine = engine
        self._recent: deque[Copy] = deque()

    @handles(StartCopy)
    def start(self, call: StartCopy) -> CopyInfo:
        objects = self._core.objects
        src, dst = (objects.use(Buffer, buffer_id) for buffer_id in (call.src, call.dst))
        copy = self._engine.prepare(
            Region(src, 0, src.size_bytes), Region(dst, 0, dst.size_bytes), call
        )
        copy.name = call.name
        self._engine.start(objects.add(copy), wait=call.wait)
        self._remember(copy)
        return copy.info()

    @handles(WaitCopy)
    def wait(self, call: WaitCopy) -> CopyInfo:
        copy = self._core.objects.use(Copy, call.id)
        copy.finish()
        return copy.info()

    def _remember(self, copy: Copy) -> None:
        """Note a new copy, and end the oldest if there are too many and it has finished.

        A client does not have to delete finished copies, so they would otherwise pile up.
        """
        kept = self._core.limits.freed_histories
        self._recent.append(copy)
        if len(self._recent) > kept and (oldest := self._recent.popleft()).finished:
            self._core.objects.end(oldest, freed_with=f"the {kept} copies after it")
