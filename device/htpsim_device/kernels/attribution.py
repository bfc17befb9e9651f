"""Attributes a violation, a crash or a timeout to the line of the user's kernel."""

import re
import traceback
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from types import TracebackType

from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.call_sites import site_outside
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.kernel import Kernel

_OUR_FILES = (f"{Path(__file__).parent.parent}/",)
_MOST_TRACEBACK_CHARACTERS = 8000
_FOLDERS = re.compile(
    r"""
    (?<=File[ ]") [^"\n]* /                      # In a frame, whose path may be relative.
    | (?<=['"]) / [^'"\n]* /                     # In a quoted path, which may have spaces.
    | (?<![\w.~)\]]) (?<!:/) / ([^\s'"/:]+ /)+   # In a bare path, but not a fraction or a URL.
    """,
    re.VERBOSE,
)


class Step:
    """The context of one action of a kernel, such as a read or a copy.

    A violation raised in it is recorded with the kernel's line, even if the kernel catches it.
    """

    def __init__(self, core: Core, definition: KernelDefinition, action: str | None) -> None:
        """Prepare a step named `action`. Pass None if `CallContext.step` is set already."""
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


def crash(core: Core, kernel: Kernel, error: BaseException) -> RuleBroken:
    """Record `kernel-crashed` for an exception of a user's kernel, and return the refusal."""
    report, name = traceback.TracebackException.from_exception(error), type(error).__name__
    report.stack[:] = [each for each in report.stack if not each.filename.startswith(_OUR_FILES)]
    text = _printable(kernel.definition, report.format(chain=False))
    violation = Violation(
        catalogue.KERNEL_CRASHED,
        f"{kernel} ({kernel.definition.name}) raised {name}, and {kernel.session} died "
        f"with it.\n{text}",
        kernel,
        kernel.session,
        exception=name,
        traceback=text,
    )
    return _refusal_at(core, kernel.definition, report.stack, "raise", violation)


def timeout(
    core: Core, kernel: Kernel, stack: traceback.StackSummary, limit_seconds: float
) -> RuleBroken:
    """Record `kernel-timeout` for a kernel that is stuck in `stack`, and return the refusal."""
    # The stack has Python's threading, our frames, the kernel's, and perhaps ours again in a step.
    runs = [list(run) for _, run in groupby(stack, lambda f: f.filename.startswith(_OUR_FILES))]
    frames = runs[2] if len(runs) > 2 else []
    text = _printable(kernel.definition, traceback.format_list(frames))
    violation = Violation(
        catalogue.KERNEL_TIMEOUT,
        f"{kernel} ({kernel.definition.name}) had not returned after {limit_seconds:g} s, so "
        f"{kernel.session} was ended. The kernel was at:\n{text}",
        kernel,
        kernel.session,
        limit_seconds=limit_seconds,
        traceback=text,
    )
    return _refusal_at(core, kernel.definition, frames, "running", violation)


def _printable(definition: KernelDefinition, lines: Iterable[str]) -> str:
    """Join a traceback's lines, without a server's folders, and keep only the end of a long one."""
    text = "".join(lines).encode(errors="replace").decode()
    text = _FOLDERS.sub("", text) if definition.hide_folders else text
    return text[-_MOST_TRACEBACK_CHARACTERS:].rstrip()


def _refusal_at(
    core: Core,
    definition: KernelDefinition,
    frames: list[traceback.FrameSummary],
    action: str,
    violation: Violation,
) -> RuleBroken:
    """Record `violation` at the innermost of `frames` that is in the kernel's own file."""
    own_file = getattr(getattr(definition.function, "__code__", None), "co_filename", None)
    own = [each for each in frames if each.filename == own_file] or frames
    site = f"{own[-1].filename}:{own[-1].lineno}" if own else None
    if site and definition.hide_folders:
        site = Path(site).name
    core.call_context.step = Event(call=action, site=site, seq=core.call_context.seq)
    refusal = core.to_error(violation)
    core.call_context.step = None
    return refusal
