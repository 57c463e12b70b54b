"""An upper bound on the steps that an expression takes, from the sizes of the values that it reads.

The library cannot be interrupted, so the bound is worked out before it runs. The same expression and
object always give the same bound, on any machine. `scripts/bench cel` compares bounds with CPU time.
"""

import functools
import math
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from webhook.policy.cel import syntax
from webhook.policy.cel.syntax import Binding, Call, Collection, Field, Literal, Loop, Name, Node

# Steps for one node of the tree, for reading one byte, and for making or copying one value.
_NODE = 0.4
_BYTE = 0.02
_VALUE = 0.15
_BYTE_PAIR = 0.002
_PYTHON_CALL = 10
_REGEX_INSTRUCTION = 1.5

_SCALAR_BYTES = 8
_LONGEST_NUMBER = 1400
_LONGEST_RANGE = 1_000_000
_MOST_REPEATS = 1000
_UNICODE_CLASS = 2000
_FEW = 16
_REPEAT = re.compile(r"\{(\d{1,4})(?:,(\d{0,4}))?\}")

_CONSTANT_TIME = frozenset(("_&&_", "_||_", "!_", "-_", "_-_", "_*_", "_/_", "_%_", "hasValue"))
_COMPARISONS = frozenset(("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in", "startsWith", "endsWith"))
_REORDERINGS = frozenset(("slice", "reverse", "sort", "distinct", "@sortByAssociatedKeys"))


class Size:
    """How large a value can be. This base class is for the values that an expression computes."""

    known: Sequence[Any] | None = None
    """All the values that it can be, where they come straight from the variables or the expression."""

    def __init__(self, length: float, weight: float, item: Size | None = None, most: float = math.inf):
        self.length = length
        """Its items or characters."""
        self.weight = weight
        """Its bytes as JSON, with all that it holds."""
        self.most = most
        """Its value, if it is a whole number."""
        self._item = item

    def item(self) -> Size:
        """The size of any of its items, keys or values."""
        return self._item or Size(self.weight, self.weight)

    def field(self, name: str) -> Size:
        return self.item()


class Measured(Size):
    """The size of the largest of some values that are at hand."""

    known: Sequence[Any]

    def __init__(self, values: Sequence[Any]) -> None:
        self.known = values
        self._fields: dict[str, Size] = {}
        self._item = None
        self.length = max((len(each) for each in values if type(each) in (str, list, dict)), default=0)
        self.weight = max(map(len, map(msgspec.json.encode, values)), default=0)
        # A negative number counts as zero, or a range up to it would take steps off the bound.
        self.most = max((each for each in values if type(each) is int and each > 0), default=0)

    def item(self) -> Size:
        if self._item is None:
            members = (
                (*each, *each.values()) if type(each) is dict else each
                for each in self.known
                if type(each) in (list, dict)
            )
            self._item = Measured([member for some in members for member in some])
        return self._item

    def field(self, name: str) -> Size:
        if name not in self._fields:
            found = [each[name] for each in self.known if type(each) is dict and name in each]
            self._fields[name] = Measured(found)
        return self._fields[name]


class _Either(Size):
    """The size of a value that is one of several."""

    def __init__(self, choices: Sequence[Size]) -> None:
        super().__init__(*(max(getattr(each, key) for each in choices) for key in ("length", "weight")))
        self.most = max(each.most for each in choices)
        self._choices = choices
        if all(each.known is not None and len(each.known) <= _FEW for each in choices):
            self.known = [value for each in choices for value in each.known or ()]

    def item(self) -> Size:
        return _either([each.item() for each in self._choices])

    def field(self, name: str) -> Size:
        return _either([each.field(name) for each in self._choices])


def _either(choices: Sequence[Size]) -> Size:
    flat = [inner for each in choices for inner in (each._choices if type(each) is _Either else (each,))]
    distinct = list({id(each): each for each in flat if each is not _NOTHING}.values())
    if len(distinct) > _FEW:
        heaviest = max(each.weight for each in distinct)
        return Size(max(each.length for each in distinct), heaviest)
    return _Either(distinct) if len(distinct) > 1 else distinct[0] if distinct else _NOTHING


class _Nothing(Size):
    def item(self) -> Size:
        return self


_NOTHING = _Nothing(0, 0, most=0)
_SCALAR = Size(0, _SCALAR_BYTES, _NOTHING)


def steps(tree: Node, variables: Mapping[str, Size]) -> float:
    cost, result = _cost(tree, ChainMap(dict(variables)))
    return cost + result.weight * _BYTE


def _cost(node: Node, names: ChainMap[str, Size]) -> tuple[float, Size]:
    match node:
        case Literal(value):
            return _NODE, _SCALAR if value is None else Measured([value])
        case Name(name):
            return _NODE, names.get(name, _SCALAR)
        case Field(operand, name, tests_presence):
            cost, size = _cost(operand, names)
            return cost + _NODE + len(name) * _BYTE, _SCALAR if tests_presence else size.field(name)
        case Binding(name, value, body):
            cost, size = _cost(value, names)
            rest, result = _cost(body, names.new_child({name: size}))
            return cost + rest, result
        case Loop(variable, over, accumulator, step):
            cost, size = _cost(over, names)
            each, added = _cost(step, names.new_child({variable: size.item(), accumulator: _NOTHING}))
            turns = max(size.length, 1)
            result = Size(turns * added.length, turns * added.weight, added.item())
            # `map` and `filter` copy their result so far at each turn.
            return cost + turns * (each + 3 * _NODE + result.length * _VALUE / 2), result
        case Collection(members):
            cost, sizes = _costs(members, names)
            weight = 2 + sum(each.weight + 1 for each in sizes)
            return cost + _NODE * len(sizes) + weight * _BYTE, Size(len(sizes), weight, _either(sizes))
        case Call(function, arguments):
            cost, sizes = _costs(arguments, names)
            own, result = _call(function, sizes) if sizes else (0, _SCALAR)
            return cost + own, result


def _costs(nodes: Sequence[Node], names: ChainMap[str, Size]) -> tuple[float, list[Size]]:
    found = [_cost(node, names) for node in nodes]
    return _NODE + sum(cost for cost, _ in found), [size for _, size in found]


def _call(function: str, arguments: list[Size]) -> tuple[float, Size]:
    """Return a function's own steps, and the size of its result."""
    first, last = arguments[0], arguments[-1]
    weight = sum(each.weight for each in arguments)
    if function in _CONSTANT_TIME:
        return 0, _SCALAR
    if function in _COMPARISONS:
        return weight * _BYTE, _SCALAR
    if function in syntax.WRAPPERS:
        return 0, _either(arguments)
    if function in syntax.INDEXES or function in ("first", "last"):
        return (last.weight * _BYTE if len(arguments) > 1 else 0), first.item()
    if function in _REORDERINGS:
        return weight * (_VALUE + first.length * _BYTE), Size(first.length, first.weight, first.item())
    match function:
        case "_?_:_":
            return 0, _either(arguments[1:])
        case "size":
            return first.length * _BYTE, Size(0, _SCALAR_BYTES, _NOTHING, most=first.length)
        case "_+_":
            return (first.length + last.length) * _VALUE, _joined(first, last)
        case "matches":
            program = _program_size(last)
            return _PYTHON_CALL + program * (_REGEX_INSTRUCTION + first.length * _BYTE), _SCALAR
        case "sum" | "quantity":
            return _PYTHON_CALL + weight * _VALUE, _SCALAR
        case "range":
            count = min(first.most, _LONGEST_RANGE)
            return count * _VALUE, Size(count, count * _SCALAR_BYTES, _SCALAR)
    searched = first.length * arguments[1].length * _BYTE_PAIR if len(arguments) > 1 else 0
    result = _result(function, arguments, weight)
    return searched + weight * _BYTE + result.length * _VALUE, result


def _result(function: str, arguments: list[Size], weight: float) -> Size:
    """Return the size of what a function on strings, or a conversion, gives."""
    first, last = arguments[0], arguments[-1]
    match function:
        case "contains" | "indexOf" | "lastIndexOf" | "int" | "uint" | "double" | "bool":
            return _SCALAR
        case "split":
            return Size(first.length + 1, 4 * first.weight, Size(first.length, first.weight))
        case "replace" if len(arguments) > 2:
            length = first.weight + (first.length + 1) * arguments[2].weight
        case "join" if len(arguments) > 1:
            length = first.weight + first.length * last.weight
        case "format":
            length = first.weight + 4 * last.weight + last.length * _LONGEST_NUMBER
        case "quote":
            length = 2 * weight
        case _:
            length = weight + 4 * _SCALAR_BYTES
    return Size(length, length)


def _joined(first: Size, last: Size) -> Size:
    # A regular expression is often put together from a few strings, and its cost depends on its text.
    if first.known is not None and last.known is not None:
        both = (*first.known, *last.known)
        if len(both) <= _FEW and all(type(each) is str and len(each) <= _MOST_REPEATS for each in both):
            joined = Measured([a + b for a in first.known for b in last.known])
            joined.weight = max(joined.weight, first.weight + last.weight)
            return joined
    item = _either([first.item(), last.item()])
    return Size(first.length + last.length, first.weight + last.weight, item, first.most + last.most)


def _program_size(pattern: Size) -> float:
    """Return how many instructions a regular expression can compile to, which happens at each call."""
    if pattern.known is None:
        return pattern.length * _MOST_REPEATS * _UNICODE_CLASS
    return max((_instructions(each) for each in pattern.known if type(each) is str), default=0)


def _instructions(pattern: str) -> float:
    counts = (int(most or least) + 1 for least, most in _REPEAT.findall(pattern))
    repeats = functools.reduce(lambda product, count: min(product * count, _MOST_REPEATS), counts, 1)
    return (len(pattern) + pattern.lower().count("\\p") * _UNICODE_CLASS) * repeats
