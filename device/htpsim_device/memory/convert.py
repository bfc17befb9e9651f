"""Converting a user's array to the type of the tensor that it will be written to."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import tensor_type


def fits_within(shape: tuple[int, ...], room: tuple[int, ...]) -> bool:
    """Tell whether `shape` has the rank of `room`, and is no larger on any axis."""
    return len(shape) == len(room) and all(map(int.__le__, shape, room))


def converted(given: ArrayLike, dtype: str, room: tuple[int, ...]) -> NDArray[Any]:
    """Return `given` as an array of `dtype` that fits a tensor of shape `room`.

    Converting to a float type may round. A value that an integer type cannot hold is refused.
    """
    array = np.asarray(given)
    if array.shape == room and array.dtype == dtype:
        return array
    target = tensor_type(dtype, room)
    whole_and_flat = array.ndim <= 1 and array.size == math.prod(room)
    if array.dtype.kind not in "biuf" or not (whole_and_flat or fits_within(array.shape, room)):
        raise InvalidRequest(f"{tensor_type(array.dtype.name, array.shape)} does not fit {target}")
    if array.dtype == dtype:
        return array
    with np.errstate(invalid="ignore", over="ignore"):
        cast = array.astype(dtype)
    if cast.dtype.kind != "f" and not np.array_equal(cast, array):
        raise InvalidRequest(f"some of these {array.dtype} values cannot be held by {target}")
    return cast
