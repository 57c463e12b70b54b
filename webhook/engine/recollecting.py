"""Turns a record's entries back into settings, and takes their values out of an object."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import records, scopes
from webhook.engine.plans import Plan
from webhook.engine.scopes import Scope
from webhook.policy import kuberay, references, validation
from webhook.policy.model import Role, Setting, weakest_rank
from webhook.policy.shapes import Shape
from webhook.policy.substitution import Template
from webhook.workloads import clusters, pods

# Tenants can write a record, so it must not buy more work than a real one.
_MOST_ENTRIES = 200_000
_LONGEST_KEPT = 8 * 1024

# KubeRay before 1.4 requires this map even when it is empty.
_KEPT_WHEN_EMPTY = "rayStartParams"
_DEEPEST = 32
_TIED = (("labels",), (*clusters.POD, "nodeSelector"), (*clusters.POD, "tolerations"))


class Recorded:
    """One set of a record."""

    def __init__(self, data: bytes, place: str) -> None:
        shape = kuberay.OBJECTS.get(place, kuberay.GROUP)
        self.place = place
        self.stored_at: dict[Setting, Path] = {}
        """Where the stored object has a value, if not at its setting's path."""
        self.values: list[tuple[Setting, Any]] = []
        """Each setting, with the value that it gave, or None if its template tells."""
        self.entries: dict[Setting, records.Entry] = {}
        self.unknown: list[str] = []
        """The entries that only a later release can apply."""
        for entry, text in records.entries(data):
            path = records.path_of(entry.path)
            origin = entry.origin and (records.path_of(entry.origin[0]), entry.origin[1])
            _check(entry, path, origin and origin[0], shape)
            value = entry.value
            with contextlib.suppress(references.BadReference):
                if entry.template is not None:
                    value = Template(entry.template, shape.at(path), entry.frozen)
            if value is None:
                self.unknown.append(text)
                continue
            role: Any = entry.role if entry.role in get_args(Role) else ""
            rank = weakest_rank(entry.policy)
            setting = Setting(
                path, value, entry.policy, rank, "", entry.enforced, role, "", origin, text, entry.was
            )
            self.values.append((setting, entry.value))
            self.entries[setting] = entry
        self.settings = [setting for setting, _ in self.values]
        fields = {setting.path for setting in self.settings}
        if any(path[:length] in fields for path in fields for length in range(1, len(path))):
            raise records.BadRecord("one entry lies inside another")
        self.plain = not any(each.restored or each.released for each in self.entries.values())

    @functools.cached_property
    def pinned(self) -> "Pinned":
        return Pinned(self.settings, self.place)

    @functools.cached_property
    def _eraser(self) -> "Eraser":
        return Eraser(self.settings, self.place)

    def erase(self, document: Json, held: list[Setting]) -> Json:
        """Return a scope without the values of those of these settings that it holds."""
        return (self._eraser if len(held) == len(self.settings) else Eraser(held, self.place)).erase(
            document
        ) or {}


def _check(entry: records.Entry, path: Path, source: Path | None, shape: Shape) -> None:
    for each in (path,) if source is None else (path, source):
        if not 0 < len(each) <= _DEEPEST or not _leads_somewhere(each, shape):
            raise records.BadRecord("an entry's path names no field")
    if source is not None and not any(path[: len(start)] == start for start in _TIED):
        raise records.BadRecord("an entry ties a field that no label selector sets")
    if entry.was is None:
        return
    step = path[-1]
    if any(validation.mistyped(entry.was, shape.at(path))) or (
        not isinstance(step, str) and not (isinstance(entry.was, dict) and paths.find([entry.was], step) == 0)
    ):
        raise records.BadRecord("an overridden value does not fit its field")


def _leads_somewhere(path: Path, shape: Shape) -> bool:
    for step in path:
        if shape.type != "any" and shape.type not in (
            ("object", "map") if isinstance(step, str) else ("list",)
        ):
            return False
        shape = shape.at((step,))
        if not isinstance(step, str) and shape.type not in ("object", "any"):
            return False
    return True


class Pinned:
    """Earlier values, ready to be put back."""

    def __init__(self, settings: list[Setting], place: str) -> None:
        self.settings = settings
        self.plan = Plan((each for each in settings if each.origin is None), place)
        tied: dict[tuple[Path, str], list[Setting]] = {}
        for setting in settings:
            if setting.origin:
                tied.setdefault(setting.origin, []).append(setting)
        self.ties = [(origin, Plan(each, place)) for origin, each in tied.items()]

    def put_back(self, scope: Scope, plan: Plan | None = None) -> None:
        (plan or self.plan).start(scope)
        for (source, value), tie in self.ties:
            if paths.get(scope.final, source) == value:
                tie.add(scope)


_kept = functools.lru_cache(maxsize=128)(Recorded)


def by_scope(record: records.Record, parts: list[Scope]) -> dict[str, Recorded]:
    """Return the sets of a record that concern these scopes. Raises BadRecord."""
    places = {scope.key: scope.place for scope in parts}
    found: dict[str, Recorded] = {}
    work = 0
    for each in record.sets:
        data = bytes(each.entries)
        read: dict[str, Recorded] = {}
        for key in each.scopes:
            if (place := places.get(key)) is not None:
                if place not in read:
                    read[place] = (_kept if len(data) <= _LONGEST_KEPT else Recorded)(data, place)
                found[key] = read[place]
                work += len(read[place].values)
        if work > _MOST_ENTRIES:
            raise records.BadRecord("the record is too large")
    return found


class Eraser:
    """Takes the values of some settings out of a scope that holds them all, in one walk."""

    def __init__(self, settings: Iterable[Setting], place: str, depth: int = 0) -> None:
        below: dict[Any, list[Setting]] = {}
        self._values: list[tuple[Any, Any]] = []
        self._left_over: tuple[str, ...] | None = None
        for setting in settings:
            path = setting.path
            if len(path) > depth + 1:
                below.setdefault(path[depth], []).append(setting)
            elif adds_container(path):
                self._left_over = ("name", *pods.FILLED_IN_CONTAINERS) if place == "Pod" else ("name",)
            else:
                self._values.append(
                    (path[depth], scopes.filled_in(place, path) if setting.was is None else setting.was)
                )
        # The first container goes last, since taking it out moves the others.
        steps = sorted(below, key=lambda step: step == 0)
        self._inner = [(step, Eraser(below[step], place, depth + 1)) for step in steps]

    def erase(self, value: Any) -> Any:
        """Return the value as its author wrote it, or None if all of it was ours."""
        result = value.copy()
        for step, was in self._values:
            key = step if type(step) is str else paths.find(result, step)
            if key is None or (type(key) is str and key not in result):
                continue  # Two entries name one field.
            if was is None:
                del result[key]
            else:
                result[key] = was
        for step, inner in self._inner:
            key = step if type(step) is str else paths.find(result, step)
            if key is None or (type(key) is str and key not in result):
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
        return result or None


def follow_containers(recorded: Recorded, stored: Json, incoming: Json) -> Recorded:
    """Return a set whose entries stay with their containers, where an update has put another one first."""
    if recorded.place == "RayCluster":
        return recorded
    start = (*pods.SPECS.get(recorded.place, clusters.POD), "containers")
    was, now = (paths.get(each, (*start, 0, "name")) for each in (stored, incoming))
    if was == now or was is None or now is None:
        return recorded
    depth, moved = len(start), paths.get(incoming, (*start, paths.named(was))) is not None
    if not moved and paths.get(stored, (*start, paths.named(now))) is None:
        return recorded  # The first container has only been renamed.
    paths_now: dict[Setting, Path | None] = {}
    is_added = any(each.path == (*start, paths.named(now), "name") for each in recorded.settings)
    for setting in recorded.settings:
        path: Path | None = setting.path
        if setting.path[: depth + 1] == (*start, 0):
            path = (*start, paths.named(was), *setting.path[depth + 1 :]) if moved else None
        elif setting.path[: depth + 1] == (*start, paths.named(now)):
            # A sidecar of ours that now comes first is the Ray container, and so the author's.
            path = None if is_added else (*start, 0, *setting.path[depth + 1 :])
        paths_now[setting] = path
    texts = [records.amended(s.entry, path=records.steps_of(p)) for s, p in paths_now.items() if p]
    result = Recorded(f"[{','.join((*texts, *recorded.unknown))}]".encode(), recorded.place)
    before = (setting.path for setting, path in paths_now.items() if path)
    result.stored_at = dict(zip(result.settings, before, strict=True))
    return result


def adds_container(path: Path) -> bool:
    return path[-1] == "name" and path[-3:-2] in (("containers",), ("initContainers",))


def weight(document: Json, recorded: Recorded) -> int:
    """Estimate the work of looking for a set's values in a scope."""
    count = len(recorded.values)
    return count * len(msgspec.json.encode(document)) if count > 16 else 0
