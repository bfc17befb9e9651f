"""Elements that arrive in a request, as an array of exactly those values."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.wording import exact, plural, tensor_type
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.qnn.graph_calls import Values

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no numbers for these.


def array_of(values: Values, dtype: str, subject: str) -> NDArray[Any]:
    """`dtype` applies where the request gives none."""
    dtype, shape = values.dtype or dtype, values.shape
    if values.base64 is not None and shape is not None:
        if len(values.base64) != (needed := tensor_bytes(dtype, shape)):
            raise InvalidRequest(
                f"{subject}: 'base64' holds {exact(len(values.base64))}, "
                f"but {tensor_type(dtype, shape)} takes {exact(needed)}"
            )
        return np.frombuffer(values.base64, dtype).reshape(shape)
    array = _from_lists(values.data, np.dtype(dtype), subject)
    if shape is None:
        return array
    if array.size != math.prod(shape):
        raise InvalidRequest(
            f"{subject}: 'data' has {plural(array.size, 'element')}, "
            f"but {tensor_type(dtype, shape)} has {math.prod(shape)}"
        )
    return array.reshape(shape)


def _from_lists(data: object, dtype: np.dtype[Any], subject: str) -> NDArray[Any]:
    # As objects first: left to itself, NumPy would round, wrap or parse without a word.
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
