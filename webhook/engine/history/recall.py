"""Decides whose each value is, and so gives each part its author's view and its memory."""

from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from typing import Any

import msgspec

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.engine import authors_view, messages, model, sources
from webhook.engine.history import kueue_additions, manifest, remembered
from webhook.engine.history.metadata import MetadataChange
from webhook.engine.history.past import Past
from webhook.engine.history.remembered import RememberedSet
from webhook.engine.model import Finding, Memory, Part, Remembered, Target
from webhook.engine.sources import Context
from webhook.policy.model import Absent
from webhook.policy.substitution import Template
from webhook.workloads import clusters, parents
from webhook.workloads.kinds.raycluster import WORKER

_NOTHING = Memory()
_NamedAfterGroups = dict[Path, dict[bytes, Remembered]]


def memories_of(target: Target, sent: list[Part], past: Past) -> list[Memory | None]:
    """Return what the record says of each part that exists already."""
    context, views = sources.context_of(target, target.object), dict[str, Json]()
    return [
        _memory(target, context, part, past.stored[part.key].sent, past.sets.get(part.key), views)
        if part.key in past.stored
        else None
        for part in sent
    ]


def recall(
    target: Target, sent: list[Part], memories: list[Memory | None], past: Past, skipped: frozenset[str]
) -> tuple[list[Part], list[Finding]]:
    """`skipped` names the policies whose defaults the author declines from this update on."""
    # Kueue refuses most changes to its labels, and half of a scheduler's keys would strand a gang.
    named = _scheduler_named(memories, skipped) if skipped and not past.refreshing else None
    spared = ("kueue", "scheduler") if named or past.scheduler_stays else ("kueue",)
    findings = []
    if named and not named.enforced:
        findings.append(replace(model.finding("warned", named, messages.SCHEDULER_STAYS), title="scheduler"))
    # Kueue takes its keys out again when it suspends a workload.
    not_kueues = past.record.not_kueues if past.record else None
    admitted = not_kueues if not_kueues and not parents.suspended(target.request.old or {}) else {}
    has_new_groups = past.record and any(
        p.type is WORKER and not m for p, m in zip(sent, memories, strict=True)
    )
    after_groups = (
        _named_after_groups(past, sources.context_of(target, target.object)) if has_new_groups else {}
    )
    reads_metadata = any(each.reads_metadata for each in past.sets.values())
    metadata = MetadataChange(target, past, memories[0] or _NOTHING) if reads_metadata else None

    is_eventful = past.refreshing or past.given_up or metadata or skipped or past.has_restored_entries
    has_overrides = any(each.has_overrides for each in past.sets.values())

    result = []
    for at, part in enumerate(sent):
        memory = memories[at]
        stored = past.stored[part.key].sent if memory else None
        claimed = [claim for claim, _ in past.claims[part.key]] if part.key in past.claims else []
        if memory and is_eventful:
            memory = _sorted_out(part, memory, past, skipped, spared, metadata)
        elif not memory and part.type is WORKER:
            claimed = [*_copied(part, after_groups), *claimed]
        ours = memory.carried if memory else ()
        if claimed:
            ours = tuple({each.path: each for each in (*ours, *claimed)}.values())
        authored = authors_view.without(part.sent, ours, part.type, target.cache)
        if memory and has_overrides and (dropped := _no_longer_overriding(memory, authored, part)):
            memory = _forgetting(memory, dropped, target)
        if memory and stored is not None and part.key in admitted:
            authored, additions = kueue_additions.put_back(authored, stored, admitted[part.key])
            memory = replace(memory, kueue_additions=additions)
        result.append(
            Part(part.key, part.type, part.group, part.pointer, part.sent, authored, authored, stored, memory)
        )
    if has_overrides and (accepted := manifest.accepted_overrides(target, result)):
        result = [withdrawing(part, _at(part, accepted)) for part in result]
    return result, findings


def _at(part: Part, fields: set[tuple[str, Path]]) -> list[Remembered]:
    return [each for each in part.memory.put_back if (part.key, each.path) in fields] if part.memory else []


def withdrawing(part: Part, values: Iterable[Remembered]) -> Part:
    """Return a part that does not get these values back."""
    return replace(part, memory=_withdrawn(part.memory, tuple(values))) if part.memory else part


def keeping(part: Part, values: Sequence[Remembered]) -> Part:
    """Return a part that gets these withdrawn values back after all."""
    memory = part.memory or _NOTHING
    withdrawn = tuple(each for each in memory.withdrawn if each not in values)
    return replace(part, memory=replace(memory, put_back=(*memory.put_back, *values), withdrawn=withdrawn))


def _withdrawn(memory: Memory, values: tuple[Remembered, ...]) -> Memory:
    gone = set(values)
    put_back = tuple(each for each in memory.put_back if each not in gone)
    return replace(memory, put_back=put_back, withdrawn=(*memory.withdrawn, *values))


def _memory(
    target: Target,
    context: Context,
    part: Part,
    stored: Json,
    found: RememberedSet | None,
    views: dict[str, Json],
) -> Memory:
    """Find the values of a set that the stored part holds, and those that the request carries too."""
    if found is None:
        return Memory(stored_views=views)
    unchanged = part.sent == stored
    values = found.fitting(stored)
    could_move = found.in_containers and not unchanged
    moved = remembered.following_containers(values, part, stored, target.cache) if could_move else None
    held, put_back, carried = [], [], []
    for each in values:
        path, have = each.path, paths.get(stored, each.path)
        value = remembered.derived(each, context, part) if each.given is None else each.given
        removal = type(value) is Absent
        if removal:
            if model.was_removed(have, each):
                continue  # It was put in again while the webhook was off.
        elif have is None or not (have == value or _is_stored_as(target, part, path, value, have)):
            continue
        held.append(each)
        now = each if moved is None else moved.get(each)
        if now is None:
            continue
        put_back.append(now)
        sent = have if unchanged else paths.get(part.sent, now.path)
        if removal:
            if sent is None or equality.same(sent, have, path):
                carried.append(now)
        elif sent is not None and (equality.same(sent, have, path) or equality.same(sent, value, path)):
            carried.append(now)
    if not found.ordinary:
        held = [each for each in held if not (each.restored or each.released)]
    return Memory(tuple(held), tuple(put_back), tuple(carried), unknown=found.unknown, stored_views=views)


def _is_stored_as(target: Target, part: Part, path: Path, value: Any, stored: Any) -> bool:
    """Whether a stored value is ours but for spelling, server defaults and fields that the CRD lacks."""
    if equality.same(stored, value, path):
        return True
    return equality.same(
        stored, target.environment.pruned(part.type.kind, (*part.type.location, *path), value), path
    )


def _no_longer_overriding(memory: Memory, authored: Json, part: Part) -> list[Remembered]:
    """Return the enforced values whose author has since dropped the value that they replaced."""
    return [
        each
        for each in memory.put_back
        if each.was is not None
        and not (each.list_edit or isinstance(each.value, Absent))
        and paths.get(authored, each.path) in (None, part.type.filled_in.get(each.path))
    ]


def _forgetting(memory: Memory, values: list[Remembered], target: Target) -> Memory:
    """Forget what these values overrode, which `match` and substitutions would otherwise go on seeing."""
    plain = {each: target.cache.get(_without_was, each) for each in values}
    put_back, carried = (tuple(plain.get(e, e) for e in each) for each in (memory.put_back, memory.carried))
    return replace(memory, put_back=put_back, carried=carried)


def _without_was(value: Remembered) -> Remembered:
    return replace(value, was=None, entry=records.amended(value.entry, was=None, mirrored=None))


def _scheduler_named(memories: list[Memory | None], skipped: frozenset[str]) -> Remembered | None:
    """Return the scheduler's name from a skipped policy, if any template has it or gets it back."""
    staying = (
        e for m in memories if m for e in (*m.carried, *(each for each in m.put_back if each.enforced))
    )
    return next(
        (
            e
            for e in staying
            if e.path == clusters.SCHEDULER_NAME and e.role == "scheduler" and e.policy in skipped
        ),
        None,
    )


def _sorted_out(
    part: Part,
    memory: Memory,
    past: Past,
    skipped: frozenset[str],
    spared: tuple[str, ...],
    metadata: MetadataChange | None,
) -> Memory:
    """Decide which earlier values go back, which are taken out, and which become the author's."""
    theirs = (
        {each for each in memory.carried if (part.key, each.path) in past.given_up}
        if past.given_up
        else set()
    )
    if past.refreshing:
        memory = _withdrawn(memory, tuple(each for each in memory.put_back if each.role != "kueue"))
        return replace(memory, carried=tuple(each for each in memory.carried if each not in theirs))
    if metadata:
        memory, orphans = metadata.follow(part, memory)
        theirs.update(orphans)
    declined = [e for e in memory.put_back if e.policy in skipped and not e.enforced and e.role not in spared]
    if theirs or declined or any(each.released for each in memory.put_back):
        return _handed_over(memory, theirs, declined)
    return memory


def _handed_over(memory: Memory, theirs: set[Remembered], declined: list[Remembered]) -> Memory:
    """Make some carried values the author's, and stop putting back those of skipped policies.

    A declined value that the request carries stays, and is released so that a refresh can take it out.
    """
    released = tuple(
        e for e in memory.carried if e.released or e in declined or (e in theirs and not _is_derived(e))
    )
    # Several policies' entries for one list each hold all of it, so it becomes the author's as a whole.
    lists = {each.path for each in (*theirs, *released) if each.list_edit}
    now_authors = {*theirs, *released, *(each for each in memory.carried if each.path in lists)}
    memory = _withdrawn(memory, tuple(each for each in declined if each not in now_authors))
    return replace(
        memory,
        put_back=tuple(each for each in memory.put_back if each not in now_authors and not each.released),
        carried=tuple(each for each in memory.carried if each not in now_authors),
        released=released,
    )


def _is_derived(value: Remembered) -> bool:
    return value.origin is not None or (isinstance(value.value, Template) and value.value.follows_author)


def _named_after_groups(past: Past, context: Context) -> _NamedAfterGroups:
    """Return the values that we made from the names of the stored worker groups."""
    named: _NamedAfterGroups = {}
    for key, part in past.stored.items():
        for each in past.sets[key].values if part.type is WORKER and key in past.sets else ():
            if (
                each.given is None
                and each.value.per_group
                and (value := remembered.given(each, context, part)) is not None
            ):
                named.setdefault(each.path, {})[msgspec.json.encode(value, order="sorted")] = each
    return named


def _copied(part: Part, named: _NamedAfterGroups) -> Iterator[Remembered]:
    """Yield those that a new group holds. It is a renamed or copied one, and must get its own."""
    for path, values in named.items():
        if found := values.get(msgspec.json.encode(paths.get(part.sent, path), order="sorted")):
            yield found
