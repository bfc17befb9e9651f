"""A run whose bindings have been checked, for the loop that makes the same run again."""

from collections.abc import Sequence
from dataclasses import dataclass

from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.memory.region import Tensor
from htpsim_device.qnn.engines.base import Arrays
from htpsim_device.qnn.graphs.calls import Execute, OutputInfo, RegistrationRef

Key = list[object]


def key_of(call: Execute) -> Key | None:
    """All that a call says, if it binds only registrations and asks for no data."""
    key: Key = [len(call.inputs)]
    for name, given in (*call.inputs.items(), *call.outputs.items()):
        if type(given) is not RegistrationRef:
            return None
        key.append((name, given.registration, given.shape))
    return None if call.return_data else key


@dataclass(slots=True)
class CachedRun:
    """Types, shapes, overlaps and slots follow from the registrations alone.

    So its context forgets it when any registration ends or changes shape, and what is left to
    check is what can happen to the memory meanwhile.
    """

    key: Key
    tensors: Sequence[Tensor]
    inputs: Arrays
    outputs: Arrays
    reply: dict[str, OutputInfo]
    transfers: list[ArgumentTransfer]

    def is_valid_for(self, key: Key | None) -> bool:
        changed = [each for each in self.tensors if each.memory.hazards or each.buffer.freed]
        return key == self.key and not changed
