"""Turns a journal's entry into a call again, with made-up bytes for those that it carried."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from htpsim_device.control import calls as control
from htpsim_device.core.api.calls import Call, ContinueCall, EndCall
from htpsim_device.core.reporting.journal import WHOLLY_DIGESTED_BYTES, JournalEntry, digest
from htpsim_device.fastrpc import calls as fastrpc
from htpsim_device.kernels import calls as kernels
from htpsim_device.memory import calls as memory
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.native import calls as native
from htpsim_device.native.cdsprpc import control_structs
from htpsim_device.native.dsp import assembly  # noqa: F401 (it imports every call of DSP code)
from htpsim_device.native.dsp import calls as dsp
from htpsim_device.native.dsp.queues import calls as queues
from htpsim_device.native.ort import calls as ort
from htpsim_device.qnn import calls as qnn
from htpsim_device.qnn.graphs import calls as graphs
from htpsim_device.vtcm import calls as vtcm


def _calls_in(*modules: object) -> Iterator[type[Call[Any]]]:
    for module in modules:
        for each in vars(module).values():
            if isinstance(each, type) and issubclass(each, Call) and "call_name" in vars(each):
                yield each


REPEATABLE = {
    each.call_name: each
    for each in _calls_in(control, fastrpc, kernels, memory, native, queues, ort, qnn, graphs, vtcm)
    if each is not control.Close
} | {each.call_name: each for each in (ContinueCall, EndCall)}
REPEATABLE |= dsp.DSP_CALLS
_WITH_PAYLOAD = (memory.Write, native.HandleInvoke, native.Control, queues.HostWrite)


def call_of(entry: JournalEntry) -> Call[Any]:
    """Rebuild the call that an entry records."""
    call_type, fields = REPEATABLE[entry.call], dict(entry.request)
    if "struct" in entry.learned:
        fields["payload"] = _packed(call_type, fields["request"], entry.learned["struct"])
    elif issubclass(call_type, _WITH_PAYLOAD) or (
        issubclass(call_type, dsp.DspCall) and "payload" in entry.learned
    ):
        payload = entry.learned["payload"]
        fields["payload"] = _bytes_like(payload["size"], payload["digest"])
    elif call_type is native.Listen:
        fields["deliver"] = lambda _: None
    elif call_type in (graphs.UploadModel, ort.OrtPartition, ort.OrtLoad, ort.OrtCheckPeaks):
        fields["payload"] = memoryview(b"")
    elif call_type is graphs.Load and not fields.keys() & {"model", "weights_bytes"}:
        fields["nodes"] = ()
    elif call_type is graphs.Execute:
        given, inline = fields["inputs"], entry.learned.get("inline", {})
        fields["inputs"] = given | {name: _zeros(given[name], inline[name]) for name in inline}
    return call_type.model_validate(fields)


def _packed(call_type: type[Call[Any]], request: int, values: list[int]) -> memoryview:
    """Rebuild the struct of a control request from its recorded fields."""
    is_session = call_type is native.SessionControl
    requests = control_structs.SESSION_REQUESTS if is_session else control_structs.HANDLE_REQUESTS
    return requests[request].answer(*values).payload


def _bytes_like(size: int, recorded_digest: str) -> memoryview:
    """Make up a payload. Equal digests give equal bytes, and zeros stay zeros.

    That is enough for a stale cache to show where it did in the recorded run.
    """
    zeros = np.zeros(size, np.uint8).data
    if digest(zeros) == recorded_digest:
        return zeros
    chance = np.random.default_rng(int(recorded_digest, 16))
    # Whichever floating-point type they are read as, these make small positive numbers.
    pattern = chance.integers(0x20, 0x40, min(size, WHOLLY_DIGESTED_BYTES), np.uint8)
    return np.resize(pattern, size).data


def _zeros(given: Mapping[str, Any], shape: list[int]) -> dict[str, Any]:
    """Make up a run's inline input, in the form in which it was given."""
    if "dtype" not in given:
        return {"data": np.zeros(shape, int).tolist(), "shape": shape}
    return {**given, "base64": bytes(tensor_bytes(given["dtype"], tuple(shape))), "shape": shape}
