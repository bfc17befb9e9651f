"""Laying a broken rule, or a crash, at the door of the kernel's own line."""

import re
import traceback
from pathlib import Path
from types import TracebackType

from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.call_sites import site_outside
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.kernels.definition import KernelDefinition

_OUR_FILES = (f"{Path(__file__).parent.parent}/",)
_MOST_TRACEBACK_CHARACTERS = 8000
_FOLDERS = re.compile(
    r"""
    (?<=File[ ]") [^"\n]* /                      # Of a frame, whose path may be relative.
    | (?<=['"]) / [^'"\n]* /                     # Of a path in quotes, which may have spaces.
    | (?<![\w.~)\]]) (?<!:/) / ([^\s'"/:]+ /)+   # Of a bare one, but of no fraction or URL.
    """,
    re.VERBOSE,
)


class Step:
    """One thing that a kernel does. A rule that it breaks is recorded even if it is caught."""

    def __init__(self, core: Core, definition: KernelDefinition, action: str | None) -> None:
        """With no `action`, the frame's step has been set already."""
        self._core = core
        self._definition = definition
        self._action = action

    def __enter__(self) -> None:
        # A built-in kernel's lines are not the user's.
        if self._action and self._definition.signature is None:
            call_context, site = self._core.call_context, site_outside(_OUR_FILES)
            if site and self._definition.hide_folders:
                site = Path(site).name
            call_context.step = Event(call=self._action, site=site, seq=call_context.seq)

    def __exit__(self, _: object, error: object, trace: TracebackType | None) -> None:
        try:
            if isinstance(error, Violation):
                raise self._core.to_error(error) from None
        finally:
            self._core.call_context.step = None


def crash(
    core: Core,
    definition: KernelDefinition,
    error: BaseException,
    handle: DeviceObject,
    session: DeviceObject,
) -> RuleBroken:
    """Record an exception of a user's kernel, with the frames that are the user's."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [each for each in report.stack if not each.filename.startswith(_OUR_FILES)]
    text = "".join(report.format(chain=False)).encode(errors="replace").decode()
    own_file = getattr(getattr(definition.function, "__code__", None), "co_filename", None)
    own = [each for each in report.stack if each.filename == own_file] or report.stack
    site = f"{own[-1].filename}:{own[-1].lineno}" if own else None
    if definition.hide_folders:
        text, site = _FOLDERS.sub("", text), site and Path(site).name
    text = text[-_MOST_TRACEBACK_CHARACTERS:].rstrip()
    core.call_context.step = Event(call="raise", site=site, seq=core.call_context.seq)
    refusal = core.to_error(
        Violation(
            catalogue.KERNEL_CRASHED,
            f"{handle} ({definition.name}) raised {type(error).__name__}, and {session} died "
            f"with it.\n{text}",
            handle,
            session,
            exception=type(error).__name__,
            traceback=text,
        )
    )
    core.call_context.step = None
    return refusal
