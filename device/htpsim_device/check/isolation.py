"""Run a check in a child process, so that a crash in ONNX's native code becomes a message."""

import contextlib
import multiprocessing
import resource
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection

from htpsim_device.check.report import Report
from htpsim_device.check.request import CheckRequest
from htpsim_device.core.api.errors import DeviceError, InvalidRequest

_EXIT_SECONDS = 2


class CheckProcess:
    """A check that is under way. Use it in a `with` block, before starting any thread.

    The child is forked, because a new interpreter would take as long again as most checks do.
    """

    def __init__(self, request: CheckRequest) -> None:
        context = multiprocessing.get_context("fork")
        self._messages, self._sender = context.Pipe(duplex=False)
        self._child = context.Process(target=_work, args=(request, self._messages, self._sender))

    def __enter__(self) -> "CheckProcess":
        with self._sender, warnings.catch_warnings():
            # Python warns of any native thread, such as NumPy's, which the child does not use.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._child.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._child.join(_EXIT_SECONDS)  # After Ctrl-C, it has temporary files to remove.
        self._child.kill()
        self._child.join()
        self._messages.close()

    def wait(self, on_step: Callable[[str], None]) -> Report:
        """Return the report, or raise the check's error. `on_step` is told of each step."""
        step = "starting"
        with contextlib.suppress(EOFError):
            while isinstance(message := self._messages.recv(), str):
                on_step(step := message)
            if isinstance(message, Report):
                return message
            raise message
        self._child.join()
        status = self._child.exitcode or 0
        if status >= 0:  # It has printed its traceback.
            raise DeviceError(f"htpsim itself failed while {step}")
        raise InvalidRequest(
            f"the check died of signal {-status} ({signal.strsignal(-status)}) while {step}. "
            "ONNX crashes on some invalid models, and a newer onnx package may name the fault."
        )


def _work(request: CheckRequest, parents_end: Connection, messages: Connection) -> None:
    """Run the check in the child, and send its steps and then its report or its error."""
    parents_end.close()  # Else, with the parent killed, a long message would block for ever.
    from htpsim_device.check.checker import check_models  # It imports onnx, which is slow.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):  # The parent is ending too.
        try:
            messages.send(check_models(request, messages.send))
        except DeviceError as error:
            messages.send(error)
