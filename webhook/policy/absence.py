"""`absent: true`, by which `enforce` removes a field or an item of a list."""

from dataclasses import replace
from typing import Any

from webhook.documents.paths import Item, Json
from webhook.policy import shapes
from webhook.policy.shapes import Shape
from webhook.workloads import pod_lists, pods

KEY = "absent"

_Place = tuple[str | int, ...]

_ONLY_ENFORCE = (
    "absent works only under enforce, and not inside a value that merges whole, such as a volume or a probe"
)
_NEEDED: tuple[_Place, ...] = (
    ("template",),
    ("template", "spec"),
    ("submitterPodTemplate", "spec"),
    ("spec", "containers"),
    ("rayContainer",),
)
# The fields that name an item of a list that adds up. A list of plain values has `value`.
_NAMING = {"envFrom": ("configMapRef", "secretRef"), "options": ("name",), "sysctls": ("name",)}


def is_marked(value: Any, shape: Shape) -> bool:
    """Whether a value or an item says `absent`. In a map of strings that can also be an ordinary key."""
    if not isinstance(value, dict) or KEY not in value:
        return False
    return shape.type not in ("map", "any") or isinstance(value[KEY], bool)


def unmarked(item: Json) -> Json:
    """Return what names a marked item."""
    return {key: value for key, value in item.items() if key != KEY}


def field_flaw(value: Json, shape: Shape, place: _Place, section: str) -> str | None:
    """Say why a marked field cannot be removed, if it cannot."""
    if flaw := _flaw(value, place, section):
        return flaw
    if len(value) > 1:
        return "{absent: true} stands in place of a whole value; write it under the field to remove"
    if place[-3:] == ("submitterPodTemplate", "spec", "restartPolicy"):
        return "a Job needs a restartPolicy; enforce Never or OnFailure"
    in_container = place[-2] == "rayContainer" or place[-3] in pods.CONTAINER_LISTS
    if (
        shape.required
        or len(place) == 3
        or (len(place) == 4 and place[2] == "metadata")
        or (shape.type != "string" and any(place[-len(end) :] == end for end in _NEEDED))
        or (in_container and place[-1] in ("name", "image"))
    ):
        return "this cannot be removed as a whole; write absent under the fields or in the items to remove"
    return None


def item_flaw(item: Json, of: Shape, place: _Place, section: str) -> str | None:
    """Say why a marked item of a list cannot be removed, if it cannot."""
    if flaw := _flaw(item, place, section):
        return flaw
    if of.entries:
        return "write absent under the fields or in the items to remove"
    naming = naming_shape(of, place[:-1])
    if naming is None:
        return "the items of this list have no names; remove all of it with {absent: true}"
    if extra := [key for key in item if key != KEY and key not in naming.fields]:
        return f"an item to remove has only {', '.join(naming.fields)}; leave {extra[0]} out"
    if len(item) == 1:
        return f"say which item to remove, by {', '.join(naming.fields)}"
    if item.get("name") == "*" and place[-2] == "containers":
        return "a pod needs its containers; name the one to remove"
    return None


def naming_shape(of: Shape, place: _Place) -> Shape | None:
    """Return the shape of what names an item of a list, or None if nothing does."""
    item = of.item or shapes.ANY
    if of.identity:
        keys = (*of.identity, "operator") if place[-1] == "tolerations" else of.identity
    elif isinstance(pod_lists.rule_for(place), pod_lists.SetRule):
        if item.type != "object":
            return shapes.record(value=shapes.required(item))
        keys = _NAMING[str(place[-1])]
    else:
        return None
    return shapes.record(**{key: replace(item.fields[key], required=False) for key in keys})


def step_of(item: Json, of: Shape) -> Item:
    """Return the step that finds every item that a marked one names. Only its first field always counts."""
    first, *others = of.identity
    return (
        (first, item.get(first) or ""),
        *((key, item[key]) for key in others if item.get(key) is not None),
    )


def _flaw(value: Json, place: _Place, section: str) -> str | None:
    if section != "enforce":
        return _ONLY_ENFORCE
    if len(place) < 3 or place[2] not in ("metadata", "spec", "groups"):
        return "absent works only under metadata, spec and groups"
    return None if value[KEY] is True else "absent can only be true; to keep something, leave absent out"
