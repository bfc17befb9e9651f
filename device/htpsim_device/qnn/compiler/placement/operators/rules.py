"""The table of operators, and the functions with which each family's file fills it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import Operand, Operation, dtype_name

# Sets of data types. HTP tells plain integers from quantized ones, which stand for real numbers.
FLOAT = frozenset({"float32", "float16"})
INT = frozenset({"int32", "int64"})  # The provider casts int64 to int32 and back.
INT32 = frozenset({"int32"})
UINT32 = frozenset({"uint32"})
UINT8 = frozenset({"uint8"})
BOOL = frozenset({"bool"})
QUINT8 = frozenset({"quantized uint8"})
QINT8 = frozenset({"quantized int8"})
QUINT16 = frozenset({"quantized uint16"})
QINT16 = frozenset({"quantized int16"})
UNSIGNED_QUANTIZED = QUINT8 | QUINT16
QUANTIZED = UNSIGNED_QUANTIZED | QINT8  # Far fewer operators take quantized int16.
ANY_QUANTIZED = QUANTIZED | QINT16

Rule = Callable[[Operation, Settings], Iterator[str]]


@dataclass
class Operator:
    """All that HTP and the provider ask of one operator."""

    highest_ranks: dict[str, int] = field(default_factory=dict)  # By the data's type.
    lowest_rank: int = 0
    data_position: int = 0  # Which input is its data.
    parameters: dict[int, str] = field(default_factory=dict)  # Inputs that are not data.
    constants: dict[int, str] = field(default_factory=dict)  # Inputs needed at compile time.
    rules: list[Rule] = field(default_factory=list)
    needs_fp16: bool = True  # For floating-point data.

    @property
    def takes_quantized(self) -> bool:
        return not ANY_QUANTIZED.isdisjoint(self.highest_ranks)

    def objections(self, op: Operation, chip: Settings) -> Iterator[str]:
        """Yield each reason why this chip's HTP cannot run `op`."""
        for position, role in self.constants.items():
            if position in op.input_at and not op.input_at[position].constant:
                yield f"its {role} must be constant"
        data = op.input_at.get(self.data_position)
        if data is None:
            return
        if (kind := data_type(op, data)) not in self.highest_ranks:
            yield f"HTP has no {kind} form of it"
            return
        if data.is_float and self.needs_fp16 and "fp16" not in chip.features:
            yield "this chip's HTP has no floating point"
        lowest, highest = self.lowest_rank, self.highest_ranks[kind]
        largest = max(operand.rank for operand in (*op.inputs, *op.outputs))
        if largest > highest or data.rank < lowest:
            rank = largest if largest > highest else data.rank
            yield f"its rank is {rank}, and HTP takes {lowest} to {highest}"
        for check in self.rules:
            yield from check(op, chip)


OPERATORS: dict[str, Operator] = {}
# The limits of an operator that a profile lists, but of which the provider knows nothing.
UNLISTED = Operator(dict.fromkeys(FLOAT | INT | UINT32 | UINT8 | BOOL | ANY_QUANTIZED, 5))


def _operators(names: str) -> list[Operator]:
    """Return the table's entry for each of the space-separated names, adding any that is new."""
    return [OPERATORS.setdefault(name, Operator()) for name in names.split()]


def takes(
    names: str,
    highest_ranks: Mapping[frozenset[str], int],
    *,
    lowest_rank: int = 0,
    data_position: int = 0,
    needs_fp16: bool = True,
) -> None:
    """Declare the data types that these operators take, each with the highest rank."""
    for operator in _operators(names):
        for kinds, rank in highest_ranks.items():
            operator.highest_ranks.update(dict.fromkeys(kinds, rank))
        operator.lowest_rank = lowest_rank
        operator.data_position = data_position
        operator.needs_fp16 = needs_fp16


def has_parameters(names: str, roles: Mapping[int, str]) -> None:
    """Declare the inputs that configure these operators. They are never quantized or rounded."""
    for operator in _operators(names):
        operator.parameters.update(roles)


def needs_constant(names: str, roles: Mapping[int, str]) -> None:
    """Declare parameters that must be known when these operators are compiled."""
    has_parameters(names, roles)
    for operator in _operators(names):
        operator.constants.update(roles)


def rule(names: str) -> Callable[[Rule], Rule]:
    """Return a decorator that adds a check to these operators. A check yields its objections."""

    def register(function: Rule) -> Rule:
        for operator in _operators(names):
            operator.rules.append(function)
        return function

    return register


def needs_attribute(names: str, attribute: str, *allowed: float | str) -> None:
    """Declare the values that an attribute may have. The first is taken for its default."""
    wanted = " or ".join(f"{each:g}" if isinstance(each, float) else str(each) for each in allowed)

    @rule(names)
    def _has_allowed_value(op: Operation, _: Settings) -> Iterator[str]:
        default = allowed[0]
        read = op.text if isinstance(default, str) else op.attribute
        if read(attribute, default) not in allowed:  # type: ignore[arg-type]
            yield f"its {attribute} must be {wanted}"


def needs_elements(names: str) -> None:
    """Declare that these operators cannot give an empty result."""

    @rule(names)
    def _has_elements(op: Operation, _: Settings) -> Iterator[str]:
        if any(0 in (result.shape or ()) for result in op.outputs):
            yield "its result is empty"


def needs_one_output(names: str) -> None:
    """Declare that the optional outputs of these operators must be omitted."""

    @rule(names)
    def _has_one_output(op: Operation, _: Settings) -> Iterator[str]:
        if len(op.outputs) > 1:
            yield "it must have one output"


def data_type(op: Operation, operand: Operand) -> str:
    """Return the type that HTP sees in one of `op`'s tensors, such as `quantized uint8`."""
    name = dtype_name(operand.element_type)
    return f"quantized {name}" if operand in op.encodings else name


def shape_of(op: Operation, position: int = 0) -> tuple[int, ...]:
    """Return the shape of an input, which is empty if the input is omitted."""
    return (op.input_at[position].shape or ()) if position in op.input_at else ()


def is_per_tensor(conversion: Operation) -> bool:
    """Whether a Quantize or Dequantize has one scale, and not one for each channel or block."""
    return 1 not in conversion.input_at or conversion.input_at[1].elements <= 1
