"""The native processes that are running, and the way into each of their calls."""

import contextlib
from collections.abc import Iterator

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.calls import Exit, Listen, NotModelled, Result, Start
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.open_files import OpenFiles
from htpsim_device.native.process.state import NativeProcess


@contextlib.contextmanager
def acting_as(core: Core, call_name: str) -> Iterator[None]:
    """Do the work of an ordinary call, under the name by which rules and histories know it."""
    call_context = core.call_context
    own_name, call_context.call = call_context.call, call_name
    try:
        yield
    except Violation as violation:
        raise core.to_error(violation) from None
    finally:
        call_context.call = own_name


class ProcessTable:
    def __init__(self, core: Core, files: OpenFiles) -> None:
        self._core = core
        self._files = files
        self._running: dict[int, NativeProcess] = {}
        self._numbers: dict[str, int] = {}
        self._started = 0

    @property
    def caller(self) -> NativeProcess:
        return self._process(self._numbers.get(self._core.call_context.process))

    @contextlib.contextmanager
    def calling(self, call_name: str) -> Iterator[NativeProcess]:
        try:
            with acting_as(self._core, call_name):
                yield self.caller
        finally:
            self._files.write_back()

    @handles(Start)
    def start(self, call: Start) -> Result:
        number = self._started + 1
        name = f"{call.program}#{number}"  # A pid would differ from run to run.
        process = self._process(call.parent).forked(name) if call.parent else NativeProcess(name)
        self._started = self._numbers[name] = number
        self._running[number] = process
        self._core.call_context.known_process = name
        return Result(value=number, process=name)

    @handles(Listen)
    def listen(self, call: Listen) -> Result:
        process = self._process(call.number)
        process.deliver = call.deliver
        self._core.call_context.known_process = process.name
        return Result()

    @handles(Exit)
    def exit(self, call: Exit) -> Result:
        with self.calling("exit") as process:
            del self._running[self._numbers.pop(process.name)]
            process.deliver = lambda _: None
            self._core.objects.end_process(process.name, f"process {process.name!r}")
        return Result()

    @handles(NotModelled)
    def not_modelled(self, call: NotModelled) -> Result:
        raise violations.not_modelled(call.function)

    def _process(self, number: int | None) -> NativeProcess:
        if number not in self._running:
            raise InvalidRequest(f"no such process is running; each begins with {Start.call_name}")
        return self._running[number]
