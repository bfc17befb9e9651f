"""Writes the stub: the host's functions, which pack their arguments and call FastRPC."""

from htpsim.toolchain.idl.c_mapping import call_text, is_pointer, signature
from htpsim.toolchain.idl.declarations import Unit
from htpsim.toolchain.idl.file_parts import source_file, support
from htpsim.toolchain.idl.parameter_names import with_free_parameter_names
from htpsim.toolchain.idl.scopes import c_identifier
from htpsim.toolchain.idl.wire import Body, Place
from htpsim_device.kernels.idl.interface import EXTENDED_METHOD, IdlMethod, Interface
from htpsim_device.kernels.idl.scalars import METHOD, WAYS, ScalarStructs, Way
from htpsim_device.kernels.idl.types import Array, Sequence


def stub(unit: Unit, interface: Interface) -> str:
    """Return the text of `NAME_stub.c`."""
    methods = with_free_parameter_names(interface, unit.c_names).methods
    handles = "stub_with_handles.h" if interface.has_handles else "stub_without_handles.h"
    parts = [
        support("memory.h"),
        support("stub.h"),
        support(handles).replace("INTERFACE", interface.name),
        *(_function(interface, method) for method in methods),
    ]
    return source_file(unit, parts)


def _function(interface: Interface, method: IdlMethod) -> str:
    body = _StubBody()
    body.add("struct idl_call _call[1];", "idl_begin(_call);")
    scalars = ScalarStructs.of_method(method)
    body.add_scalars(scalars)
    if scalars.inputs or scalars.outputs:
        body.add("if (_call->error)", "    return idl_end(&_call->memory, _call->error);", "")
    if method.number >= EXTENDED_METHOD:
        body.add(f"_in->{METHOD} = {method.number};")
    for parameter in method.parameters:
        by_address = is_pointer(parameter) or isinstance(parameter.type, Array)
        place = Place.of_parameter(parameter, "*" * by_address + c_identifier(parameter.name))
        for way in WAYS[parameter.direction]:
            body.add_parameter(parameter, place, way)
    handle = ["_h"] if interface.has_handles else []
    body.add_call("return idl_invoke", *handle, str(min(method.number, EXTENDED_METHOD)))
    name = f"{method.result} {interface.name}_{method.name}"
    return "\n".join([call_text(name, signature(interface, method)), "{", *body.lines, "}"])


class _StubBody(Body):
    buffer_function = "idl_new"

    def plain_value(self, place: Place, slot: str, way: Way) -> None:
        if way == "input":
            self.add(f"memcpy(&{slot}, {place.address}, sizeof {slot});")
        else:
            self.add_call("IDL_COPY_ON_SUCCESS", place.address, f"&{slot}", f"sizeof {slot}")

    def plain_sequence(self, type_: Sequence, place: Place, length_slot: str, way: Way) -> None:
        function, length = f"idl_add_{way}", [str(place.length)]
        if type_.is_string:
            function += "_string"
            length = length if way == "output" else []
        size = f"sizeof *{place.value}"
        self.add_call(f"{length_slot} = {function}", place.value, *length, size)

    def nested_sequence(self, place: Place, length_slot: str) -> None:
        self.add_call(f"{length_slot} = idl_count", place.value, str(place.length))

    def dma_handle(self, place: Place, way: Way) -> None:
        self.add_call(f"idl_add_{way}_handle", place.value, str(place.offset), str(place.length))
