"""Takes our earlier values out of a part, which leaves it as its author wrote it."""

from collections.abc import Sequence
from copy import replace
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import parts, team_values
from webhook.engine.cache import Cache, Weighed
from webhook.engine.model import Part, Remembered, Target
from webhook.policy.model import Absent
from webhook.workloads import pods
from webhook.workloads.kinds.adapter import PartType

# KubeRay before 1.4 requires this map even when it is empty.
_KEPT_WHEN_EMPTY = "rayStartParams"


def as_stored(part: Part, cache: Cache) -> Part:
    """Return the stored counterpart of a part that exists already, with its author's view."""
    stored = part.stored or {}
    views = part.memory.stored_views if part.memory else {}
    if part.key not in views:
        views[part.key] = without(stored, part.memory.held if part.memory else (), part.type, cache)
    authored = views[part.key]
    old = Part(part.key, part.type, part.group, part.pointer, stored, authored, authored)
    if part.with_teams is None:
        return old
    return replace(
        old, with_teams=team_values.added_to(authored, stored, part.memory.held if part.memory else ())
    )


def all_stored(target: Target, new: Sequence[Part]) -> list[Part]:
    """Return the stored object's parts. Those that the update keeps have their author's view."""
    known = {part.key: as_stored(part, target.cache) for part in new if part.memory}
    return [known.get(part.key, part) for part in parts.split(target.kind, target.old or {})]


def without(value: Json, remembered: tuple[Remembered, ...], part_type: PartType, cache: Cache) -> Json:
    """Return a part's value as its author wrote it, given the values in it that are ours."""
    if not remembered:
        return value
    eraser = cache.get(_Eraser, cache, remembered, part_type, 0)
    authored: Json = eraser.erase(value) or {}
    for removal in eraser.removals:
        authored = _with_removed(authored, removal)
    return authored


def _with_removed(value: Json, removal: Remembered) -> Json:
    """Put back what `enforce` took out, so that a policy matches as it did then."""
    path, is_item = removal.path, not isinstance(removal.path[-1], str)
    containers = [path[: at + 1] for at, step in enumerate(path[:-1]) if not isinstance(step, str)]
    if paths.get(value, path) is not None or any(paths.get(value, each) is None for each in containers):
        return value
    restored = [*(paths.get(value, path[:-1]) or ()), *removal.was] if is_item else removal.was
    result: Json = paths.put(value, path[:-1] if is_item else path, restored)
    return result


def adds_container(path: Path) -> bool:
    """Whether this is the path of a sidecar's name, which stands for the sidecar itself."""
    return path[-1] == "name" and len(path) > 2 and path[-3] in pods.CONTAINER_LISTS


class _Eraser(Weighed):
    """Takes remembered values out of a part in one walk."""

    def __init__(
        self, cache: Cache, remembered: Sequence[Remembered], part_type: PartType, depth: int
    ) -> None:
        below: dict[Any, list[Remembered]] = {}
        self.removals = [each for each in remembered if type(each.value) is Absent]
        self._values: list[tuple[Any, Any]] = []
        self._left_over: tuple[str, ...] = ()
        for each in remembered:
            path = each.path
            if type(each.value) is Absent:
                continue
            if len(path) > depth + 1:
                below.setdefault(path[depth], []).append(each)
            elif adds_container(path):
                self._left_over = ("name", *part_type.filled_in_containers)
            else:
                self._values.append(
                    (path[depth], part_type.filled_in.get(path) if each.was is None else each.was)
                )
        steps = sorted(below, key=lambda step: step == 0)
        # The groups of a cluster differ in few of their values, and share the erasers for the others.
        self._inner: list[tuple[Any, _Eraser]] = [
            (step, cache.get(_Eraser, cache, tuple(below[step]), part_type, depth + 1)) for step in steps
        ]
        self.size = 0 if depth else sum(map(weight, remembered))

    def erase(self, value: Any) -> Any:
        """Return the value as its author wrote it, or None if all of it was ours."""
        return (self._from_map(value) if type(value) is dict else self._from_list(value)) or None

    def _from_map(self, value: Json) -> Json | None:
        result = value.copy()
        for key, was in self._values:
            if was is None:
                result.pop(key, None)
            elif key in result:
                result[key] = was
        for key, inner in self._inner:
            if key not in result:
                continue
            if (rest := inner.erase(result[key])) is not None:
                result[key] = rest
            elif key == _KEPT_WHEN_EMPTY:
                result[key] = {}
            else:
                del result[key]
        # A container that we added is ours, unless the author has added to it.
        if self._left_over and all(key in self._left_over or not rest for key, rest in result.items()):
            return None
        return result

    def _from_list(self, items: list[Any]) -> list[Any]:
        result, finder = items.copy(), paths.Finder(items)
        for step, was in self._values:
            if (index := finder.find(step)) is not None and result[index] is not None:
                result[index] = was
        for step, inner in self._inner:
            if step == 0:
                # The first container goes last, since it is the first of those that the author wrote.
                result = [item for item in result if item is not None]
            if (index := finder.find(step)) is not None and result[index:] and result[index] is not None:
                result[index] = inner.erase(result[index])
        return [item for item in result if item is not None]


def weight(remembered: Remembered) -> int:
    """Estimate the bytes that a remembered value takes, decoded and compiled."""
    return 1024 + 16 * len(remembered.entry)
