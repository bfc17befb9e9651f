"""Describes a kernel's function to the device: its name, its arguments and its parameters."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.kernels.calls import (
    KernelDescription,
    MethodDescription,
    MethodParameter,
    Parameter,
)
from htpsim_device.kernels.idl.interface import IdlMethod
from htpsim_device.kernels.idl.types import spelled
from htpsim_device.kernels.skel import Skel

Constants = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Signature:
    """The names of a built-in kernel's arguments."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    constants: tuple[str, ...] = ()
    # Checks the constants when a handle is opened, and lays them out as the kernel reads them.
    pack: Callable[[Constants], Constants] = dict


@dataclass(frozen=True)
class KernelDefinition:
    """A kernel that can be opened. Only a built-in one has a `signature`."""

    name: str
    function: Callable[..., int | None]
    raw: bool = False
    signature: Signature | None = None
    hide_folders: bool = False  # Findings name files only, to keep a server's paths private.
    skel: Skel | None = None  # The code that runs in a DSP process, in place of `function`.

    @classmethod
    def of_skel(cls, skel: Skel) -> Self:
        """Define the raw kernel that a skel is. It has the name of the skel's interface."""
        return cls(skel.facts.interface, _in_a_skel, raw=True, skel=skel)

    def keywords(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Check `params` against the function's keywords and annotations, and return them."""
        try:
            checked = self._params.model_validate(params)
        except ValidationError as error:
            subject = f"'params' of kernel {self.name!r}"
            raise InvalidRequest.from_validation(error.errors(), subject) from None
        fields = self._params.model_fields
        return {(fields[key].alias if key in fields else None) or key: v for key, v in checked}

    def describe(self) -> KernelDescription:
        signature, interface = self.signature, self.skel.interface if self.skel else None
        return KernelDescription(
            name=self.name,
            description=inspect.getdoc(self.function) or "",
            builtin=signature is not None,
            raw=self.raw,
            inputs=list(signature.inputs) if signature else None,
            outputs=list(signature.outputs) if signature else None,
            constants=list(signature.constants) if signature else None,
            params=[
                Parameter(
                    name=field.alias or key,
                    type=inspect.formatannotation(field.annotation),
                    required=field.is_required(),
                )
                for key, field in self._params.model_fields.items()
            ],
            methods=list(map(_described, interface.methods)) if interface else None,
        )

    @cached_property
    def _params(self) -> type[BaseModel]:
        """A model with one field for each keyword of the function."""
        parameters = list(inspect.signature(self.function).parameters.values())
        taken = len(parameters if self.signature else _positions(self.raw))
        keywords = [
            each
            for position, each in enumerate(parameters)
            if each.kind is each.KEYWORD_ONLY
            or (each.kind is each.POSITIONAL_OR_KEYWORD and position >= taken)
        ]
        # Under aliases, because a keyword may well be called `json` or `copy`, as methods are.
        fields: dict[str, Any] = {
            f"keyword_{each.name}": (
                _annotation(each),
                Field(... if each.default is each.empty else each.default, alias=each.name),
            )
            for each in keywords
        }
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        config = ConfigDict(extra="allow" if takes_any else "forbid", arbitrary_types_allowed=True)
        return create_model("Params", __config__=config, **fields)


def _in_a_skel(dsp: object, method: int, inputs: object, outputs: object, **params: object) -> int:
    """DSP code in a skel. Its parameters become options of the URI that it is opened with."""
    raise AssertionError("a skel runs in a DSP process, and only this signature is used")


def _described(method: IdlMethod) -> MethodDescription:
    parameters = [
        MethodParameter(name=each.name, direction=each.direction, type=spelled(each.type))
        for each in method.parameters
    ]
    return MethodDescription(name=method.name, number=method.number, parameters=parameters)


def _annotation(parameter: inspect.Parameter) -> object:
    """Return the type to check a keyword against.

    An annotation that is a string may name something that is not imported, so only simple ones
    count.
    """
    annotation = parameter.annotation
    if isinstance(annotation, str):
        return {"int": int, "float": float, "bool": bool, "str": str}.get(annotation, Any)
    return Any if annotation is parameter.empty else annotation


def _positions(raw: bool) -> tuple[str, ...]:
    """Return the names of the positional parameters that a user's kernel must take."""
    return ("dsp", "method", "inputs", "outputs") if raw else ("dsp", "inputs", "outputs")


def kernel(
    name: str, *, raw: bool = False
) -> Callable[[Callable[..., int | None]], KernelDefinition]:
    """Make a kernel of `function(dsp, inputs, outputs, **params)`.

    With `raw`, it is `function(dsp, method, inputs, outputs)`: the arguments are plain bytes, as
    a native call passes them, and what it returns is the call's status.
    """
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise InvalidRequest('a kernel needs a name, as in @htpsim.kernel("scale")')

    def define(function: Callable[..., int | None]) -> KernelDefinition:
        try:
            inspect.signature(function).bind_partial(*_positions(raw))
        except TypeError:
            raise InvalidRequest(
                f"kernel {name!r} must take ({', '.join(_positions(raw))}), then its keywords"
            ) from None
        return KernelDefinition(name, function, raw)

    return define
