"""Paths into Kubernetes objects that survive a reordering of their lists.

Edits never change their input: they copy what lies along the path and share the rest.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Final

Json = dict[str, Any]

Item = tuple[tuple[str, Any], ...]
"""A list item by its identity, such as `(("name", "RAY_ADDRESS"),)`."""

Step = str | int | Item
Path = tuple[Step, ...]

EMPTY: Final[Mapping[str, Any]] = {}

_SHORT: Final = 16


def named(name: str) -> Item:
    return (("name", name),)


def item_of(value: Json, identity: Iterable[str]) -> Item:
    """Return the step that finds a list item by these fields."""
    return tuple((field, value.get(field) or "") for field in identity)


def label(key: str) -> Path:
    return ("metadata", "labels", key)


def annotation(key: str) -> Path:
    return ("metadata", "annotations", key)


def find(items: list[Any], step: int | Item) -> int | None:
    """Return an item's index. Among duplicates it is the last, which is the one that takes effect."""
    if isinstance(step, int):
        return step if step < len(items) else None
    # mypyc cannot compile a loop over `reversed` of a list[Any].
    for index in range(len(items) - 1, -1, -1):
        item = items[index]
        for field, value in step:
            if (item.get(field) or "") != value:
                break
        else:
            return index
    return None


class Finder:
    """Does `find` in one list, for a caller with many steps to look up. A long list is indexed once."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items
        self._indexes: dict[tuple[str, ...], dict[Any, int]] = {}

    def find(self, step: int | Item) -> int | None:
        items, indexes = self._items, self._indexes
        if isinstance(step, int) or len(items) <= _SHORT:
            return find(items, step)
        identity, is_single = tuple([field for field, _ in step]), len(step) == 1
        if identity not in indexes:
            columns = [[item.get(field) or "" for item in items] for field in identity]
            # Keys that are no tuples make the index of a long list three times as quick to build.
            keys = columns[0] if is_single else zip(*columns, strict=True)
            indexes[identity] = dict(zip(keys, itertools.count()))
        return indexes[identity].get(step[0][1] if is_single else tuple([value for _, value in step]))


def get(document: Any, path: Path) -> Any:
    """Return the value at a path, or None where there is none."""
    for step in path:
        if type(document) is dict:
            members: dict[Any, Any] = document
            document = members.get(step)
        elif (
            type(document) is not list
            or isinstance(step, str)
            or not document
            or (index := 0 if step == 0 else find(document, step)) is None
        ):
            return None
        else:
            document = document[index]
    return document


def put(document: Any, path: Path, value: Any) -> Any:
    """Return a copy with the value at the path. List items along the path must exist."""
    if not path:
        return value
    step = path[0]
    if isinstance(step, str):
        members: Json = document.copy() if document else {}
        members[step] = put(members.get(step), path[1:], value)
        return members
    index = find(document, step)
    if index is None:
        raise KeyError(show(path))
    return [*document[:index], put(document[index], path[1:], value), *document[index + 1 :]]


def remove(document: Any, path: Path) -> Any:
    """Return a copy without the value at the path, which must exist, and without what that leaves empty."""
    step = path[0]
    key: Any = step if isinstance(step, str) else find(document, step)
    result = document.copy()
    if len(path) > 1:
        rest = remove(document[key], path[1:])
        if rest:
            result[key] = rest
            return result
    del result[key]
    return result


def show(path: Path) -> str:
    """Write a path as people do: `template.spec.containers[0].env[RAY_ADDRESS]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif not isinstance(step, str):
            text += "[" + ":".join(str(value) for _, value in step if value != "") + "]"
        elif "." in step or "/" in step:
            text += f"[{step}]"
        else:
            text += f".{step}"
    return text.removeprefix(".")
