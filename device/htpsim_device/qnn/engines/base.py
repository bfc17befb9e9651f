"""The seam behind which graphs are computed. htpsim itself only accounts."""

from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


class EngineError(Exception):
    """The engine could not load or run a model. The message is fit to show to a user."""


class EngineOutOfMemory(EngineError):
    """It asked for memory, and was not given it."""


class Program(Protocol):
    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Fill `outputs` in place, and return the other outputs in memory of their own.

        The arrays are views of the device's pages. Each of `outputs` has its exact shape.
        """


class Engine(Protocol):
    def load(self, model: bytes) -> Program:
        """`model` is ONNX, and refers to no file."""
