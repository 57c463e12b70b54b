"""Binds guards to the fields that a plan sets, so that a request runs only those that it could trip."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Final

from webhook.documents import paths
from webhook.documents.paths import Path, Step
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
    Built,
    Facts,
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


class _Reader:
    """How to read a field from a view: at a path in one slot, or else by a function."""

    def __init__(self, field: Field) -> None:
        self.slot: int = AUTHORED_SLOT if field.form == "authored" else _slot(field)
        self.path: Path = field.path
        self.special: Callable[[View], Any] | None = None
        if field.where == FACT:
            name = str(field.path[0])
            self.special = lambda view: getattr(view[FACTS_SLOT], name)
        elif field.where == STEP:
            self.special = lambda view: field.path[0]
        elif ANY_CONTAINER in field.path:
            self.special = lambda view: None
        elif field.form == "built":
            self.special = functools.partial(_built, field)
        elif SOME_CONTAINER in field.path and field.form != "authored":
            self.slot, self.path = CONTAINER_SLOT, field.path[field.path.index(SOME_CONTAINER) + 1 :]


class Check(Weighed):
    """A guard for one field or list item, ready to run on any container."""

    def __init__(self, guard: Guard, fields: tuple[Field, ...], every_group: bool) -> None:
        self.guard = guard
        self.provided = guard.provided
        self._test = guard.broken
        self.fields = fields
        self.every_group = every_group
        """Whether the setting that it checks bears on every group, not only on its own part."""
        self.on_head = all(field.where != WORKER for field in fields)
        self._readers = [_Reader(field) for field in fields if field.form != "unread"]
        self.size = 1024 * len(fields)

    def applies(self, facts: Facts) -> bool:
        return self.provided is None or bool(self.provided(facts))

    def broken(self, view: View) -> bool:
        values: list[Any] = []
        for reader in self._readers:
            value = (
                paths.get(view[reader.slot], reader.path) if reader.special is None else reader.special(view)
            )
            if value is None and not values:
                return False
            values.append(value)
        return bool(self._test(*values))


Bound = tuple[Check, Path]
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
        self.compares_groups = any(fact("groups") in check.fields for check, _ in found.values())
        self.ungated: list[Bound] = []
        filed: dict[tuple[int, bool], list[tuple[Path, Bound]]] = {}
        for bound in found.values():
            check = bound[0]
            gates = check.guard.when or check.fields[:1]
            if check.guard.provided or not all(map(_can_gate, gates)):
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


def _built(field: Field, view: View) -> Built:
    if not (field.per_group or field.where == HEAD):
        return lambda: paths.get(view[OBJECT_SLOT], field.path) or {}
    group = view[PART_SLOT if field.per_group else HEAD_SLOT]
    return lambda: pod_builder.group_pod(view[OBJECT_SLOT], group, is_head=group is view[HEAD_SLOT])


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
