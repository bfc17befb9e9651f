"""Decides whether a program that was written against a release still works.

Both interfaces are given as the lines of `surface.as_text()`. Every released line must still be
there, as it was or wider: with a new optional argument, say, or a larger limit.
"""

import ast
import re

from tests.interface.surface import name_of

_UPPER_LIMITS = {"maximum", "exclusiveMaximum", "maxItems", "maxLength", "maxProperties", "le"}
_LOWER_LIMITS = {"minimum", "exclusiveMinimum", "minItems", "minLength", "ge"}
_RESTRICTIONS = {
    *_UPPER_LIMITS,
    *_LOWER_LIMITS,
    "const",
    "enum",
    "multiple_of",
    "pattern",
    "required",
}
_TOKEN = re.compile(r"pattern:\^\S*?\$|[][{}]|[^][{}\s]+")


def breaks(released, now):
    """List the released lines that are gone or narrower, and the new lines that demand more."""
    now_by_name = {}
    for line in now:
        now_by_name.setdefault(name_of(line), []).append(line)
    sent = _schemas_in_requests(released)
    lost = [
        old
        for old in released
        if not any(_keeps(old, new, sent) for new in now_by_name.get(name_of(old), ()))
    ]
    released_names = set(map(name_of, released))
    demanded = [
        new
        for new in now
        if _schema_of(new) in sent and _is_required(new) and name_of(new) not in released_names
    ]
    return lost + demanded


def _keeps(old, new, sent):
    """Whether the line `new` allows all that `old`, which has the same name, did."""
    if old == new:
        return True
    kind, name = old.split()[0], name_of(old)
    was, now = (line.removeprefix(name).lstrip("? ") for line in (old, new))
    if kind == "python":
        return bool(was and now) and _signature_keeps(was, now)
    if kind == "schema" and _is_required(old) != _is_required(new):
        # A request's field may become optional, and a reply's may become certain.
        may_change = _is_required(old) == (_schema_of(old) in sent)
        return may_change and _value_keeps(_parse(was), _parse(now))
    return kind in ("schema", "route") and _value_keeps(_parse(was), _parse(now))


def _signature_keeps(old, new):
    """Whether every call that fitted the signature `old` fits `new`, with the same meaning."""
    was, now = (ast.parse(f"def f{each}: ...").body[0].args for each in (old, new))
    was_defaults, now_defaults = _defaults(was), _defaults(now)
    positional = [each.arg for each in was.args]
    return (
        [each.arg for each in now.args][: len(positional)] == positional
        and bool(now.vararg) >= bool(was.vararg)
        and bool(now.kwarg) >= bool(was.kwarg)
        and was_defaults.keys() <= now_defaults.keys()
        and all(default in (None, now_defaults[name]) for name, default in was_defaults.items())
        and all(now_defaults[name] for name in now_defaults.keys() - was_defaults.keys())
    )


def _defaults(arguments):
    """Map each named parameter to the source of its default, or to None if it is required."""
    required = [None] * (len(arguments.args) - len(arguments.defaults))
    parameters = [*arguments.args, *arguments.kwonlyargs]
    defaults = [*required, *arguments.defaults, *arguments.kw_defaults]
    return {
        parameter.arg: default and ast.unparse(default)
        for parameter, default in zip(parameters, defaults, strict=True)
    }


def _value_keeps(old, new):
    """Whether a part of the OpenAPI document still allows all that it did."""
    if isinstance(old, list) and isinstance(new, list):
        return all(each in new for each in old)
    if isinstance(old, dict) and isinstance(new, dict):
        return all(any(_form_keeps(was, now) for now in _forms(new)) for was in _forms(old))
    return old == new


def _forms(schema):
    """Split a union into its members. Each keeps what the union says of all, such as a default."""
    shared = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    return [shared | member for member in schema.get("anyOf") or schema.get("oneOf") or [{}]]


def _form_keeps(old, new):
    def keeps(key):
        if key not in new:
            return key in _RESTRICTIONS
        if key not in old:
            return key not in _RESTRICTIONS
        if key in _UPPER_LIMITS:
            return float(new[key]) >= float(old[key])
        if key in _LOWER_LIMITS:
            return float(new[key]) <= float(old[key])
        return old[key] == new[key] if key == "default" else _value_keeps(old[key], new[key])

    return all(map(keeps, {*old, *new}))


def _parse(text):
    """Read back what `surface` wrote of the OpenAPI document, as dicts, lists and strings."""
    tokens = iter(_TOKEN.findall(text))

    def value(token):
        if token == "[":
            return [value(each) for each in iter(tokens.__next__, "]")]
        if token == "{":
            entries = (each.partition(":") for each in iter(tokens.__next__, "}"))
            return {key: rest or value(next(tokens)) for key, _, rest in entries}
        return token

    return value(next(tokens))


def _schemas_in_requests(lines):
    """Return the names of the schemas that a request's body can contain, at any depth."""
    bodies = re.findall(r"requestBody:(.*) responses:", "\n".join(lines))
    found, texts = set(), bodies
    while more := set(re.findall(r"\$ref:([\w-]+)", " ".join(texts))) - found:
        found |= more
        texts = [line for line in lines if _schema_of(line) in more]
    return found


def _schema_of(line):
    """Return the schema that a line about a field belongs to, or None for any other line."""
    return line.split()[1].partition(".")[0] if line.startswith("schema ") else None


def _is_required(line):
    return not line.split()[1].endswith("?")
