"""Turns a record's entries into remembered values, and checks them on the way."""

import contextlib
from collections.abc import Iterable, Sequence
from copy import replace
from typing import Any, get_args

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import authors_view
from webhook.engine.cache import Cache, Weighed
from webhook.engine.model import Part, Remembered
from webhook.engine.sources import Context, Sources
from webhook.policy import kuberay, references, substitution, validation
from webhook.policy.model import Absent, ListEdit, Role, is_teams, weakest_rank
from webhook.policy.shapes import Shape
from webhook.policy.substitution import Template, Unresolved
from webhook.records import BadRecord
from webhook.workloads import clusters, pod_lists, pods
from webhook.workloads.kinds.adapter import PartType

# Tenants can write a record, so it must not buy more work than a real one.
_MOST_ENTRIES = 50_000
_DEEPEST = 32
_METADATA = ("labels", "annotations")
_TIED = (("labels",), (*clusters.POD, "nodeSelector"), (*clusters.POD, "tolerations"))


class _Entry(Weighed):
    def __init__(self, text: str, part_type: PartType) -> None:
        shape = kuberay.GROUP if part_type.location else kuberay.OBJECTS[part_type.kind]
        self.value = _remembered(records.parse_entry(text), text, shape)
        self.size = 16 * len(text)


class RememberedSet(Weighed):
    """One set of a record. Raises BadRecord."""

    def __init__(self, cache: Cache, data: bytes, part_type: PartType) -> None:
        # Sets differ in few of their entries, so each entry is read once.
        read = [(cache.get(_Entry, text, part_type).value, text) for text in records.entry_texts(data)]
        self.values = tuple(each for each, _ in read if each)
        self.unknown = tuple(text for each, text in read if not each)
        """The entries that only a later release can apply."""
        fields = {each.path for each in self.values if not isinstance(each.value, Absent)}
        if any(path[:length] in fields for path in fields for length in range(1, len(path))):
            raise BadRecord("one entry lies inside another")
        self.ordinary = not any(each.restored or each.released for each in self.values)
        self.has_teams = any(each.from_team for each in self.values)
        self.has_overrides = any(each.was is not None for each in self.values)
        self.in_containers = any(step in pods.CONTAINER_LISTS for each in self.values for step in each.path)
        self.reads_metadata = any(map(metadata_read, self.values))
        self._containers: Path = (*(part_type.pod or ()), "containers")
        self._named = {path[len(self._containers)] for path in fields if self._is_in_container(path)}
        self.size = 2 * len(data) + sum(map(authors_view.weight, self.values))

    def fitting(self, stored: Json) -> tuple[Remembered, ...]:
        """Return the values that can be ours in a stored part.

        We never address the first container by its name. If an entry does, that container was moved to the
        front while we were off, and all of it is the author's.
        """
        first = paths.named(paths.get(stored, (*self._containers, 0, "name")) or "") if self._named else None
        if first not in self._named:
            return self.values
        start = (*self._containers, first)
        return tuple(each for each in self.values if each.path[: len(start)] != start)

    def _is_in_container(self, path: Path) -> bool:
        depth = len(self._containers)
        return path[:depth] == self._containers and len(path) > depth and path[depth] != 0


def metadata_read(remembered: Remembered) -> list[Path]:
    """Return the labels and annotations that a value was made from."""
    references = remembered.value.references if isinstance(remembered.value, Template) else ()
    return [("metadata", each.source, each.key) for each in references if each.source in _METADATA]


def by_part(record: records.Record, object_parts: Iterable[Part], cache: Cache) -> dict[str, RememberedSet]:
    """Return the set for each of these parts that has one. Raises BadRecord."""
    types = {part.key: part.type for part in object_parts}
    found: dict[str, RememberedSet] = {}
    work = 0
    for each in record.sets:
        data = bytes(each.entries)
        by_type: dict[PartType, RememberedSet] = {}
        for key in each.parts:
            if (part_type := types.get(key)) is not None:
                if part_type not in by_type:
                    by_type[part_type] = cache.get(RememberedSet, cache, data, part_type)
                found[key] = by_type[part_type]
                work += len(found[key].values)
                if work > _MOST_ENTRIES:
                    raise BadRecord("the record is too large")
    return found


def given(remembered: Remembered, context: Context, part: Part) -> Any:
    """Return the value that an entry stands for in a part, or None if its template cannot be filled in."""
    return derived(remembered, context, part) if remembered.given is None else remembered.given


def derived(remembered: Remembered, context: Context, part: Part) -> Any:
    """Return what an entry's template gives in a part, or None if it cannot be filled in."""
    try:
        return remembered.value.resolve(Sources(context, part, part.sent))
    except Unresolved:
        return None


def following_containers(
    values: Sequence[Remembered], part: Part, stored: Json, cache: Cache
) -> dict[Remembered, Remembered] | None:
    """Where an update puts another container first, map each value to one that stays with its container.

    The first container is addressed by position and the others by name, so their paths change.
    """
    if part.type.pod is None:
        return None
    start = (*part.type.pod, "containers")
    was, now = paths.get(stored, (*start, 0, "name")), paths.get(part.sent, (*start, 0, "name"))
    if was == now or was is None or now is None:
        return None
    first, old_first, new_first = (*start, 0), (*start, paths.named(was)), (*start, paths.named(now))
    if paths.get(part.sent, old_first) is None and paths.get(stored, new_first) is None:
        return None  # The first container has only been renamed.
    # A sidecar of ours that now comes first is the Ray container, and so the author's.
    is_sidecar = any(each.path == (*new_first, "name") for each in values)
    targets = {first: old_first, new_first: None if is_sidecar else first}
    result = {}
    for each in values:
        container, rest = each.path[: len(first)], each.path[len(first) :]
        if (target := targets.get(container, container)) is not None:
            result[each] = each if target == container else cache.get(_moved, each, (*target, *rest))
    return result


def _moved(value: Remembered, path: Path) -> Remembered:
    return replace(value, path=path, entry=records.amended(value.entry, path=records.steps_of(path)))


def _remembered(entry: records.Entry, text: str, shape: Shape) -> Remembered | None:
    path = records.path_of(entry.path)
    origin = entry.origin and (records.path_of(entry.origin[0]), entry.origin[1])
    _check(entry, path, origin and origin[0], shape)
    own = records.entry_of(entry.items) if entry.items else entry
    value = Absent() if entry.absent and entry.was is not None else own.value
    if own.template is not None and not entry.absent:
        with contextlib.suppress(references.BadReference):
            value = Template(own.template, shape.at(path), own.frozen, earlier=own.value)
    list_edit: Any = entry.list_edit
    if value is None or list_edit not in get_args(ListEdit):
        return None
    if list_edit:
        _check_items(entry, substitution.source_of(value), path, shape.at(path))
    elif path[-2:-1] == ("tolerations",) and isinstance(entry.value, dict) and entry.was is None:
        # Release 0.1.0 told tolerations apart without their values.
        path = (*path[:-1], paths.item_of(entry.value, pods.TOLERATION_IDENTITY))
    role: Any = entry.role if entry.role in get_args(Role) else ""
    return Remembered(
        path=path,
        value=value,
        given=value if entry.absent else entry.value,
        policy=entry.policy,
        rank=weakest_rank(entry.policy),
        enforced=own.enforced,
        role=role,
        origin=origin,
        was=entry.was,
        mirrored=_was_mirrored(entry),
        restored=entry.restored,
        released=entry.released,
        entry=text,
        list_edit=list_edit,
        from_team=entry.team or is_teams(entry.policy),
    )


def _was_mirrored(entry: records.Entry) -> bool:
    if entry.mirrored is not None or entry.path[-1] != "image":
        return bool(entry.mirrored)
    # Release 0.1.0 did not say. A mirror keeps the tag or digest.
    old, new = (str(image).rpartition("/")[2].partition(":")[2] for image in (entry.was, entry.value))
    return old == new


def _check(entry: records.Entry, path: Path, source: Path | None, shape: Shape) -> None:
    for each in (path,) if source is None else (path, source[:-1] if source[-1:] == (0,) else source):
        if not 0 < len(each) <= _DEEPEST or not _leads_somewhere(each, shape):
            raise BadRecord("an entry's path names no field")
    if source is not None and not any(path[: len(start)] == start for start in _TIED):
        raise BadRecord("an entry ties a field that no label selector sets")
    if entry.absent and not (isinstance(path[-1], str) or (path[-1] and isinstance(entry.was, list))):
        raise BadRecord("a removal does not list its items")
    if entry.was is None:
        return
    step = path[-1]
    removes_items = entry.absent and not isinstance(step, str)
    if removes_items and len(entry.was) > records.MOST_REMOVED_ITEMS:
        raise BadRecord("a removal lists too many items")
    for was in entry.was if removes_items and isinstance(entry.was, list) else [entry.was]:
        if any(validation.mistyped(was, shape.at(path))) or (
            not isinstance(step, str) and not (isinstance(was, dict) and paths.find([was], step) == 0)
        ):
            raise BadRecord("an overridden value does not fit its field")


def _check_items(entry: records.Entry, items: Any, path: Path, shape: Shape) -> None:
    rule = pod_lists.rule_for(path)
    if (
        shape.type != "list"
        or rule is None
        or (entry.list_edit == "remove" and not isinstance(rule, pod_lists.SetRule))
    ):
        raise BadRecord("an entry edits a field that is no list that adds up")
    is_map = shape.at((0,)).type == "object"
    if not isinstance(items, list) or any(
        isinstance(each, list) or isinstance(each, dict) != is_map for each in items
    ):
        raise BadRecord("an entry's items do not fit its list")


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
