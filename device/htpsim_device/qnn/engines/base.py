"""The interface to whatever computes a graph's results. htpsim itself only accounts for memory."""

import operator
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, TypeVarTuple

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
ArgumentsT = TypeVarTuple("ArgumentsT")
ResultT = TypeVar("ResultT")


class BoundArrays:
    """Recognizes the very arrays of an earlier run, without keeping them alive."""

    def __init__(self, inputs: Arrays, outputs: Arrays) -> None:
        self._names = [*inputs, *outputs]
        self._arrays = list(map(weakref.ref, [*inputs.values(), *outputs.values()]))

    def are(self, inputs: Arrays, outputs: Arrays) -> bool:
        earlier, now = map(operator.call, self._arrays), [*inputs.values(), *outputs.values()]
        return self._names == [*inputs, *outputs] and all(map(operator.is_, earlier, now))


class EngineError(Exception):
    """The engine could not load or run a model. The message is fit to show to a user."""


class EngineOutOfMemory(EngineError):
    """The engine could not allocate the memory that a model needs."""


class Program(Protocol):
    """A model that an engine has loaded."""

    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Fill `outputs` in place, and return the other outputs in memory of their own.

        The arrays are views of the device's pages. Each of `outputs` has its exact shape.
        """


class Engine(Protocol):
    """Runs native code on a client's model: in this process, or in a server's worker."""

    def load(self, model: bytes) -> Program:
        """Prepare an ONNX model, which refers to no file, for running."""

    def apply(
        self, function: Callable[[bytes, *ArgumentsT], ResultT], model: bytes, *rest: *ArgumentsT
    ) -> ResultT:
        """Return `function(model, *rest)`. Everything involved must survive pickling."""

    def reserve(self, size_bytes: int) -> Callable[[], None]:
        """Count real memory that a model takes, until the returned function is called."""
