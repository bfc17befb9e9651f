"""Keeps Python's garbage collector out of the start-up of `run` and `serve`.

Imports leave almost no garbage, and searching them for it would take a fifth of a short run.
"""

import gc


def pause_collector() -> None:
    gc.disable()


def resume_collector() -> None:
    """End any pause. No later collection, not even the one at exit, visits what was imported."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
