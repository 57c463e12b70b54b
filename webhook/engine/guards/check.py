"""Runs the guards on a merged object, and says what has to be left out, kept or denied."""

import itertools
from collections.abc import Iterable, Iterator
from copy import replace
from typing import Any, Final

import msgspec

from webhook import records
from webhook.documents import names, nesting, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import authors_view, messages, model, parts
from webhook.engine.guards import namespace
from webhook.engine.guards.facts import Facts
from webhook.engine.guards.gates import Gates
from webhook.engine.guards.index import (
    AUTHORED_SLOT,
    CONTAINER_SLOT,
    HEAD_SLOT,
    OBJECT_SLOT,
    PART_SLOT,
    Check,
    Checks,
    ContainerCheck,
    View,
)
from webhook.engine.guards.rules import ANY_CONTAINER, HEAD, SOME_CONTAINER, Field, Guard
from webhook.engine.guards.table import GUARDS
from webhook.engine.merge.plan import FieldSet, Merged
from webhook.engine.model import Ban, Finding, Kept, Part, Remembered, Rule, Target
from webhook.policy.model import Absent, Rank
from webhook.workloads import clusters, versions


class Verdict(Frozen):
    """The object has to be merged again if there are bans, or values to keep."""

    def __init__(
        self, ray_version: versions.Version | None, bans: list[Ban], findings: list[Finding], kept: list[Kept]
    ) -> None:
        self.ray_version = ray_version
        """The Ray that the merged cluster runs."""
        self.bans = bans
        self.findings = findings
        self.kept = kept


class _Fault(msgspec.Struct, frozen=True):
    check: Check
    part: int
    """The index of the part that it fails for."""
    container: Path
    removed_in: int | None = None
    """The index of a part, if the check was run because values were removed from it."""


class _Suspect(msgspec.Struct, frozen=True):
    """The rules that wrote one field of a fault."""

    part: int
    path: Path
    rules: list[Rule]


_Prepared = tuple[Check, Path, list[Any]]
"""A check, the container that it is for, and its shared values."""


_GROUPS = dict.fromkeys(("headGroupSpec", "workerGroupSpecs"))
_UNREAD_ANNOTATIONS = dict.fromkeys((records.KEY, names.LAST_APPLIED))
_NONE: Final[frozenset[int]] = frozenset()
_ORDER = {guard: position for position, guard in enumerate(GUARDS)}

_FEW: Final = 8
"""So few checks are quicker to repeat than to tell apart."""
_MOST_TRIALS = 32
"""How often one inspection takes values out again to see whether they are the cause of a fault."""


def check(target: Target, object_parts: list[Part], merged: list[Merged]) -> Verdict:
    """Act on the first guard that trips."""
    inspection = _Inspection(target, object_parts, merged)
    faults = inspection.all_faults()
    denials: list[Finding] = []
    if faults:
        # What the author had wrong without us, or what is stored already, is not ours to mend or refuse.
        ours = [
            each
            for each in _sorted(faults)
            if not (inspection.is_authors(each) or inspection.is_stored(each))
        ]
        if bans := inspection.bans(ours):
            return Verdict(None, bans, [], [])
        denials = inspection.denials(ours)
    if not denials:
        bans, denials = namespace.check(target, object_parts, merged)
        if bans:
            return Verdict(None, bans, [], [])
    if target.old is not None and any(part.memory and part.memory.withdrawn for part in object_parts):
        # With these values back, the next merge shows which of the denials still hold.
        kept = inspection.needed() or namespace.needed(target, object_parts, merged)
        if kept:
            return Verdict(None, [], [_kept_because(object_parts, each) for each in kept], kept)
    return Verdict(inspection.facts.ray_version, [], denials, [])


def _kept_because(object_parts: list[Part], kept: Kept) -> Finding:
    reason = messages.KEPT_BECAUSE.format(reason=kept.reason)
    return model.finding("warned", kept.values[0], reason, object_parts[kept.part].key)


def ray_version(object_parts: list[Part], merged: list[Merged]) -> versions.Version | None:
    """Return the Ray that a merged cluster runs. A mirror can hide the name of the author's image."""
    head = parts.head_of(object_parts)
    spec = merged[0].value.get("spec")
    return versions.ray_version(spec, merged[1].value, head.authored) if head else versions.ray_version(spec)


class _Inspection:
    """Asks guards about three versions of an object: merged, as its author wrote it, and as stored."""

    def __init__(self, target: Target, object_parts: list[Part], merged: list[Merged]) -> None:
        self._target, self._parts, self._merged = target, object_parts, merged
        self._head = parts.head_of(object_parts)
        self._head_at = 1 if self._head else -1
        self.facts = Facts(
            target,
            ray_version(object_parts, merged) if target.kind.has_groups else None,
            target.request.object if target.parent else None,
            merged[0].value,
            [each.value for each in merged[1:]],
        )
        self._view: View = [
            merged[0].value,
            merged[1].value if self._head else {},
            None,
            None,
            self.facts,
            None,
        ]
        self._trials = 0
        self._of_author: Facts | None = None
        self._of_stored: Facts | None = None

    def all_faults(self) -> list[_Fault]:
        """Run the checks of each part's plans on the merged object."""
        found: list[_Fault] = []
        planned: dict[FieldSet, list[int]] = {}
        for at, each in enumerate(self._merged):
            for plan in each.plans:
                planned.setdefault(plan.fields, []).append(at)
                if plan.remover:
                    found += self._after_removals(at)
        cache, settled = self._target.cache, _NONE if self._target.old is None else self._settled()
        for fields, places in planned.items():
            checks = cache.get(Checks, cache, fields, False)
            if checks.any:
                self._run(checks, places, _NONE if checks.compares_groups else settled, found)
        return found

    def _after_removals(self, at: int) -> list[_Fault]:
        """Run the checks that read anything which `absent` has taken out of a part."""
        writes = (write for write in self._merged[at].writes if isinstance(write.rule.value, Absent))
        gone = [path for write in writes for path in _fields_in(write.rule.path, write.was)]
        return [replace(fault, removed_in=at) for fault in self._without(at, gone)] if gone else []

    def _without(self, at: int, gone: Iterable[Path]) -> list[_Fault]:
        """Run the checks that read fields which a part no longer has."""
        cache, faults = self._target.cache, list[_Fault]()
        checks = cache.get(Checks, cache, cache.get(FieldSet, tuple(gone), self._parts[at].type), True)
        self._run(checks, [at], _NONE, faults)
        return faults

    def _settled(self) -> frozenset[int]:
        """Return the groups that stay as stored in a cluster that otherwise does too. No fault there is new."""
        old, head, new = self._target.old, self._head, self._merged[0].value
        if old is None or self._target.parent or head is None or self._merged[1].value != head.stored:
            return _NONE
        if _besides_groups(new) != _besides_groups(old):
            return _NONE
        merged = self._merged
        return frozenset(
            [at for at, part in enumerate(self._parts) if at and merged[at].value == part.stored]
        )

    def _run(self, checks: Checks, places: list[int], settled: frozenset[int], found: list[_Fault]) -> None:
        """Add the faults that some parts' checks find, in those parts or in any group."""
        opened = checks.ungated.copy()
        if not checks.by_object.is_empty:
            checks.by_object.collect(self._view[OBJECT_SLOT], opened)
        if not checks.by_head.is_empty:
            checks.by_head.collect(self._view[HEAD_SLOT], opened)
        own: list[_Prepared] = []
        everywhere: list[_Prepared] = []
        for each, container in opened:
            if (values := each.shared_values(self._view)) is not None:
                (everywhere if each.every_group else own).append((each, container, values))
        if own or not checks.by_part.is_empty:
            self._ask(places, settled, checks.by_part, own, found)
        if everywhere or not checks.by_each_group.is_empty:
            self._ask(list(range(1, len(self._merged))), settled, checks.by_each_group, everywhere, found)

    def _ask(
        self,
        places: list[int],
        settled: frozenset[int],
        gates: Gates[ContainerCheck],
        always: list[_Prepared],
        found: list[_Fault],
    ) -> None:
        view = self._view
        shared: dict[Check, list[Any] | None] = {}
        gated: list[ContainerCheck] = []
        for at in places:
            if settled and at in settled:
                continue
            value = self._merged[at].value
            gates.collect(value, gated)
            if not (gated or always):
                continue
            view[PART_SLOT], view[AUTHORED_SLOT] = value, self._parts[at].authored
            prepared = always
            if gated:
                prepared = always.copy()
                for each, container in list(dict.fromkeys(gated)) if len(gated) > _FEW else gated:
                    if each not in shared:
                        shared[each] = each.shared_values(view)
                    if (values := shared[each]) is not None:
                        prepared.append((each, container, values))
                gated.clear()
            last: Path = ()
            for each, container, values in prepared:
                if container and container != last:
                    view[CONTAINER_SLOT], last = paths.get(value, container), container
                if (each.on_head or at != self._head_at) and each.broken(view, values):
                    found.append(_Fault(each, at, container))

    def is_authors(self, fault: _Fault) -> bool:
        head = self._head.authored if self._head else None
        return self._is_broken(
            fault, self._parts[0].authored, head, self._parts[fault.part].authored, self._authors_facts()
        )

    def is_stored(self, fault: _Fault) -> bool:
        old, stored = self._target.old, self._parts[fault.part].stored
        if stored is None or old is None:
            return False
        return self._is_broken(
            fault, old, self._head.stored if self._head else None, stored, self._stored_facts()
        )

    def _authors_facts(self) -> Facts:
        if self._of_author is None:
            facts, groups = self.facts, [part.authored for part in self._parts[1:]]
            self._of_author = Facts(
                self._target, facts.ray_version, facts.parent_object, facts.merged, groups
            )
        return self._of_author

    def _stored_facts(self) -> Facts:
        if self._of_stored is None:
            target, head = self._target, self._head
            spec = paths.get(target.old, ("spec",)) or {}
            authored = authors_view.as_stored(head, target.cache).authored if head and head.memory else None
            self._of_stored = Facts(
                target,
                versions.ray_version(spec, head.stored if head else None, authored),
                target.request.old if target.parent else None,
                self.facts.merged,
                [group for _, group in clusters.groups(spec)],
            )
        return self._of_stored

    def _is_broken(self, fault: _Fault, root: Json, head: Json | None, part: Json, facts: Facts) -> bool:
        container = paths.get(part, fault.container) if fault.container else None
        view = [root, head or {}, part, container, facts, self._parts[fault.part].authored]
        values = fault.check.shared_values(view)
        return values is not None and fault.check.broken(view, values)

    def bans(self, faults: list[_Fault]) -> list[Ban]:
        """Ban the defaults behind each fault of one guard. The other faults may go with them."""
        guard: Guard | None = None
        bans = []
        banned: set[tuple[int, Rank, Path]] = set()
        for fault in faults:
            if guard not in (None, fault.check.guard):
                continue
            options = [
                replace(suspect, rules=defaults)
                for suspect in self._suspects(fault)
                if (defaults := [rule for rule in suspect.rules if not _must_stay(rule, fault.check.guard)])
            ]
            if options:
                guard = fault.check.guard
                options.sort(key=lambda option: max(map(model.strength, option.rules)))
                cause = self._cause(fault, options)
                at = cause.part
                fresh = [rule for rule in cause.rules if (at, rule.rank, rule.path) not in banned]
                banned.update((at, rule.rank, rule.path) for rule in fresh)
                bans.append(
                    model.ban(self._parts[at].key, self._merged[at].value, fresh, guard.reason, cause.path)
                )
        return bans

    def denials(self, faults: list[_Fault]) -> list[Finding]:
        """Name the enforced value behind each fault, with the first reason against it."""
        found: dict[tuple[int, Path], Finding] = {}
        for fault in faults:
            if not fault.check.guard.defaults_only and (suspects := list(self._suspects(fault))):
                cause = self._cause(fault, suspects)
                rule, key = cause.rules[0], self._parts[cause.part].key
                found.setdefault(
                    (cause.part, rule.path), model.finding("denied", rule, fault.check.guard.reason, key)
                )
        return list(found.values())

    def _suspects(self, fault: _Fault) -> Iterator[_Suspect]:
        if fault.removed_in is not None:
            written = (write.rule for write in self._merged[fault.removed_in].writes)
            yield from (
                _Suspect(fault.removed_in, r.path, [r]) for r in written if isinstance(r.value, Absent)
            )
            return
        for field in fault.check.fields:
            if field.blamed and (field.where != HEAD or self._head):
                at = fault.part if field.per_group else 1 if field.where == HEAD else 0
                path = _path(field, fault)
                if rules := _under(path, (write.rule for write in self._merged[at].writes)):
                    yield _Suspect(
                        at, path[: path.index(ANY_CONTAINER)] if ANY_CONTAINER in path else path, rules
                    )

    def _cause(self, fault: _Fault, suspects: list[_Suspect]) -> _Suspect:
        """Return the first rule, or else the first field, without which a fault is gone.

        Where no one of them mends it, that is the first field, and the next merge shows what is left.
        """
        if len(suspects) == 1 and len(suspects[0].rules) == 1:
            return suspects[0]
        single = (
            replace(each, rules=[rule])
            for each in suspects
            for rule in sorted(each.rules, key=model.strength)
        )
        for candidate in itertools.chain((each for each in single if each.rules[0].role != "seed"), suspects):
            if self._trials >= _MOST_TRIALS:
                break
            self._trials += 1
            if self._is_mended_without(fault, candidate):
                return candidate
        return suspects[0]

    def _is_mended_without(self, fault: _Fault, suspect: _Suspect) -> bool:
        value, authored = self._merged[suspect.part].value, self._parts[suspect.part].authored
        for rule in suspect.rules[:_MOST_TRIALS]:
            if isinstance(rule.value, Absent):
                holder = rule.path[:-1]
                if paths.get(value, holder) is not None:
                    value = paths.put(value, holder, paths.get(authored, holder))
            elif paths.get(value, rule.path) is not None:
                own = paths.get(authored, rule.path)
                value = paths.remove(value, rule.path) if own is None else paths.put(value, rule.path, own)

        def part(at: int) -> Json:
            return value if at == suspect.part else self._merged[at].value

        return not self._is_broken(
            fault, part(0), part(1) if self._head else None, part(fault.part), self.facts
        )

    def needed(self) -> list[Kept]:
        """Find, for each part, the first withdrawn values that the author's own values cannot do without."""
        kept = []
        for at, part in enumerate(self._parts):
            if not (part.memory and part.memory.withdrawn):
                continue
            gone = [
                each for each in part.memory.withdrawn if paths.get(self._merged[at].value, each.path) is None
            ]
            for fault in _sorted(self._without(at, (each.path for each in gone))):
                # A field that a guard only reads may be as wide as the whole pod, so those come last.
                read = sorted(
                    fault.check.fields,
                    key=lambda field: (not field.blamed, not field.blamed and -len(field.path)),
                )
                own = (_path(field, fault) for field in read if field.lies_in(part.type.name))
                needed = next(filter(None, (_under(path, gone) for path in own)), None)
                if needed and not self.is_stored(fault):
                    kept.append(Kept(at, needed, fault.check.guard.reason))
                    break
        return kept


def _fields_in(path: Path, value: Any) -> Iterator[Path]:
    """Yield the path of a value, and those of the fields inside it. Lists are not entered."""
    nesting.check_depth(len(path))
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields_in((*path, key), inner)


def _sorted(faults: list[_Fault]) -> list[_Fault]:
    """Order faults by guard and by part. A check is opened for each gate that has a value, so drop repeats."""
    distinct = {(each.check, each.part, each.container, each.removed_in): each for each in faults}
    return sorted(distinct.values(), key=lambda each: (_ORDER[each.check.guard], each.part))


def _besides_groups(cluster: Json) -> tuple[object, ...]:
    """Return what guards read of a cluster, but for its groups."""
    metadata = cluster.get("metadata") or EMPTY
    annotations = {**(metadata.get("annotations") or EMPTY), **_UNREAD_ANNOTATIONS}
    return metadata.get("labels"), annotations, {**(cluster.get("spec") or EMPTY), **_GROUPS}


def _path(field: Field, fault: _Fault) -> Path:
    return tuple(fault.container[-1] if step == SOME_CONTAINER else step for step in field.path)


def _under[R: Rule](path: Path, rules: Iterable[R]) -> list[R]:
    """Return the rules for a field or for anything inside it."""
    if ANY_CONTAINER not in path:
        return [rule for rule in rules if rule.path[: len(path)] == path]
    at = path.index(ANY_CONTAINER)
    return [
        rule
        for rule in rules
        if rule.path[:at] == path[:at] and rule.path[at + 1 : len(path)] == path[at + 1 :]
    ]


def _must_stay(rule: Rule, guard: Guard) -> bool:
    if guard.defaults_only:
        return rule.enforced
    # Without its queue, a workload would slip out of Kueue's hands, or stay suspended for good.
    return model.is_binding(rule) or (rule.role == "kueue" and isinstance(rule, Remembered))
