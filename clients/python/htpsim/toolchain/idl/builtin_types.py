"""The types that every IDL file knows, with the C names that qaic gives them."""

from htpsim_device.core.api.fields import DTypeName
from htpsim_device.kernels.idl.types import DmaHandleType, Number, Sequence, Type

# Each IDL name, with its dtype, its C name, and its C name under `--standard-types`.
_NUMBERS: dict[str, tuple[DTypeName, str, str]] = {
    "boolean": ("bool", "boolean", "bool"),
    "octet": ("uint8", "unsigned char", "unsigned char"),
    "char": ("uint8", "char", "char"),  # Unsigned, as on Hexagon and Arm.
    "wchar": ("uint16", "_wchar_t", "_wchar_t"),
    "short": ("int16", "short", "short"),
    "unsigned short": ("uint16", "unsigned short", "unsigned short"),
    "long": ("int32", "int", "int"),
    "unsigned long": ("uint32", "unsigned int", "unsigned int"),
    "long long": ("int64", "int64", "int64_t"),
    "unsigned long long": ("uint64", "uint64", "uint64_t"),
    "float": ("float32", "float", "float"),
    "double": ("float64", "double", "double"),
    "int8": ("int8", "int8", "signed char"),
    "uint8": ("uint8", "uint8", "unsigned char"),
    "int16": ("int16", "int16", "signed short"),
    "uint16": ("uint16", "uint16", "unsigned short"),
    "int32": ("int32", "int32", "int32_t"),
    "uint32": ("uint32", "uint32", "uint32_t"),
    "int64": ("int64", "int64", "int64_t"),
    "uint64": ("uint64", "uint64", "uint64_t"),
    "int8_t": ("int8", "int8_t", "int8_t"),
    "uint8_t": ("uint8", "uint8_t", "uint8_t"),
    "int16_t": ("int16", "int16_t", "int16_t"),
    "uint16_t": ("uint16", "uint16_t", "uint16_t"),
    "int32_t": ("int32", "int32_t", "int32_t"),
    "uint32_t": ("uint32", "uint32_t", "uint32_t"),
    "int64_t": ("int64", "int64_t", "int64_t"),
    "uint64_t": ("uint64", "uint64_t", "uint64_t"),
}


def builtin_types(*, standard: bool) -> dict[str, Type]:
    """Return the built-in types by their IDL names. `standard` picks the names of <stdint.h>."""
    numbers = {
        name: Number(standard_name if standard else legacy_name, dtype)
        for name, (dtype, legacy_name, standard_name) in _NUMBERS.items()
    }
    return {
        **numbers,
        "string": Sequence("_cstring1_t", numbers["char"], is_string=True),
        "wstring": Sequence("_wstring1_t", numbers["wchar"], is_string=True),
        "dmahandle": DmaHandleType("_dmahandle1_t"),
    }
