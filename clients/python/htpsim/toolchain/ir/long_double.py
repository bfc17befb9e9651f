"""Sends `long double` to the libraries' functions for `double`.

On Hexagon the two types are the same, and so they are in the user's code. But musl and libc++ are
built with x86's 80-bit type.
"""

import re

from htpsim.toolchain.ir.module import NAME, Module

_C_FUNCTION = re.compile(
    r"""(c?a?(?:sin|cos|tan)h? | c(?:abs|arg|exp|imag|log|onj|pow|proj|real|sqrt)
    | atan2 | cbrt | ceil | copysign | erfc? | exp(?:2|10|m1)? | fabs
    | fdim | floor | fma | fmax | fmin | fmod | frexp | hypot | ilogb | ldexp | [lt]gamma
    | l{0,2}r(?:int|ound) | log(?:2|10|1p|b)? | modf | nan | nearbyint | nextafter | pow
    | remainder | remquo | scalbl?n | sincos | sqrt | trunc | __fpclassify | __signbit)l""",
    re.VERBOSE,
)
_OTHER_FUNCTIONS = {
    "nexttoward": "nextafter",
    "nexttowardl": "nextafter",
    "strtold": "strtod",
    "wcstold": "wcstod",
}
# A function of libc++ whose last parameter is a `long double`, or a reference to one.
_CXX_FUNCTION = re.compile(r"(_ZNK?St3__1\w*ER?)e")
_FORMATTING_CALL = re.compile(r"@(?:\w*(?:printf|scanf)|_?HAP_debug\w*)\((.*)")
_LONG_CONVERSION = re.compile(r"%%|(%[-+ #\d.*]*)L(?=[aefgAEFG])")


def use_double_functions(module: Module) -> None:
    """Call `sin` for `sinl`, and the like, and make `%Lf` in a literal format `%lf`."""
    new_names = {}
    for name in module.undefined_functions():
        if match := _C_FUNCTION.fullmatch(name):
            new_names[name] = match[1]
        elif match := _CXX_FUNCTION.fullmatch(name):
            new_names[name] = f"{match[1]}d"
        elif name in _OTHER_FUNCTIONS:
            new_names[name] = _OTHER_FUNCTIONS[name]
    module.redirect(new_names)

    calls = filter(None, map(_FORMATTING_CALL.search, module.lines))
    formats = {name for call in calls for name in _format_in(call[1])}

    def with_double(line: str) -> list[str] | None:
        if not line.startswith("@") or line.partition(" ")[0] not in formats:
            return None
        return [_LONG_CONVERSION.sub(lambda match: f"{match[1]}l" if match[1] else "%%", line)]

    module.edit(with_double)


def _format_in(arguments: str) -> list[str]:
    """Return the literals among a call's arguments, one of which is its format."""
    return re.findall(rf"@\.str{NAME}?", arguments)
