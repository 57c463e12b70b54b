"""An expression's syntax tree, with macros such as `all` and `map` already turned into loops.

The library gives the tree only as a serialized `cel.expr.ParsedExpr`, and ships no class for that
message. The field numbers here are those of cel-spec's `syntax.proto`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Literal:
    value: str | int | None
    """None for the constants that have no size, such as booleans and doubles."""


@dataclass(frozen=True, slots=True)
class Name:
    name: str


@dataclass(frozen=True, slots=True)
class Field:
    """`a.b`, `a.?b`, `a['b']` or `has(a.b)`."""

    operand: Node
    name: str
    tests_presence: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    """A function or an operator. A method's receiver is its first argument."""

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Collection:
    """A list's items, or a map's keys and values."""

    members: tuple[Node, ...]
    has_computed_keys: bool = False


@dataclass(frozen=True, slots=True)
class Binding:
    name: str
    value: Node
    body: Node


@dataclass(frozen=True, slots=True)
class Loop:
    variable: str
    over: Node
    accumulator: str
    step: Node


Node = Literal | Name | Field | Call | Collection | Binding | Loop

INDEXES = ("_[_]", "_[?_]", "_?._")
WRAPPERS = ("dyn", "value", "orValue", "or", "of", "ofNonZeroValue")
"""Functions that give one of their arguments, perhaps as an optional value."""

_NAMESPACES = tuple(map(Name, ("lists", "math", "optional", "strings")))
_VARINT, _FIXED64, _BYTES = 0, 1, 2


def parse(serialized: bytes) -> Node:
    """Read what the library's `Expression.serialize` returns for an unchecked expression."""
    parsed_expr = _fields(serialized)[2][0]
    return _node(_fields(parsed_expr)[2][0])


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all that lie below it."""
    yield node
    match node:
        case Field(operand):
            yield from walk(operand)
        case Call(_, children) | Collection(children):
            for child in children:
                yield from walk(child)
        case Binding(_, first, second) | Loop(_, first, _, second):
            yield from walk(first)
            yield from walk(second)


def _node(message: bytes) -> Node:
    expr = _fields(message)
    kind = max(expr)
    own = _fields(expr[kind][0])
    match kind:
        case 3:  # const_expr
            text, number = own[6] + own[7], own[3] + own[4]
            return Literal(text[0].decode(errors="replace") if text else number[0] if number else None)
        case 4:  # ident_expr
            return Name(own[1][0].decode().removeprefix("."))
        case 5:  # select_expr
            return Field(_node(own[1][0]), own[2][0].decode(), any(own[3]))
        case 6:  # call_expr
            return _call(own[2][0].decode(), [_node(each) for each in own[1] + own[3]])
        case 7:  # list_expr
            return Collection(tuple(map(_node, own[1])))
        case 8:  # struct_expr
            entries = [_fields(each) for each in own[2]]
            keys, values = ([_node(each) for entry in entries for each in entry[part]] for part in (3, 4))
            return Collection((*keys, *values), not all(isinstance(key, Literal) for key in keys))
        case _:  # comprehension_expr, which `cel.bind` also becomes
            variable, accumulator = own[1][0].decode(), own[3][0].decode()
            if variable == "#unused":
                return Binding(accumulator, _node(own[4][0]), _node(own[7][0]))
            return Loop(variable, _node(own[2][0]), accumulator, _node(own[6][0]))


def _call(function: str, arguments: list[Node]) -> Node:
    match arguments:
        case [operand, Literal(str(key))] if function in INDEXES:
            return Field(operand, key)
        case [first, *rest] if first in _NAMESPACES and function in ("range", "of", "ofNonZeroValue"):
            return Call(function, tuple(rest))
    return Call(function, tuple(arguments))


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    """Split a protobuf message into the values of each field, by number."""
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value, at = _varint(message, at)
            fields[number].append(value)
            continue
        length, at = _varint(message, at) if wire_type == _BYTES else (8 if wire_type == _FIXED64 else 4, at)
        fields[number].append(message[at : at + length])
        at += length
    return fields


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[at]
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return value, at
