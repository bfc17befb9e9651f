"""Renames the parameters whose own names would not compile, such as that of `in color color`.

C passes arguments by position, so only the generated code sees the new names.
"""

from collections.abc import Collection
from dataclasses import replace

from htpsim.toolchain.idl.builtin_types import builtin_types
from htpsim.toolchain.idl.c_mapping import c_parameters
from htpsim_device.kernels.idl.interface import IdlMethod, IdlParameter, Interface

# A header is also read as C++ and as C23.
_FURTHER_KEYWORDS = """
    alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class co_await
    co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete
    dynamic_cast explicit export false friend mutable namespace new noexcept not not_eq nullptr
    operator or or_eq private protected public reinterpret_cast requires static_assert static_cast
    template this thread_local throw true try typeid typename typeof using virtual wchar_t xor
    xor_eq
""".split()  # noqa: SIM905
_USED_BY_GENERATED_CODE = ("memcpy", "memset", "remote_handle64", "_h", "_call", "_in", "_out")
_RESERVED = {
    *_FURTHER_KEYWORDS,
    *_USED_BY_GENERATED_CODE,
    *(type_.name for type_ in builtin_types(standard=False).values()),
}


def with_free_parameter_names(interface: Interface, declared: Collection[str]) -> Interface:
    """Return an interface whose parameters are named like no keyword and nothing `declared`."""
    return replace(interface, methods=tuple(_renamed(each, declared) for each in interface.methods))


def _renamed(method: IdlMethod, declared: Collection[str]) -> IdlMethod:
    used = {name for parameter in method.parameters for name in _c_names(parameter)}
    parameters = list(method.parameters)
    for index, parameter in enumerate(parameters):
        if parameter.name in _RESERVED or any(name in declared for name in _c_names(parameter)):
            renamed = parameter
            while any(name in used or name in declared for name in _c_names(renamed)):
                renamed = replace(renamed, name=f"{renamed.name}_")
            used.update(_c_names(renamed))
            parameters[index] = renamed
    return replace(method, parameters=tuple(parameters))


def _c_names(parameter: IdlParameter) -> list[str]:
    return [variable.name for variable in c_parameters(parameter)]
