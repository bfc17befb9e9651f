"""The native processes that are running, from their first call to their exit."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.calls import (
    Exit,
    Join,
    Listen,
    NothingObserved,
    NotModelled,
    Result,
    Start,
)
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.process.state import NativeProcess


class ProcessTable:
    """Numbers and names each process, and finds the one that makes the present call."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._running: dict[int, NativeProcess] = {}
        self._numbers: dict[str, int] = {}
        self._started = 0

    @property
    def caller(self) -> NativeProcess:
        """The native process that is making the present call."""
        return self._process(self._numbers.get(self._core.call_context.process))

    @handles(Start)
    def start(self, call: Start) -> Result:
        number = self._started + 1
        name = f"{call.program}#{number}"  # A pid would differ from run to run.
        process = self._process(call.parent).forked(name) if call.parent else NativeProcess(name)
        self._started = self._numbers[name] = number
        self._running[number] = process
        self._core.call_context.known_process = name
        return Result(value=number, process=name)

    @handles(Join)
    def join(self, call: Join) -> Result:
        return Result(process=self._process(call.number).name)

    @handles(Listen)
    def listen(self, call: Listen) -> Result:
        process = self._process(call.number)
        process.deliver = call.deliver
        self._core.call_context.known_process = process.name
        return Result()

    @handles(Exit)
    def exit(self, call: Exit) -> Result:
        process = self.caller
        del self._running[self._numbers.pop(process.name)]
        process.deliver = lambda _: None
        for clear in process.on_exit.values():
            clear()
        self._core.objects.end_process(process.name, f"process {process.name!r}")
        return Result()

    @handles(NotModelled)
    def not_modelled(self, call: NotModelled) -> Result:
        raise violations.not_modelled(call.function)

    @handles(NothingObserved)
    def nothing_observed(self, call: NothingObserved) -> Result:
        detail = (
            f"{call.program!r} used neither libcdsprpc.so nor QNN, so htpsim has checked nothing."
        )
        self._core.record(Violation(catalogue.NOTHING_OBSERVED, detail, program=call.program))
        return Result()

    def _process(self, number: int | None) -> NativeProcess:
        if number not in self._running:
            raise InvalidRequest(f"no such process is running; each begins with {Start.call_name}")
        return self._running[number]
