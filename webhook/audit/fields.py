"""Fields as people name them: `spec.workerGroupSpecs[gpu].template.spec.nodeSelector[example.com/pool]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.policy import kuberay, validation
from webhook.policy.shapes import ANY, Shape

_STEP = re.compile(r"\[([^\]]*)\]|(?:^|\.)([^.\[\]]+)")
_GROUPS = "workerGroupSpecs"


class FieldError(Exception):
    """A misspelt or malformed field name. Calling it absent would let a wrong test case pass."""


@dataclass(frozen=True)
class Difference:
    path: Path
    before: Any
    after: Any

    @property
    def field(self) -> str:
        return paths.show(self.path)


def lookup(manifest: Json, field: str) -> tuple[Path, Any]:
    """Return a field's path and its value, which is None if it is absent."""
    if not field or _STEP.sub("", field):
        raise FieldError("not a field; write it like spec.workerGroupSpecs[gpu].labels[ray.io/market-type]")
    path: Path = ()
    value: Any = manifest
    shape = kuberay.OBJECTS.get(manifest["kind"], ANY)
    for bracketed, dotted in _STEP.findall(field):
        word = bracketed or dotted
        if shape.type == "list" or isinstance(value, list):
            index = _index(value or [], word, _identity(path, shape))
            if index is None and path[-1] == _GROUPS:
                raise FieldError(f"there is no worker group {word}")
            value = None if index is None else value[index]
            path, shape = (*path, index or 0), shape.at((0,))
            continue
        if dotted and "/" in word:
            raise FieldError("put a key with dots or a slash in brackets, like labels[ray.io/market-type]")
        value = value.get(word) if isinstance(value, dict) else None
        if value is None and word not in shape.fields and (hint := validation.suggestion(word, shape.fields)):
            raise FieldError(f"unknown field {word}{hint}")
        path, shape = (*path, word), shape.at((word,))
    return path, value


def changes(before: Json, after: Json) -> list[Difference]:
    """List the fields in which two versions of an object differ, apart from our record."""
    shape = kuberay.OBJECTS.get(after["kind"], ANY)
    return list(_changes(without_record(before), without_record(after), (), shape))


def without_record(manifest: Json) -> Json:
    for key in records.KEYS:
        if records.text_of(manifest, key) is not None:
            manifest = paths.remove(manifest, paths.annotation(key))
    return manifest


def _changes(before: Any, after: Any, path: Path, shape: Shape) -> Iterator[Difference]:
    if before == after:
        return
    old, new = _parts(before, path, shape), _parts(after, path, shape)
    if old is not None and new is not None and (old or new):
        for step in old | new:
            yield from _changes(old.get(step), new.get(step), (*path, step), shape.at((step,)))
    elif not equality.same(before, after, path) and not (old == new == {}):
        yield Difference(path, before, after)


def _parts(value: Any, path: Path, shape: Shape) -> dict[Any, Any] | None:
    """Take a value apart by key or by identity. None for one that changes as a whole."""
    if shape.atomic and path:
        return None
    if value is None or isinstance(value, dict):
        is_item = bool(path) and not isinstance(path[-1], str)
        return value if value is not None else None if is_item else {}
    if isinstance(value, list) and (identity := _identity(path, shape)):
        return {paths.item_of(each, identity): each for each in value}
    return None


def _identity(path: Path, shape: Shape) -> tuple[str, ...]:
    return ("groupName",) if path[-1] == _GROUPS else shape.identity


def _index(items: list[Any], word: str, identity: tuple[str, ...]) -> int | None:
    """Find an item by its identity, by the first part of that, or by its position."""
    for fields in (identity, identity[:1]) if identity else ():
        for index in reversed(range(len(items))):
            if paths.show((paths.item_of(items[index], fields),)) == f"[{word}]":
                return index
    return int(word) if re.fullmatch("[0-9]{1,9}", word) and int(word) < len(items) else None
