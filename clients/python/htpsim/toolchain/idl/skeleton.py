"""Writes the skeleton: the DSP's entry point, which unpacks a call and runs the user's function."""

import json
import textwrap

from htpsim.toolchain.idl.c_mapping import c_parameters, c_variable, call_text, is_pointer
from htpsim.toolchain.idl.declarations import Unit
from htpsim.toolchain.idl.file_parts import source_file, support
from htpsim.toolchain.idl.parameter_names import with_free_parameter_names
from htpsim.toolchain.idl.scopes import c_identifier
from htpsim.toolchain.idl.wire import Body, Place
from htpsim_device.kernels.idl.interface import SECTION, IdlMethod, IdlParameter, Interface
from htpsim_device.kernels.idl.scalars import WAYS, ScalarStructs, Way, length_member
from htpsim_device.kernels.idl.types import Array, DmaHandleType, Sequence, Struct


def skeleton(unit: Unit, interface: Interface) -> str:
    """Return the text of `NAME_skel.c`."""
    parts = [support("memory.h"), support("skeleton.h")]
    if interface.has_handles:
        parts.append(support("skeleton_version.h" if unit.version else "skeleton_no_version.h"))
        parts.append(support("skeleton_handles.h").replace("INTERFACE", interface.name))
    methods = with_free_parameter_names(interface, unit.c_names).methods
    parts += [_function(interface, method) for method in methods]
    parts += [_entry_point(interface), _description(interface)]
    return source_file(unit, parts)


def _function(interface: Interface, method: IdlMethod) -> str:
    body = _SkeletonBody()
    scalars = ScalarStructs.of_method(method)
    body.add_scalars(scalars)
    if scalars.inputs or scalars.outputs:
        body.add("if (_call->error)", "    return _call->error;", "")
    arguments = ["_call->handle"] if interface.has_handles else []
    for parameter in method.parameters:
        _unpack(body, parameter)
        arguments += ["&" * is_pointer(parameter) + each.name for each in c_parameters(parameter)]
    run = call_text(f"_call->error = {interface.name}_{method.name}", arguments, indent=8, end=";")
    body.add("if (idl_is_complete(_call))", textwrap.indent(run, "    "))
    body.add("return idl_end(&_call->memory, _call->error);")
    head = f"static int idl_call_{method.name}(struct idl_call *_call)"
    return "\n".join([head, "{", *body.lines, "}"])


def _unpack(body: Body, parameter: IdlParameter) -> None:
    """Declare the variables that the user's function is given for a parameter, and fill them."""
    name, type_ = c_identifier(parameter.name), parameter.type
    place = Place.of_parameter(parameter, name)
    if isinstance(type_, Sequence | DmaHandleType):
        for variable in c_parameters(parameter):
            body.add(f"{str(variable).removeprefix('const ')} = 0;")
    else:
        is_aggregate = isinstance(type_, Struct | Array)
        body.add(f"{c_variable(type_, name)}{';' if is_aggregate else ' = 0;'}")
        if is_aggregate and parameter.direction == "rout":
            body.add(f"memset(&{name}, 0, sizeof {name});")
    if isinstance(type_, Sequence) and parameter.direction == "inrout":
        function = "idl_input_string_and_output" if type_.is_string else "idl_input_and_output"
        lengths = [f"_in->{length_member(parameter.name, way)}" for way in WAYS["inrout"]]
        body.add_call(f"{name} = {function}", *lengths, f"sizeof *{name}")
        body.add(f"{place.length} = (int){lengths[1]};")
        return
    for way in WAYS[parameter.direction]:
        body.add_parameter(parameter, place, way)


class _SkeletonBody(Body):
    buffer_function = "idl_next"

    def plain_value(self, place: Place, slot: str, way: Way) -> None:
        if way == "input":
            self.add(f"memcpy({place.address}, &{slot}, sizeof {slot});")
        else:
            self.add_call("IDL_COPY_ON_SUCCESS", f"&{slot}", place.address, f"sizeof {slot}")

    def plain_sequence(self, type_: Sequence, place: Place, length_slot: str, way: Way) -> None:
        function = f"idl_next_{way}{'_string' if type_.is_string and way == 'input' else ''}"
        self.add_call(f"{place.value} = {function}", length_slot, f"sizeof *{place.value}")
        if place.length:
            self.add(f"{place.length} = (int){length_slot};")

    def nested_sequence(self, place: Place, length_slot: str) -> None:
        self.add_call(f"{place.value} = idl_new_elements", length_slot, f"sizeof *{place.value}")
        self.add(f"{place.length} = (int){length_slot};")

    def dma_handle(self, place: Place, way: Way) -> None:
        parts = (f"&{part}" for part in (place.value, place.offset, place.length))
        self.add_call(f"idl_next_{way}_handle", *parts)


def _entry_point(interface: Interface) -> str:
    cases = [(0, "open"), (1, "close")] if interface.has_handles else []
    cases += [(method.number, method.name) for method in interface.methods]
    if interface.has_handles:
        name, handle, value = f"{interface.name}_skel_handle_invoke", ["remote_handle64 h"], "h"
    else:
        name, handle, value = f"{interface.name}_skel_invoke", [], "0"
    lines = [
        '__attribute__((visibility("default")))',
        call_text(f"int {name}", [*handle, "uint32_t scalars", "remote_arg *arguments"]),
        "{",
        f"    struct idl_call call = idl_begin({value}, scalars, arguments);",
        "    switch (idl_method(&call, scalars)) {",
        *(f"    case {number}:\n        return idl_call_{case}(&call);" for number, case in cases),
        "    default:\n        return AEE_EUNSUPPORTED;",
        "    }",
        "}",
    ]
    return "\n".join(lines)


def _description(interface: Interface) -> str:
    pieces = textwrap.wrap(interface.to_json(), 72, drop_whitespace=False)
    return (
        "/* The methods, for htpsim's `kernel.call`. */\n"
        f'__attribute__((used, retain, section("{SECTION}")))\n'
        "static const char idl_description[] =\n"
        + "\n".join(f"    {json.dumps(piece, ensure_ascii=False)}" for piece in pieces)
        + ";"
    )
