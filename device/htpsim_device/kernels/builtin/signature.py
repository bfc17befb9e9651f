"""Lets a built-in kernel declare its arguments, and refuse any that do not match."""

from collections.abc import Callable

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import tensor_type
from htpsim_device.kernels.definition import Constants, KernelDefinition, Signature
from htpsim_device.kernels.tensor import DspTensor


def builtin(
    inputs: str, outputs: str, constants: str = "", pack: Callable[[Constants], Constants] = dict
) -> Callable[[Callable[..., None]], KernelDefinition]:
    """Return a decorator that makes a function a built-in kernel.

    `inputs`, `outputs` and `constants` are names separated by spaces, and `?` ends the name of an
    optional constant. `pack` prepares the constants once, when the kernel is opened. The function
    takes `dsp`, each input, each output, and then its keywords.
    """
    signature = Signature(
        tuple(inputs.split()), tuple(outputs.split()), tuple(constants.split()), pack
    )
    return lambda function: KernelDefinition(function.__name__, function, signature=signature)


def expect(holds: bool, name: str, given: DspTensor, wanted: str) -> None:
    """Refuse the argument `name` unless `holds`. `wanted` describes what the kernel takes."""
    if not holds:
        raise Violation(
            catalogue.TENSOR_MISMATCH,
            f"argument {name!r} is {given.tensor}, but the kernel takes {wanted}.",
            given.tensor.buffer,
            hint=f"Pass {wanted}.",
            tensor=name,
            actual_dtype=given.dtype,
            actual_shape=list(given.shape),
            expected=wanted,
        )


def expect_dtype(name: str, given: DspTensor, *dtypes: str) -> None:
    """Refuse the argument `name` unless it has one of `dtypes`."""
    expect(given.dtype in dtypes, name, given, " or ".join(dtypes))


def expect_constant(constants: Constants, name: str, dtype: str, shape: tuple[int, ...]) -> None:
    """Refuse the constant `name` unless it has exactly this type and shape."""
    given = constants[name]
    if (given.dtype.name, given.shape) != (dtype, shape):
        actual, wanted = tensor_type(given.dtype.name, given.shape), tensor_type(dtype, shape)
        raise Violation(
            catalogue.TENSOR_MISMATCH,
            f"constant {name!r} is {actual}, but the kernel takes {wanted}.",
            hint=f"Pass {wanted}.",
            tensor=name,
            actual_dtype=given.dtype.name,
            actual_shape=list(given.shape),
            expected=wanted,
        )
