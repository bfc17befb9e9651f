"""Checking how deeply a JSON text is nested, before a parser builds anything from it."""

import numpy as np

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.limits import limit_option

_OTHER_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
BYTES_AT_ONCE = 2**18  # Keeps the temporary arrays small, and lets other threads run in between.


def require_shallow(text: bytes, most_levels: int) -> None:
    """Raise `LimitExceeded` if arrays and objects are nested deeper than `most_levels`."""
    if len(text) <= BYTES_AT_ONCE and text.count(b"[") + text.count(b"{") <= most_levels:
        return
    depth, in_string, open_escape = 0, False, b""
    for start in range(0, len(text), BYTES_AT_ONCE):
        part = open_escape + text[start : start + BYTES_AT_ONCE]
        part = part.replace(b"\\\\", b"").replace(b'\\"', b"")
        open_escape = b"\\" if part.endswith(b"\\") else b""
        marks = np.frombuffer(part.translate(None, _OTHER_BYTES), np.uint8)
        if len(marks) == 0:
            continue
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        depths = depth + np.cumsum(_STEPS[marks] * ~quoted)
        if depths.max() > most_levels:
            raise LimitExceeded(
                f"the JSON is nested past the limit of {most_levels} levels "
                f"({limit_option('nesting')})"
            )
        depth, in_string = depths[-1], quoted[-1]
