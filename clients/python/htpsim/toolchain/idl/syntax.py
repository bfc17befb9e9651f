"""Takes the nodes of the syntax tree apart, and resolves the names in them."""

from lark import Token, Tree

from htpsim.toolchain.idl.scopes import Entity, Scope
from htpsim.toolchain.idl.source import Node, Source
from htpsim_device.core.reporting.format import nearest

_INCLUDE_FOR = {"AEEResult": "AEEStdDef.idl", "remote_handle64": "remote.idl"}
_INSTEAD_OF = {"int": "long", "unsigned": "unsigned long", "bool": "boolean", "size_t": "uint32"}


def subtrees(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree)]


def tokens(node: Node) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token)]


def name_of(node: Node) -> Token:
    """Return the name that a node declares."""
    return next(token for token in tokens(node) if token.type == "NAME")


def spelled(scoped_name: Node) -> str:
    return "::".join(token for token in tokens(scoped_name) if token.type == "NAME")


def resolve(source: Source, scope: Scope, scoped_name: Node) -> Entity:
    """Return what a name such as `shapes::point` stands for in `scope`."""
    first, *rest = spelled(scoped_name).split("::")
    scopes = scope.outwards()
    if scoped_name.children[0] is not None:  # It starts with `::`.
        scopes = scopes[-2:]  # The file's scope, and that of the built-in types.
    found = next(filter(None, (each.member(first) for each in scopes)), None)
    for part in rest:
        found = found.member(part) if isinstance(found, Scope) else None
    if found is None:
        name = spelled(scoped_name)
        raise source.error(scoped_name, f"{name!r} is not declared; {_way_out(name, scopes)}")
    return found


def _way_out(name: str, scopes: list[Scope]) -> str:
    if name in _INCLUDE_FOR:
        return f'add #include "{_INCLUDE_FOR[name]}"'
    if name in _INSTEAD_OF:
        return f"in IDL, write {_INSTEAD_OF[name]!r}"
    known = [known for scope in scopes for known in scope.members]
    return f"the nearest name before it is {nearest(name, known, most=1)[0]!r}"
