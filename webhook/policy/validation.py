"""Checks a value against its shape, reporting every flaw with its place."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from webhook.documents import quantities
from webhook.documents.paths import Json
from webhook.policy import absence, references
from webhook.policy.shapes import Shape

Place = tuple[str | int, ...]
Flaw = tuple[Place, str]

BOUNDS = ("atMost", "atLeast")
BOUNDED = ("integer", "number", "quantity")

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "a string"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "quantity": ((str, int, float), "a quantity such as 500m or 4Gi"),
    "port": ((str, int), "a port's number or name"),
    "object": ((dict,), "a map"),
    "map": ((dict,), "a map"),
    "list": ((list,), "a list"),
}
_WHOLE = re.compile(r"[+-]?[0-9]{1,19}")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,19}\.[0-9]{1,19}")


def type_name(shape: Shape) -> str:
    return _TYPES[shape.type][1]


def typed(text: str, shape: Shape) -> Any:
    """Turn substituted text into its field's type. Text that is no such value is returned as it is."""
    if shape.type in ("integer", "number", "port") and _WHOLE.fullmatch(text):
        return int(text)
    if shape.type == "number" and _DECIMAL.fullmatch(text):
        return float(text)
    if shape.type == "boolean" and text in ("true", "false"):
        return text == "true"
    return text


def scalar_flaw(value: Any, shape: Shape) -> str | None:
    """Say what a string, number or boolean must be, if it is not."""
    if shape.type == "any":
        return None
    types, expected = _TYPES[shape.type]
    if type(value) not in types or (type(value) is float and not math.isfinite(value)):
        return f"must be {expected}"
    if shape.enum and value not in shape.enum:
        return f"must be one of {', '.join(filter(None, shape.enum))}"
    if shape.format and not shape.format.fits(value):
        return f"must be {shape.format.description}"
    if shape.minimum is not None and value < shape.minimum:
        return f"must be at least {shape.minimum}"
    if shape.maximum is not None and value > shape.maximum:
        return f"must be at most {shape.maximum}"
    if shape.type == "quantity" and ((amount := quantities.parse(value)) is None or amount < 0):
        return f"must be {expected}"
    return shape.value_rule(value) if shape.value_rule else None


def is_computed(value: Any) -> bool:
    """Whether any part of a value is known only when a request comes."""
    if isinstance(value, dict | list):
        return any(map(is_computed, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "${" in value


def rule_flaw(value: Any, shape: Shape) -> str | None:
    """Say what a shape's rules find wrong with a value whose parts are each sound."""
    if shape.rule and (flaw := shape.rule(value)):
        return flaw
    # `scalar_flaw` has already asked a scalar's value rule.
    if shape.value_rule and isinstance(value, dict | list) and not is_computed(value):
        return shape.value_rule(value)
    return None


def mistyped(value: Any, shape: Shape, place: Place = ()) -> Iterator[Flaw]:
    """Find the values in an author's object that have the wrong type. Nothing else is ours to judge."""
    if shape.type == "any" or (value is None and not (place and isinstance(place[-1], int))):
        return
    types, expected = _TYPES[shape.type]
    if type(value) not in types:
        yield place, f"must be {expected}"
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mistyped(inner, shape.at((step,)), (*place, step))


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lowercase = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_lowercase, n=1)
    return f"; did you mean {by_lowercase[close[0]]}?" if close else ""


@dataclass(frozen=True)
class Checker:
    """Checks a policy. `written` gives a scalar's text as it stands in the file."""

    written: Callable[[Place], str | None]

    def flaws(self, value: Any, shape: Shape, place: Place = (), section: str = "literal") -> list[Flaw]:
        section = shape.section or section
        if section != "literal" and absence.is_marked(value, shape):
            return [(place, flaw)] if (flaw := absence.field_flaw(value, shape, place, section)) else []
        if shape.shorthand and not isinstance(value, dict):
            shape = shape.fields[shape.shorthand]
        if isinstance(value, dict) and shape.type in BOUNDED and value.keys() & set(BOUNDS):
            return list(self._bounds(value, shape, place, section))
        if isinstance(value, dict) and shape.type in ("object", "map"):
            found = list(self._members(value, shape, place, within(shape, section)))
        elif isinstance(value, list) and shape.item and shape.type == "list":
            found = list(self._items(value, shape, shape.item, place, section))
        else:
            found = [(place, flaw)] if (flaw := self._scalar(value, shape, place, section)) else []
        if not found and (flaw := rule_flaw(value, shape)):
            found.append((place, flaw))
        return found

    def _members(self, value: Json, shape: Shape, place: Place, section: str) -> Iterator[Flaw]:
        for key, inner in value.items():
            here, known = (*place, key), shape.member(key)
            if key in shape.refused:
                yield here, shape.refused[key]
            elif known is None:
                allowed = [name for name in shape.fields if name not in shape.refused]
                listing = f"; use one of {', '.join(allowed)}" if len(allowed) <= 12 else ""
                yield here, f"unknown field{suggestion(key, allowed) or listing}"
            elif "${" in key:
                yield here, "substitution works in values, not in keys"
            elif shape.keys and not shape.keys.fits(key):
                yield here, f"the key must be {shape.keys.description}"
            elif shape.key_rule and (flaw := shape.key_rule(key)):
                yield here, flaw
            elif inner is not None:
                yield from self.flaws(inner, known, here, section)
            elif not known.nullable:
                yield here, "has no value; give it one, or remove the key"
        for key, known in shape.fields.items():
            if known.required and value.get(key) is None:
                yield place, f"{key} is required"

    def _items(
        self, items: list[Any], shape: Shape, item: Shape, place: Place, section: str
    ) -> Iterator[Flaw]:
        seen = set()
        for index, value in enumerate(items):
            if section != "literal" and absence.is_marked(value, item):
                yield from self._absent_item(value, shape, (*place, index), section)
                continue
            found = self.flaws(value, item, (*place, index), within(shape, section))
            yield from found
            if shape.identity and not found:
                identity = tuple(value.get(field) for field in shape.identity)
                if identity in seen:
                    yield (*place, index), f"an earlier item has the same {' and '.join(shape.identity)}"
                seen.add(identity)

    def _absent_item(self, item: Json, of: Shape, place: Place, section: str) -> list[Flaw]:
        if flaw := absence.item_flaw(item, of, place, section):
            return [(place, flaw)]
        return self.flaws(absence.unmarked(item), absence.naming_shape(of, place[:-1]) or of, place)

    def _bounds(self, bounds: Json, shape: Shape, place: Place, section: str) -> Iterator[Flaw]:
        if section != "enforce":
            inside = "and not inside a value that merges whole, such as a volume or a probe"
            yield place, f"atMost and atLeast work only under enforce, {inside}"
            return
        for key, limit in bounds.items():
            if key not in BOUNDS:
                yield (*place, key), "unknown bound; use atMost or atLeast"
            elif flaw := self._scalar(limit, shape, (*place, key), section):
                yield (*place, key), flaw
        most, least = (quantities.parse(bounds.get(key)) for key in BOUNDS)
        if most is not None and least is not None and least > most:
            yield place, "atLeast is above atMost"

    def _scalar(self, value: Any, shape: Shape, place: Place, section: str) -> str | None:
        if isinstance(value, str) and "${" in value and shape.type not in ("object", "map", "list"):
            if section != "literal":
                return _substitution_flaw(value, shape)
            if shape.rule is None and "conditions" not in place:
                return "substitution does not work in this field"
        if (shape.type == "string" or shape.quoted) and isinstance(value, int | float):
            return f'must be a string; put it in quotes: "{self.written(place) or value}"'
        flaw = scalar_flaw(value, shape)
        if flaw and isinstance(value, str):
            if scalar_flaw(typed(value, shape), shape) is None:
                return f"{flaw}; remove the quotes"
            return flaw + suggestion(value, filter(None, shape.enum))
        if flaw and isinstance(value, dict) and shape.type in BOUNDED:
            return f"{flaw}, or under enforce a map of atMost and atLeast"
        return flaw


def within(shape: Shape, section: str) -> str:
    """Return the section for what lies inside a value. There are no bounds inside one that merges whole."""
    return "defaults" if section == "enforce" and shape.whole and not shape.entries else section


def _substitution_flaw(value: str, shape: Shape) -> str | None:
    try:
        parts = references.parse(value)
    except references.BadReference as error:
        return str(error)
    if shape.type in ("integer", "number", "boolean") and len(parts) > 1:
        return f"must be {_TYPES[shape.type][1]}, or one whole substitution"
    texts = [part if isinstance(part, str) else part.fallback for part in parts]
    if None not in texts and (flaw := scalar_flaw(typed("".join(filter(None, texts)), shape), shape)):
        return flaw if all(isinstance(part, str) for part in parts) else f"with its fallback it {flaw}"
    return None
