"""Binds guards to the fields that a plan sets, so that a request runs only those that it could trip."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

from webhook.documents import paths
from webhook.documents.paths import Json, Path, Step
from webhook.engine.cache import Cache, Weighed
from webhook.engine.guards.gates import Gates
from webhook.engine.guards.rules import (
    ANY_CONTAINER,
    FACT,
    HEAD,
    SOME,
    SOME_CONTAINER,
    STEP,
    WORKER,
    Field,
    Guard,
    fact,
)
from webhook.engine.guards.table import GUARDS
from webhook.engine.merge.plan import FieldSet
from webhook.workloads import pod_builder, pods

View = list[Any]
"""What checks read: the object, its head, the part and the container at hand, the facts, and that part as
its author wrote it."""
OBJECT_SLOT: Final = 0
HEAD_SLOT: Final = 1
PART_SLOT: Final = 2
CONTAINER_SLOT: Final = 3
FACTS_SLOT: Final = 4
AUTHORED_SLOT: Final = 5
_OF_A_PART: Final = (PART_SLOT, CONTAINER_SLOT, AUTHORED_SLOT)


class Check(Weighed):
    """A guard for one field or list item, ready to run on any container.

    Its values are read in two steps, so that those which all groups share are read once for a cluster.
    """

    def __init__(self, guard: Guard, fields: tuple[Field, ...], every_group: bool) -> None:
        self.guard = guard
        self.provided = guard.provided
        self._test = guard.broken
        self.fields = fields
        self.every_group = every_group
        """Whether the setting that it checks bears on every group, not only on its own part."""
        self.on_head = all(field.where != WORKER for field in fields)
        read = [field for field in fields if field.form != "unread"]
        self._fixed: list[Any] = [field.path[0] if field.where == STEP else None for field in read]
        self._built = [(index, field) for index, field in enumerate(read) if field.form == "built"]
        places = [(index, *place) for index, field in enumerate(read) if (place := _place(field))]
        self._shared: list[tuple[int, int, Path]] = [each for each in places if each[1] not in _OF_A_PART]
        self._own: list[tuple[int, int, Path]] = [each for each in places if each[1] in _OF_A_PART]
        self.size = 1024 * len(fields)

    def shared_values(self, view: View) -> list[Any] | None:
        """Return the values that are the same for every part, or None if no part can have the fault."""
        if self.provided is not None and not self.provided(view[FACTS_SLOT]):
            return None
        values = self._fixed.copy()
        for index, slot, path in self._shared:
            value = getattr(view[slot], str(path[0])) if slot == FACTS_SLOT else paths.get(view[slot], path)
            if value is None and index == 0:
                return None
            values[index] = value
        for index, field in self._built:
            values[index] = functools.partial(_built, field, view)
        return values

    def broken(self, view: View, values: list[Any]) -> bool:
        """Complete what `shared_values` gave with the values of the part at hand, and test them."""
        for index, slot, path in self._own:
            value = paths.get(view[slot], path) if path else view[slot]
            if value is None and index == 0:
                return False
            values[index] = value
        return bool(self._test(*values))


def _place(field: Field) -> tuple[int, Path] | None:
    """Return the slot of a view and the path at which a field is read, if it is."""
    if field.where == FACT:
        return FACTS_SLOT, field.path
    if field.where == STEP or field.form == "built" or ANY_CONTAINER in field.path:
        return None
    if field.form == "authored":
        return AUTHORED_SLOT, field.path
    if SOME_CONTAINER in field.path:
        return CONTAINER_SLOT, field.path[field.path.index(SOME_CONTAINER) + 1 :]
    return _slot(field), field.path


ContainerCheck = tuple[Check, Path]
"""A check, and the path of the container that it is for, if any."""


class Checks(Weighed):
    """The checks for the values at some fields, or for their removal, filed by what each needs to be set."""

    def __init__(self, cache: Cache, fields: FieldSet, removed: bool) -> None:
        found: dict[tuple[Guard, tuple[Field, ...], bool, Path], tuple[Check, Path]] = {}
        for path in fields.paths:
            at = next((i + 1 for i, step in enumerate(path[:-1]) if step in pods.CONTAINER_LISTS), 0)
            # Containers that no guard names all have the same checks.
            general = (*path[:at], _ANY_OTHER, *path[at + 1 :]) if at and path[at] not in _NAMED else path
            for check, reads_container in cache.get(_bound, general, fields.part_type.name, removed):
                container = path[: at + 1] if reads_container else ()
                found.setdefault(
                    (check.guard, check.fields, check.every_group, container), (check, container)
                )
        self.size = fields.size + 512 * len(found)
        self.any = bool(found)
        self.compares_groups = any(fact("has_cpus") in check.fields for check, _ in found.values())
        self.ungated: list[ContainerCheck] = []
        filed: dict[tuple[int, bool], list[tuple[Path, ContainerCheck]]] = {}
        for bound in found.values():
            check = bound[0]
            gates = check.guard.when or check.fields[:1]
            if (check.guard.provided and not check.guard.when) or not all(map(_can_gate, gates)):
                self.ungated.append(bound)
                continue
            for gate in gates:
                slot = _slot(gate)
                filed.setdefault((slot, slot == PART_SLOT and check.every_group), []).append(
                    (gate.path, bound)
                )
        self.by_object = Gates(filed.get((OBJECT_SLOT, False), []))
        self.by_head = Gates(filed.get((HEAD_SLOT, False), []))
        self.by_part = Gates(filed.get((PART_SLOT, False), []))
        self.by_each_group = Gates(filed.get((PART_SLOT, True), []))
        """For the checks that a setting elsewhere calls for, and that need something in the group."""


def _can_gate(field: Field) -> bool:
    in_document = field.where not in (FACT, STEP) and field.form == "merged"
    return in_document and bool(field.path) and SOME_CONTAINER not in field.path


def _slot(field: Field) -> int:
    return PART_SLOT if field.per_group else HEAD_SLOT if field.where == HEAD else OBJECT_SLOT


def _bound(path: Path, part_type: str, removed: bool) -> list[tuple[Check, bool]]:
    checks = (
        _bind(g, f, path) for g, f in _candidates(path) if (f.blamed or removed) and f.lies_in(part_type)
    )
    return [(check, any(SOME_CONTAINER in field.path for field in check.fields)) for check in checks if check]


def _candidates(path: Path) -> Iterator[tuple[Guard, Field]]:
    for length in range(1, len(_start(path)) + 1):
        yield from _BY_START.get(path[:length], ())


def _start(path: Path) -> Path:
    """Return a path's leading keys, up to its first list item or wildcard."""
    for index, step in enumerate(path):
        if not isinstance(step, str) or step in (SOME_CONTAINER, SOME, ANY_CONTAINER):
            return path[:index]
    return path


def _bind(guard: Guard, trigger: Field, path: Path) -> Check | None:
    bound: dict[Step, Step] = {}
    for wanted, step in zip(trigger.path, path, strict=False):
        if wanted in (SOME_CONTAINER, SOME):
            bound[wanted] = step
        elif wanted not in (step, ANY_CONTAINER):
            return None
    if any(
        step in (SOME_CONTAINER, SOME) and step not in bound for field in guard.fields for step in field.path
    ):
        return None
    if guard.for_keys and not guard.for_keys(bound[SOME]):
        return None
    fields = tuple(replace(f, path=tuple(bound[s] if s == SOME else s for s in f.path)) for f in guard.fields)
    return Check(guard, fields, not trigger.per_group and any(field.per_group for field in fields))


def _built(field: Field, view: View) -> Json:
    if not (field.per_group or field.where == HEAD):
        return paths.get(view[OBJECT_SLOT], field.path) or {}
    group = view[PART_SLOT if field.per_group else HEAD_SLOT]
    return pod_builder.group_pod(view[OBJECT_SLOT], group, is_head=group is view[HEAD_SLOT])


def _by_start() -> dict[Path, list[tuple[Guard, Field]]]:
    found: dict[Path, list[tuple[Guard, Field]]] = {}
    for guard in GUARDS:
        for field in guard.fields:
            if field.form in ("merged", "unread"):
                found.setdefault(_start(field.path), []).append((guard, field))
    return found


_BY_START = _by_start()
_NAMED = {
    step for guard in GUARDS for field in guard.fields for step in field.path if not isinstance(step, str)
}
_ANY_OTHER = paths.named("*")
