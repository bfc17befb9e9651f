"""The field types of requests, with their ranges."""

import base64
import math
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    WithJsonSchema,
)
from pydantic.json_schema import SkipJsonSchema

MAX_NUMBER = 2**48  # Far above any memory, and exact in every JSON parser.
MAX_RANK = 32
MAX_NAME_CHARACTERS = 256
_BASE64_AT_ONCE = 2**18


def _from_numpy_integer(value: object) -> object:
    return int(value) if isinstance(value, np.integer) else value


def _from_numpy_dtype(value: Any) -> object:
    return np.dtype(value).name if isinstance(value, np.dtype | type) else value


def _from_base64(value: object) -> object:
    if not isinstance(value, str):
        return value
    # In pieces, since one long call would keep every other thread of a server waiting.
    starts = range(0, len(value), _BASE64_AT_ONCE)
    return b"".join(base64.b64decode(value[i : i + _BASE64_AT_ONCE], validate=True) for i in starts)


def _require_countable(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Refuse a shape whose non-zero sizes multiply to more than `MAX_NUMBER`."""
    if math.prod(filter(None, shape)) > MAX_NUMBER:
        raise ValueError(f"the shape overflows: its sizes multiply to more than {MAX_NUMBER}")
    return shape


NumpyInteger = BeforeValidator(_from_numpy_integer)
Natural = Annotated[int, Field(strict=True, ge=0, le=MAX_NUMBER), NumpyInteger]
Positive = Annotated[int, Field(strict=True, ge=1, le=MAX_NUMBER), NumpyInteger]
Flag = Annotated[bool, Field(strict=True)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS)]
Id = Name

# A query string holds only text, so its numbers cannot be strict.
QueryNatural = Annotated[int, Field(ge=0, le=MAX_NUMBER)]

DTypeName = Literal[
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]
DType = Annotated[DTypeName, BeforeValidator(_from_numpy_dtype)]
ELEMENT_BYTES: dict[str, int] = {name: np.dtype(name).itemsize for name in get_args(DTypeName)}

Shape = Annotated[
    tuple[Natural, ...], Field(max_length=MAX_RANK), AfterValidator(_require_countable)
]

Base64 = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    PlainSerializer(lambda raw: base64.b64encode(raw).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]

# Bulk bytes, which a transport carries beside the JSON and the journal never keeps.
Payload = Annotated[SkipJsonSchema[InstanceOf[memoryview]], Field(exclude=True)]
