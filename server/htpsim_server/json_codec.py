"""Parsing, validating and encoding JSON of any size, without holding up other threads.

`json` and pydantic keep the GIL until they return, which for a large value takes seconds. A thread
of its own would not spare other clients that wait, so large values are worked on in pieces.
"""

import json
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import KIB
from htpsim_server.protocol.json_depth import require_shallow

# Each of these is a few milliseconds of work.
BYTES_AT_ONCE = 256 * KIB
MEMBERS_AT_ONCE = 512  # Of one list or dict.
VALUES_AT_ONCE = 20_000  # At all depths.

_ModelT = TypeVar("_ModelT", bound=BaseModel)
_Container = list[Any] | tuple[Any, ...] | dict[Any, Any]
_SCALARS = frozenset({str, int, float, bool, type(None)})
_ANY: TypeAdapter[Any] = TypeAdapter(
    Any, config=ConfigDict(defer_build=True, ser_json_inf_nan="strings")
)
# Python can switch threads whenever the parser calls a Python function, even one that adds nothing.
_INTERRUPTIBLE: dict[str, Any] = {
    "parse_int": lambda text: int(text),
    "parse_float": lambda text: float(text),
    "object_hook": lambda members: members,
}


def parse_object(text: bytes, most_levels: int, subject: str) -> dict[str, Any]:
    """Parse a JSON object. `subject` is what errors call the text, such as "the body"."""
    require_shallow(text, most_levels)
    try:
        value = parse_trusted(text)
    except UnicodeDecodeError:
        raise InvalidRequest(f"{subject} is not JSON in UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.pos}"
        raise InvalidRequest(f"{subject} is not valid JSON: {cause}") from None
    except ValueError:
        raise InvalidRequest(f"a number in {subject} has too many digits") from None
    if not isinstance(value, dict):
        raise InvalidRequest(f"{subject} must be a JSON object")
    return value


def parse_trusted(text: bytes) -> Any:
    """Parse JSON whose depth is known to be safe, such as the server's own."""
    hooks = _INTERRUPTIBLE if len(text) > BYTES_AT_ONCE else {}
    return json.loads(text.decode("utf-8-sig"), **hooks)


def validate(model: type[_ModelT], fields: dict[str, Any]) -> _ModelT:
    """Make a model from parsed JSON, or raise `InvalidRequest`.

    Describing a million mistakes would take gigabytes, so the search stops after some hundreds.
    """
    if len(fields) > MEMBERS_AT_ONCE:
        unknown = islice(
            (name for name in fields if name not in model.model_fields), MEMBERS_AT_ONCE
        )
        fields = {name: fields[name] for name in (*model.model_fields, *unknown) if name in fields}
    for name, value in fields.items():
        if type(value) in (list, dict) and len(value) > MEMBERS_AT_ONCE:
            fields = fields | {name: _validate_members(_field_adapter(model, name), value)}
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors()) from None


def encode(value: object, adapter: TypeAdapter[Any] = _ANY) -> bytes:
    """Return the same bytes as `adapter.dump_json(value)`, but encode a large value in pieces."""
    return b"".join(_encode_large(value)) if _is_large(value) else adapter.dump_json(value)


def _field_adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return _known_field_adapter(model, name) if name in model.model_fields else _ANY


@cache
def _known_field_adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    annotation: Any = model.model_fields[name].annotation
    return TypeAdapter(annotation)


def _validate_members(adapter: TypeAdapter[Any], given: Any) -> Any:
    """Validate a long list or dict ahead of its model, which then has little left to do.

    The result ends with the first slice that has a bad member, left as it was given, so that the
    model reports that member at its true index.
    """
    done = type(given)()
    add = done.update if isinstance(done, dict) else done.extend
    for members in _slices(given):
        try:
            add(adapter.validate_python(members))
        except ValidationError as error:
            if not error.errors()[0][
                "loc"
            ]:  # The container itself is wrong, which is quick to see.
                return given
            add(members)
            break
    return done


def _slices(container: _Container) -> Iterator[Any]:
    is_dict = isinstance(container, dict)
    members = iter(container.items() if isinstance(container, dict) else container)
    while some := list(islice(members, MEMBERS_AT_ONCE)):
        yield dict(some) if is_dict else some


def _is_large(value: object) -> bool:
    """Tell whether a value holds more than `VALUES_AT_ONCE` members, at all depths."""
    count, unvisited = 0, [value]
    while unvisited:
        members = _members(unvisited.pop())
        count += len(members)
        if count > VALUES_AT_ONCE:
            return True
        unvisited += [member for member in members if type(member) not in _SCALARS]
    return False


def _members(value: object) -> Collection[object]:
    if isinstance(value, (list, tuple)):
        return value
    if isinstance(value, dict):
        return value.values()
    return vars(value).values() if isinstance(value, BaseModel) else ()


def _encode_large(value: Any) -> Iterator[bytes]:
    """Yield the JSON of a large list, dict or model, piece by piece."""
    opening, closing = (b"[", b"]") if isinstance(value, list | tuple) else (b"{", b"}")
    yield opening
    runs = _field_runs(value) if isinstance(value, BaseModel) else _member_runs(value)
    for index, run in enumerate(runs):
        yield from [b",", *run] if index else run
    yield closing


def _field_runs(model: BaseModel) -> Iterator[list[bytes]]:
    """Yield the text of each field, with its name."""
    for name, field in type(model).model_fields.items():
        if field.exclude:
            continue
        if _is_large(value := getattr(model, name)):
            yield [b'"%b":' % name.encode(), *_encode_large(value)]
        else:
            yield [model.model_dump_json(include={name})[1:-1].encode()]


def _member_runs(container: _Container) -> Iterator[list[bytes]]:
    """Yield the text of each slice without its brackets, or of each member of a large slice."""
    for some in _slices(container):
        if not _is_large(some):
            yield [_ANY.dump_json(some)[1:-1]]
        elif isinstance(some, dict):
            for key, member in some.items():
                yield [_ANY.dump_json(str(key)), b":", encode(member)]
        else:
            for member in some:
                yield [encode(member)]
