"""Evaluates constant expressions, and checks that a value suits its constant's type."""

import math
import operator
from collections.abc import Callable

import numpy as np
from lark import Token

from htpsim.toolchain.idl.scopes import Constant, Label, Scope, Text, Value
from htpsim.toolchain.idl.source import Node, Source
from htpsim.toolchain.idl.syntax import resolve, spelled, subtrees, tokens
from htpsim_device.kernels.idl import values
from htpsim_device.kernels.idl.types import Enum, Number, Sequence, Type

_MAX_BITS = 64
_MAX_DIGITS = 32  # Enough for 64 bits in octal.


def _quotient(dividend: int, divisor: int) -> int:
    """Divide as C does, towards 0."""
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


_ON_FLOATS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda dividend, divisor: dividend - divisor * _quotient(dividend, divisor),
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


class Evaluator:
    """Evaluates the expressions of one scope."""

    def __init__(self, source: Source, scope: Scope) -> None:
        self._source = source
        self._scope = scope

    def length(self, node: Node) -> int:
        """Evaluate the length of an array."""
        value = self._value(node)
        if type(value) is not int or value < 1:
            raise self._source.error(node, "an array's length must be a positive integer")
        return value

    def value_for(self, type_: Type, node: Node) -> Value:
        """Evaluate a constant of the given type."""
        value = self._value(node)
        match type_, value:
            case Number(dtype="float32" | "float64"), int() | float() if type(value) is not bool:
                if not values.overflows(type_, value):
                    return float(value)
            case Number(dtype="bool"), bool():
                return value
            case Number(dtype=dtype), int() if dtype != "bool":
                limits = np.iinfo(dtype)
                if limits.min <= value <= limits.max:
                    return int(value)
                if _is_mask(node) and limits.min == 0 <= ~value <= limits.max:
                    return value & limits.max
            case Number(), Text(spelling) if spelling.endswith("'"):
                return value
            case Sequence(is_string=True), Text(spelling) if spelling.endswith('"'):
                return value
            case Enum(labels=labels), Label(name) if name in labels:
                return value
        shown = value[0] if isinstance(value, Text | Label) else value
        raise self._source.error(node, f"{shown} does not fit the constant's type")

    def _value(self, node: Node) -> Value:
        if node.data == "literal":
            return self._literal(tokens(node))
        if node.data == "scoped_name":
            constant = resolve(self._source, self._scope, node)
            if not isinstance(constant, Constant):
                raise self._source.error(node, f"{spelled(node)!r} is not a constant")
            return constant.value
        sign = _operator(node)
        operands = [self._value(operand) for operand in subtrees(node)]
        if sign == "~":
            return self._apply(sign, "^", -1, *operands)
        return self._apply(sign, sign, *[0, *operands][-2:])

    def _literal(self, parts: list[Token]) -> Value:
        token = parts[0]
        match token.type:
            case "INTEGER" if len(token) > _MAX_DIGITS:
                raise self._source.error(token, f"this number has more than {_MAX_BITS} bits")
            case "INTEGER":
                return int(token, 16 if token[:2].lower() == "0x" else 8 if token[0] == "0" else 10)
            case "FLOAT":
                return float(token)
            case "TRUE" | "FALSE":
                return token.type == "TRUE"
            case _:
                return Text(" ".join(parts))

    def _apply(self, where: Token, sign: str, left: Value, right: Value) -> Value:
        if sign in "/%" and right == 0:
            raise self._source.error(where, "this divides by 0")
        result: float
        if isinstance(left, int) and isinstance(right, int):
            if sign in ("<<", ">>") and not 0 <= right < _MAX_BITS:
                raise self._source.error(where, f"a shift must be from 0 to {_MAX_BITS - 1} bits")
            result = _ON_INTEGERS[sign](left, right)
            overflows = abs(result) >= 2**_MAX_BITS
        elif (
            isinstance(left, int | float) and isinstance(right, int | float) and sign in _ON_FLOATS
        ):
            result = _ON_FLOATS[sign](left, right)
            overflows = not math.isfinite(result)
        else:
            raise self._source.error(where, f"'{where}' does not apply to these values")
        if overflows:
            raise self._source.error(where, f"the result of '{where}' overflows")
        return result


def _operator(node: Node) -> Token:
    """Return an operation's sign as one token. The grammar reads `>>` as two."""
    parts = tokens(node)
    return parts[0].update(value="".join(parts))


def _is_mask(node: Node) -> bool:
    """Tell whether an expression is a pattern of bits, such as `~3 & ~8`, and so has no sign."""
    is_bitwise = node.data in ("unary", "binary") and _operator(node) in ("~", "&", "|", "^")
    return is_bitwise and any(node.scan_values(lambda token: token == "~"))
