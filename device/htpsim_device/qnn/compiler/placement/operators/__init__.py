"""What HTP accepts of each operator, with one file for each family.

`takes` gives an operator's data types, with the highest rank for each. Those limits are checked
inside Qualcomm's closed library, so they are the answers that onnxruntime-qnn 2.7.0 gives through
its public API. `rule` and `needs_constant` give the checks of the provider's open source, which are
in `builder/opbuilder/`.
"""

from collections.abc import Iterator, Mapping

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import Operation
from htpsim_device.qnn.compiler.placement.operators import (  # noqa: F401  (They fill OPERATORS.)
    conversion,
    elementwise,
    indexing,
    movement,
    normalization,
    products,
    reduction,
    sequences,
    windows,
)
from htpsim_device.qnn.compiler.placement.operators.rules import OPERATORS, UNLISTED

__all__ = ["OPERATORS", "objections", "parameters_of"]


def objections(op: Operation, chip: Settings) -> Iterator[str]:
    """Yield each reason why this chip's HTP cannot run an operation with known, static shapes."""
    return OPERATORS.get(op.type, UNLISTED).objections(op, chip)


def parameters_of(op_type: str) -> Mapping[int, str]:
    """Return the roles, by position, of the inputs that configure an operator and are not data."""
    return OPERATORS.get(op_type, UNLISTED).parameters
