"""Which parts of its variables an expression can see.

The library converts a variable whole before it reads any of it, so it is handed only those parts.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from webhook.policy.cel import syntax
from webhook.policy.cel.syntax import Binding, Call, Collection, Field, Literal, Loop, Name, Node

_MOST_CHOICES = 8

COMPUTED = ""
"""Stands, among the variables, for the lists and maps that the expression itself puts together."""


class Lazy:
    """A variable whose fields are each worked out only if an expression reads them."""

    def __init__(self, names: tuple[str, ...], make: Callable[[str], Any]) -> None:
        self.names = names
        self._make = make
        self._known: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        if name not in self._known and name in self.names:
            self._known[name] = self._make(name)
        return self._known.get(name)


@dataclass(slots=True)
class Reads:
    """What is read of one value: all of it, some of its fields, or something of each of its items."""

    whole: bool = False
    fields: dict[str, Reads] = field(default_factory=dict)
    items: Reads | None = None

    def kept(self, value: Any) -> Any:
        """Return as little of a value as gives the expression the same result."""
        if isinstance(value, Lazy):
            read = value.names if self.whole or self.items else [n for n in value.names if n in self.fields]
            value = {name: value.get(name) for name in read}
        if self.whole:
            return value
        if type(value) is dict and self.items is None:
            return {key: inner.kept(value[key]) for key, inner in self.fields.items() if key in value}
        if type(value) is list and self.items is not None and not self.fields:
            return [self.items.kept(item) for item in value]
        return value

    def paths(self) -> Iterator[tuple[str, ...]]:
        """Yield the path of each field that is named, without steps for list items."""
        for key, inner in self.fields.items():
            yield (key,)
            yield from ((key, *rest) for rest in inner.paths())
        if self.items is not None:
            yield from self.items.paths()


def reads(tree: Node, variables: Iterable[str]) -> Reads:
    """Return what an expression reads, with one field for each variable that it uses."""
    root = Reads()
    _use_whole(_Reader(root, frozenset(variables)).sources(tree, {}))
    return root


@dataclass(frozen=True)
class _Reader:
    root: Reads
    variables: frozenset[str]

    def sources(self, node: Node, bound: Mapping[str, list[Reads]]) -> list[Reads]:
        """Note what a node reads, and return the parts of the variables that its result may be."""
        match node:
            case Name(name) if name in bound:
                return bound[name]
            case Name(name) if name in self.variables:
                return _fields([self.root], name)
            case Field(operand, name, tests_presence):
                found = _fields(self.sources(operand, bound), name)
                return [] if tests_presence else found
            case Binding(name, value, body):
                return self.sources(body, {**bound, name: self.sources(value, bound)})
            case Loop(variable, over, _, step):
                return self._built(self.sources(step, {**bound, variable: _items(self.sources(over, bound))}))
            case Collection(members):
                return self._built([each for member in members for each in self.sources(member, bound)])
            case Call("@in", (Literal(str(key)), collection)):
                _fields(self.sources(collection, bound), key)
            case Call(function, arguments):
                return self._call(function, [self.sources(argument, bound) for argument in arguments])
        return []

    def _built(self, members: list[Reads]) -> list[Reads]:
        _use_whole(members)
        return _fields([self.root], COMPUTED)

    def _either(self, choices: list[list[Reads]]) -> list[Reads]:
        """Nested choices would otherwise double the number of parts at each level."""
        found = _distinct(choices)
        return found if len(found) <= _MOST_CHOICES else self._built(found)

    def _call(self, function: str, arguments: list[list[Reads]]) -> list[Reads]:
        if function in syntax.INDEXES:
            _use_whole(arguments[1])
            return _items(arguments[0])
        if function == "size":
            _items(_distinct(arguments))
        if function in ("size", "hasValue"):
            return []
        if function == "_?_:_":
            _use_whole(arguments[0])
            return self._either(arguments[1:])
        if function in syntax.WRAPPERS and function != "ofNonZeroValue":
            return self._either(arguments)
        return self._built(_distinct(arguments))


def _distinct(arguments: list[list[Reads]]) -> list[Reads]:
    return list({id(each): each for argument in arguments for each in argument}.values())


def _fields(sources: list[Reads], name: str) -> list[Reads]:
    return [source.fields.setdefault(name, Reads()) for source in sources]


def _items(sources: list[Reads]) -> list[Reads]:
    found = []
    for source in sources:
        source.items = source.items or Reads()
        found.append(source.items)
    return found


def _use_whole(sources: list[Reads]) -> None:
    for source in sources:
        source.whole = True
