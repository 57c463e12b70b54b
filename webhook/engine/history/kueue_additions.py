"""Keeps what Kueue added to a workload's templates when it admitted it, such as its flavor's nodes.

A re-apply would erase that from the worker groups: new pods would leave the flavor, and a RayService
would roll. Kueue's updates are the only ones to change a template without reaching us. So the record
lists the keys that each template had otherwise, and any further key in the stored one is Kueue's.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine.merge.plan import Merged
from webhook.engine.model import Part

_MAPS = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"))
_LISTS = {("spec", "tolerations"): ("key", "effect"), ("spec", "schedulingGates"): ("name",)}
# Kueue adds a few. Each one that is put back costs a copy of its map or list.
_MOST_KEYS = 100


def put_back(authored: Json, stored: Json, not_kueues: list[str]) -> tuple[Json, dict[str, Any]]:
    """Return a group with each of Kueue's keys that it has no value for, and all that Kueue added."""
    known, group = set(not_kueues), authored
    added = [(name, path, value) for name, path, value in _keys(stored) if name not in known]
    for _, path, value in added[:_MOST_KEYS]:
        if paths.get(authored, path) is None:
            if not isinstance(path[-1], str):
                path, value = path[:-1], [*(paths.get(group, path[:-1]) or ()), value]
            group = paths.put(group, path, value)
    return group, {name: value for name, _, value in added}


def others(groups: Sequence[Part], merged: Sequence[Merged]) -> dict[str, list[str]]:
    """Return each group's keys that are not Kueue's."""
    result = {}
    for part, each in zip(groups, merged, strict=True):
        added = (part.memory and part.memory.kueue_additions) or EMPTY
        result[part.key] = sorted({name for name, _, value in _keys(each.value) if added.get(name) != value})
    return result


def _keys(group: Json | None) -> Iterator[tuple[str, Path, Any]]:
    """Yield each key that Kueue could have added: its name in the record, its path and its value."""
    for field in _MAPS:
        for key, value in (paths.get(group, ("template", *field)) or EMPTY).items():
            yield f"{field[-1]}:{key}", ("template", *field, key), value
    for field, identity in _LISTS.items():
        for item in paths.get(group, ("template", *field)) or ():
            step = paths.item_of(item, identity)
            yield ":".join((field[-1], *(value for _, value in step))), ("template", *field, step), item
