"""Turns the syntax tree into types, constants and interfaces, and refuses what is wrong in it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from lark import Token

from htpsim.toolchain.idl import limits
from htpsim.toolchain.idl.builtin_types import builtin_types
from htpsim.toolchain.idl.c_mapping import c_members, sequence_members
from htpsim.toolchain.idl.expressions import Evaluator
from htpsim.toolchain.idl.scopes import Constant, Entity, Label, Scope, Text, c_identifier
from htpsim.toolchain.idl.source import Node, Source
from htpsim.toolchain.idl.syntax import name_of, resolve, spelled, subtrees, tokens
from htpsim_device.kernels.idl.interface import Direction, IdlMethod, IdlParameter, Interface
from htpsim_device.kernels.idl.types import Array, Enum, Member, Number, Sequence, Struct, Type

_HANDLE_INTERFACE = "remote_handle64"
_HANDLE_METHODS = ("open", "close")
_WITH_HANDLES = (*_HANDLE_METHODS, "URI", "skel_handle_invoke")  # What such an interface gets.
_VERSION = re.compile(r'"(\d{1,3}(\.\d{1,3}){0,2})"')


@dataclass(frozen=True)
class Typedef:
    name: str
    type: Type


# A sequence stands here if it is an element, and so needs a struct, but no typedef names it.
Declaration = Constant | Typedef | Struct | Enum | Sequence | Interface


@dataclass
class Unit:
    """What one IDL file declares itself, in order, and the files that declare the rest."""

    name: str
    standard_types: bool
    declarations: list[Declaration] = field(default_factory=list)
    included: list[str] = field(default_factory=list)  # Without folders or suffixes.
    version: str | None = None  # Its constant `IDL_VERSION`.
    c_names: set[str] = field(default_factory=set)  # All that it and its includes declare in C.
    macros: set[str] = field(default_factory=set)  # Those of them that are constants.

    @property
    def interfaces(self) -> list[Interface]:
        return [each for each in self.declarations if isinstance(each, Interface)]


def read_unit(source: Source, name: str, *, standard_types: bool) -> Unit:
    """Read all the declarations in a file and in those that it includes."""
    unit = Unit(name, standard_types)
    _Reader(source, unit).read()
    return unit


class _Reader:
    def __init__(self, source: Source, unit: Unit) -> None:
        self._source = source
        self._unit = unit
        self._builtins = builtin_types(standard=unit.standard_types)
        self._declared: list[Declaration] = []  # By the present top-level declaration.
        self._member_names: set[str] = set()  # Of every struct so far, as they stand in C.

    def read(self) -> None:
        scope = Scope(parent=Scope(members=dict(self._builtins)))
        for node in subtrees(self._source.tree):
            self._declared = []
            self._declaration(scope, node)
            if not self._source.is_included(node):
                self._unit.declarations += self._declared
            elif (file := Path(self._source.origin(node).file).stem) not in self._unit.included:
                self._unit.included.append(file)
        # The version may be declared after an interface, whose URI ends with it all the same.
        suffix = f"&_idlver={self._unit.version}" if self._unit.version else ""
        self._unit.declarations = [
            replace(each, uri=each.uri + suffix)
            if isinstance(each, Interface) and each.has_handles
            else each
            for each in self._unit.declarations
        ]

    def _declaration(self, scope: Scope, node: Node) -> None:
        match node.data:
            case "module":
                self._module(scope, node)
            case "interface":
                self._interface(scope, node)
            case "method":
                self._method(scope, node)
            case "constant":
                self._constant(scope, node)
            case "typedef":
                for name, type_ in self._declarators(scope, node):
                    self._declare(scope, name, replace(type_, name=scope.c_name(name)))
                    self._declared.append(Typedef(scope.c_name(name), type_))
                    if isinstance(type_, Sequence):
                        self._add_member_names(name, sequence_members(type_))
            case "struct" | "enum":
                self._type(scope, node)

    def _declare(self, scope: Scope, name: Token, entity: Entity) -> None:
        if name in scope.members:
            raise self._source.error(name, f"'{name}' is declared twice")
        scope.members[str(name)] = entity
        if not isinstance(entity, Scope):
            c_name = scope.c_name(name) if isinstance(entity, IdlMethod) else entity.name
            self._claim_c_name(name, c_name)

    def _claim_c_name(self, where: Token, c_name: str) -> None:
        """Refuse a second use of a name in C, which has one scope where IDL has many."""
        if c_name in self._unit.c_names:
            raise self._source.error(where, f"the name '{c_name}' would stand twice in the C code")
        self._unit.c_names.add(c_name)

    def _add_member_names(self, where: Node | Token, members: tuple[Member, ...]) -> None:
        for member in members:
            for variable in c_members(member):
                self._member_names.add(variable.name)
                self._require_no_macro_over_member(where, variable.name)

    def _require_no_macro_over_member(self, where: Node | Token, c_name: str) -> None:
        if c_name in self._unit.macros and c_name in self._member_names:
            cause = f"the constant '{c_name}' is a macro in C, and would replace a struct's member"
            raise self._source.error(where, cause)

    def _module(self, scope: Scope, node: Node) -> None:
        name = name_of(node)
        module = scope.members.get(name)
        if not isinstance(module, Scope) or module.methods is not None:  # A module may reopen.
            module = Scope(scope, f"{scope.prefix}{name}_")
            self._declare(scope, name, module)
        for child in subtrees(node):
            self._declaration(module, child)

    def _interface(self, scope: Scope, node: Node) -> None:
        name, exports = name_of(node), subtrees(node)
        methods: list[IdlMethod] = []
        inner = Scope(scope, f"{scope.prefix}{name}_", methods=methods)
        if node.children[1] is not None:
            base = resolve(self._source, scope, exports[0])
            if not isinstance(base, Scope) or base.methods is None:
                raise self._source.error(exports[0], f"{spelled(exports[0])!r} is no interface")
            inner.base, inner.has_handles = base, base.has_handles
            methods += base.methods
            del exports[0]
        self._declare(scope, name, inner)
        if name == _HANDLE_INTERFACE:  # The generators write its two methods themselves.
            inner.has_handles = True
            return
        for generated in _WITH_HANDLES if inner.has_handles else ("skel_invoke",):
            self._claim_c_name(name, inner.c_name(generated))
        for export in exports:
            self._declaration(inner, export)
        c_name = uri = scope.c_name(name)
        if inner.has_handles:
            uri = f"file:///lib{self._unit.name}_skel.so?{c_name}_skel_handle_invoke&_modver=1.0"
        self._declared.append(Interface(c_name, uri, inner.has_handles, tuple(methods)))

    def _method(self, scope: Scope, node: Node) -> None:
        assert scope.methods is not None
        name, children = name_of(node), subtrees(node)
        is_void = node.children[0] == "void"
        result = self._builtins["long"] if is_void else self._type(scope, children.pop(0))
        if not isinstance(result, Number) or result.dtype not in ("int32", "uint32"):
            cause = f"'{name}' must return a status, as a long; a result is a rout parameter"
            raise self._source.error(name, cause)
        reserved = _HANDLE_METHODS if scope.has_handles else ()
        if name in reserved or isinstance(scope.member(name), IdlMethod):
            raise self._source.error(name, f"the interface already has a method '{name}'")
        parameters = tuple(self._parameter(scope, child) for child in children)
        method = IdlMethod(str(name), len(reserved) + len(scope.methods), parameters, result.name)
        self._refuse(name, limits.method_fault(method))
        self._declare(scope, name, method)
        scope.methods.append(method)

    def _parameter(self, scope: Scope, node: Node) -> IdlParameter:
        direction_node, type_node = subtrees(node)
        [direction] = tokens(direction_node)
        if direction in ("out", "inout"):
            instead = direction.replace("out", "rout")
            raise self._source.error(direction, f"FastRPC has no '{direction}'; write {instead!r}")
        type_ = self._type(scope, type_node)
        parameter = IdlParameter(str(name_of(node)), cast("Direction", str(direction)), type_)
        self._refuse(node, limits.parameter_fault(parameter))
        return parameter

    def _constant(self, scope: Scope, node: Node) -> None:
        name, (type_node, expression) = name_of(node), subtrees(node)
        type_ = self._type(scope, type_node)
        value = Evaluator(self._source, scope).value_for(type_, expression)
        constant = Constant(scope.c_name(name), type_, value)
        self._declare(scope, name, constant)
        self._declared.append(constant)
        self._unit.macros.add(constant.name)
        self._require_no_macro_over_member(name, constant.name)
        if constant.name == "IDL_VERSION" and isinstance(value, Text):
            if not (version := _VERSION.fullmatch(value.spelling)):
                raise self._source.error(name, 'IDL_VERSION must be like "1.2.3", each below 1000')
            self._unit.version = version[1]

    def _declarators(self, scope: Scope, node: Node) -> list[tuple[Token, Type]]:
        """Read a type and the names after it, such as `long count, sizes[4]`."""
        type_node, *declarators = subtrees(node)
        base = self._type(scope, type_node)
        named = []
        for declarator in declarators:
            type_ = base
            for length in reversed(subtrees(declarator)):
                length_value = Evaluator(self._source, scope).length(length)
                type_ = Array("", self._as_element(declarator, type_), length_value)
                self._refuse(declarator, limits.type_fault(type_))
            named.append((name_of(declarator), type_))
        return named

    def _type(self, scope: Scope, node: Node) -> Type:
        match node.data:
            case "integer":
                return self._builtins[" ".join(tokens(node))]
            case "string":  # A bound changes nothing in qaic's code, here or on a sequence.
                return self._builtins[tokens(node)[0]]
            case "sequence":
                element = self._type(scope, subtrees(node)[0])
                sequence = Sequence("", self._as_element(node, element))
                self._refuse(node, limits.type_fault(sequence))
                return sequence
            case "struct":
                return self._struct(scope, node)
            case "enum":
                return self._enum(scope, node)
        found = resolve(self._source, scope, node)
        if isinstance(found, Scope | Constant | IdlMethod):
            raise self._source.error(node, f"{spelled(node)!r} is not a type that can be passed")
        return found

    def _as_element(self, where: Node, type_: Type) -> Type:
        """Give a sequence that has no name a struct of its own, which C needs for an element."""
        if isinstance(type_, Sequence) and not type_.name:
            type_ = replace(type_, name=f"__seq_{type_.element.name.replace(' ', '_')}")
            self._declared.append(type_)
            self._add_member_names(where, sequence_members(type_))
        return type_

    def _struct(self, scope: Scope, node: Node) -> Struct:
        name = name_of(node)
        inner = Scope(scope, f"{scope.prefix}{name}_")
        members = tuple(
            Member(str(member_name), type_)
            for member in subtrees(node)
            for member_name, type_ in self._declarators(inner, member)
        )
        struct = Struct(scope.c_name(name), members)
        self._refuse(name, limits.type_fault(struct) or limits.members_fault(members))
        self._add_member_names(name, members)
        self._declare(scope, name, struct)
        self._declared.append(struct)
        return struct

    def _enum(self, scope: Scope, node: Node) -> Enum:
        name, *labels = tokens(node)
        enum = Enum(scope.c_name(name), tuple(map(str, labels)))
        self._declare(scope, name, enum)
        for number, label in enumerate(labels):  # As in qaic's code, a label gets no prefix.
            self._declare(scope, label, Constant(c_identifier(label), enum, Label(label, number)))
        self._declared.append(enum)
        return enum

    def _refuse(self, where: Node | Token, fault: str | None) -> None:
        if fault:
            raise self._source.error(where, fault)
