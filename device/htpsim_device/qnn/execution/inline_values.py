"""Convert the elements in a request to an array, refusing any that would change on the way."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.reporting.format import format_bytes, plural, tensor_type
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.qnn.graphs.calls import Values

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no numbers for these.


def array_of(values: Values, dtype: str, subject: str) -> NDArray[Any]:
    """Return the values as an array, of `dtype` unless the request gives a type of its own."""
    dtype, shape = values.dtype or dtype, values.shape
    if values.base64 is not None and shape is not None:
        require_bytes(len(values.base64), dtype, shape, subject)
        return np.frombuffer(values.base64, dtype).reshape(shape)
    array = _from_lists(values.data, np.dtype(dtype), subject)
    if shape is None:
        return array
    require_elements(array.size, dtype, shape, subject)
    return array.reshape(shape)


def require_bytes(size_bytes: int, dtype: str, shape: tuple[int, ...], subject: str) -> None:
    """Refuse data of the wrong size, and name a type that it would fit."""
    if size_bytes == (needed_bytes := tensor_bytes(dtype, shape)):
        return
    # The usual cause is data of another width, so the types of the same kind are tried first.
    fitting = [other for other in ELEMENT_BYTES if tensor_bytes(other, shape) == size_bytes]
    fitting.sort(key=lambda other: np.dtype(other).kind != np.dtype(dtype).kind)
    raise InvalidRequest(
        f"{subject} holds {format_bytes(size_bytes)}, but {tensor_type(dtype, shape)} takes "
        f"{format_bytes(needed_bytes)}" + (f"; that size fits {fitting[0]}" if fitting else "")
    )


def require_elements(count: int, dtype: str, shape: tuple[int, ...], subject: str) -> None:
    if count != math.prod(shape):
        raise InvalidRequest(
            f"{subject} has {plural(count, 'element')}, "
            f"but {tensor_type(dtype, shape)} has {math.prod(shape)}"
        )


def _from_lists(data: object, dtype: np.dtype[Any], subject: str) -> NDArray[Any]:
    # As objects first: otherwise NumPy would silently round, wrap or parse them.
    elements = np.array(data, dtype=object)
    for element in elements.reshape(-1):
        if isinstance(element, list | tuple):
            raise InvalidRequest(f"{subject}: the lists in 'data' are of uneven length or depth")
        if not _is_valid(element, dtype):
            raise InvalidRequest(f"{subject}: {element!r:.40} in 'data' is not a valid {dtype}")
    try:
        with np.errstate(over="raise"):
            return elements.astype(dtype)
    except (OverflowError, FloatingPointError):
        raise InvalidRequest(f"{subject}: a number in 'data' is out of range for {dtype}") from None


def _is_valid(element: object, dtype: np.dtype[Any]) -> bool:
    if not isinstance(element, int | float):
        return dtype.kind == "f" and isinstance(element, str) and element in _NOT_FINITE
    if dtype.kind == "b":
        return element in (0, 1)
    return dtype.kind == "f" or isinstance(element, int) or element.is_integer()
