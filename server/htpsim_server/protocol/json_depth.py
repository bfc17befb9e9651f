"""How deep a JSON text is, found before a parser builds anything from it."""

import numpy as np

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.limits import limit_option

_OTHER_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_MARKS_AT_ONCE = 2**18  # Bounds the temporaries.


def require_shallow(text: bytes, most_levels: int) -> None:
    if text.count(b"[") + text.count(b"{") <= most_levels:
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    depth, in_string = 0, False
    for start in range(0, len(marks), _MARKS_AT_ONCE):
        part = marks[start : start + _MARKS_AT_ONCE]
        quoted = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        depths = depth + np.cumsum(_STEPS[part] * ~quoted)
        if depths.max() > most_levels:
            raise LimitExceeded(
                f"the JSON is nested past the limit of {most_levels} levels "
                f"({limit_option('nesting')})"
            )
        depth, in_string = depths[-1], quoted[-1]
