"""Remember a run's checked bindings, so that a loop which repeats the run skips the checks."""

from collections.abc import Sequence
from dataclasses import dataclass

from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.memory.region import Tensor
from htpsim_device.qnn.engines.base import Arrays
from htpsim_device.qnn.graphs.calls import Execute, OutputInfo, RegistrationRef

Key = list[object]


def key_of(call: Execute) -> Key | None:
    """Return a run's cache key, if it binds only registrations and asks for no data."""
    key: Key = [len(call.inputs)]
    for name, given in (*call.inputs.items(), *call.outputs.items()):
        if type(given) is not RegistrationRef:
            return None
        key.append((name, given.registration, given.shape))
    return None if call.return_data else key


@dataclass(slots=True)
class CachedRun:
    """A graph's last run, with its bindings resolved.

    Types, shapes, overlaps and output buffers depend on the registrations alone, and the context
    drops this when one of those ends or changes shape. Only the memory's state is checked again.
    """

    key: Key
    tensors: Sequence[Tensor]
    inputs: Arrays
    outputs: Arrays
    reply: dict[str, OutputInfo]
    transfers: list[ArgumentTransfer]

    def is_valid_for(self, key: Key | None) -> bool:
        """Tell whether a run with this key can skip its checks."""
        changed = [each for each in self.tensors if each.memory.hazards or each.buffer.freed]
        return key == self.key and not changed
