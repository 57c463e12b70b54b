"""The model of what a field may hold. Validation, merging and the JSON Schema all read it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from webhook.documents import names
from webhook.documents.paths import Json, Path

Type = Literal["string", "integer", "number", "boolean", "quantity", "port", "object", "map", "list", "any"]
Fields = Mapping[str, "Shape"]


@dataclass(frozen=True, eq=False)
class Shape:
    type: Type
    required: bool = False
    nullable: bool = True
    """Whether null may stand for a field that is left out."""
    description: str = ""

    define: Callable[[], Fields] = dict
    """Makes an object's fields. It is called on first use, so start-up builds only the shapes it needs."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Fields that exist but that a policy may not set here, each with the reason."""
    title: str = ""
    """The name under which the JSON Schema shares this shape."""
    shorthand: str = ""
    """A field whose value may stand for the whole object."""

    item: Shape | None = None
    item_at: Callable[[str], Shape] | None = None
    """For a map whose values differ by their key, gives one key's shape. It narrows `item`."""
    keys: names.Format | None = None
    key_rule: Callable[[str], str | None] | None = None
    """Says what else is wrong with a map's key."""
    identity: tuple[str, ...] = ()
    """The fields by which a list merges. A list without them is one value."""
    entries: bool = False
    """Whether a list holds entries of the policy, each of which applies by itself."""
    atomic: bool = False
    """Whether an object is the author's or the policy's, whole."""

    enum: tuple[str, ...] = ()
    format: names.Format | None = None
    minimum: int | None = None
    maximum: int | None = None
    quoted: bool = False
    """Whether a quantity must be a string."""
    rule: Callable[[Any], str | None] | None = None
    """Says what else is wrong with a value that has the right type. It may hold substitutions."""
    value_rule: Callable[[Any], str | None] | None = None
    """Like `rule`, but asked only once the value holds no substitution: at load, or in the request."""

    section: Literal["defaults", "enforce", "literal"] | None = None
    """From here down: substitutions, substitutions and bounds, or neither."""

    @functools.cached_property
    def fields(self) -> Fields:
        return self.define()

    @property
    def whole(self) -> bool:
        """Whether a value of this shape merges as one."""
        if self.type == "list":
            return not self.identity
        return self.atomic or self.type not in ("object", "map")

    def at(self, path: Path) -> Shape:
        """Return the shape of what lies at a path, or ANY if that is unknown."""
        shape = self
        for step in path:
            shape = (shape.member(step) if isinstance(step, str) else shape.item) or ANY
        return shape

    def member(self, key: str) -> Shape | None:
        """Return the shape of an object's field or of a map's value, or None if there is no such field."""
        return self.item_at(key) if self.item_at else self.fields.get(key) or self.item


def record(**fields: Shape) -> Shape:
    return Shape("object", define=lambda: fields)


def extended(shape: Shape, **fields: Shape) -> Shape:
    return replace(shape, define=lambda: {**shape.fields, **fields}, title="")


def refusing(shape: Shape, reasons: Mapping[str, str]) -> Shape:
    return replace(shape, refused={**shape.refused, **reasons}, title="")


def listed(item: Shape, *identity: str) -> Shape:
    return Shape("list", item=item, identity=identity)


def mapped(item: Shape, keys: names.Format | None = None) -> Shape:
    return Shape("map", item=item, keys=keys)


def one_of(*values: str) -> Shape:
    return Shape("string", enum=values)


def text(format: names.Format) -> Shape:
    return Shape("string", format=format)


def at_least(minimum: int) -> Shape:
    return replace(INTEGER, minimum=minimum)


def required(shape: Shape) -> Shape:
    return replace(shape, required=True)


def not_null(shape: Shape) -> Shape:
    """Refuse null where leaving a field out widens something.

    YAML leaves a null behind when a key's last item is commented out, or a template's variable is unset.
    """
    return replace(shape, nullable=False)


def literal(shape: Shape) -> Shape:
    return replace(shape, section="literal")


def described(description: str, shape: Shape) -> Shape:
    return replace(shape, description=description)


def exactly_one(*choices: str) -> Callable[[Json], str | None]:
    def rule(value: Json) -> str | None:
        given = sum(value.get(choice) is not None for choice in choices)
        return None if given == 1 else f"give exactly one of {', '.join(choices)}"

    return rule


def _not_ours(annotations: Json) -> str | None:
    ours = [key for key in annotations if key.startswith("raypolicy.io/")]
    return f"{ours[0]} belongs to raypolicy; no policy sets it" if ours else None


ANY = Shape("any")
STRING = Shape("string")
BOOLEAN = Shape("boolean")
NUMBER = Shape("number")
INTEGER = Shape("integer", minimum=-(2**31), maximum=2**31 - 1)
LONG = Shape("integer", minimum=0, maximum=2**63 - 1)
QUANTITY = Shape("quantity")
STRINGS = listed(STRING)
LABELS = mapped(text(names.LABEL_VALUE), names.LABEL_KEY)
ANNOTATIONS = mapped(STRING, names.LABEL_KEY)
METADATA = refusing(
    record(labels=LABELS, annotations=replace(ANNOTATIONS, rule=_not_ours)),
    dict.fromkeys(("name", "generateName", "namespace"), "no policy sets a name or a namespace"),
)
