"""Finds the line of the user's own code that made a call."""

import contextlib
import inspect

# An exit stack closes handles on behalf of the user's `with`.
_CONTEXTLIB = contextlib.__file__


def site_outside(folders: tuple[str, ...]) -> str | None:
    """Return `file:line` of the nearest caller whose code lies in none of `folders`."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        path = frame.f_code.co_filename
        if not path.startswith(folders) and path != _CONTEXTLIB:
            # A file name that is not UTF-8 holds surrogates, which JSON cannot.
            return f"{path}:{frame.f_lineno}".encode(errors="replace").decode()
    return None
