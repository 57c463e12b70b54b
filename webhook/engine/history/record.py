"""Writes the record of an evaluation."""

from collections.abc import Iterator
from typing import Any

import msgspec

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine.history import kueue_additions, remembered
from webhook.engine.history.past import NO_PAST, Past
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.model import Part, Remembered, Write
from webhook.engine.sources import Context
from webhook.policy.substitution import Template, source_of
from webhook.workloads import pods

_Written = dict[Path, list[Any]]
"""For each field that the merge wrote, the values as their policies state them."""


def write(result: Evaluation, past: Past, name: str, *, queued: bool) -> tuple[str | None, set[str]]:
    """Return the record that the object should have, if any, and the policies that wrote a value.

    `queued` says that Kueue admits the object itself, and so writes into its templates.
    """
    sets: dict[tuple[str, ...], list[str]] = {}
    applied: set[str] = set()
    last_writes: list[Write] | None = None
    keys: list[str] = []
    for at, part in enumerate(result.parts):
        merged = result.merged[at]
        kept = None if past is NO_PAST else _kept(part, merged, past, result.context)
        # Most groups have the same writes as the group before them.
        if kept or merged.writes != last_writes:
            entries = []
            for each in merged.writes:
                entries.append(each.entry)
                applied.add(each.rule.policy)
            keys = sets.setdefault(tuple(entries + kept if kept else entries), []) if entries or kept else []
            last_writes = None if kept else merged.writes
        keys.append(part.key)
    if (
        past.unreadable is not None
        and not past.refreshing
        and (not sets or records.is_later_version(past.unreadable))
    ):
        return str(past.unreadable), applied
    if not (sets or past.patched):
        return None, applied
    scheduler = result.choice.scheduler if result.choice else None
    record = records.Record(
        1,
        f"{result.context.namespace.name}/{name}",
        [records.Set(keys, msgspec.Raw(f"[{','.join(texts)}]")) for texts, keys in sets.items()],
        scheduler.name if scheduler else _restored_scheduler(result, past),
        past.refresh,
        kueue_additions.others(result.parts[1:], result.merged[1:]) if queued else None,
    )
    return records.write(record, past.later), applied


def _kept(part: Part, merged: Merged, past: Past, context: Context) -> list[str]:
    """Return the entries that stay in the record although the merge did not write them."""
    entries = [text for _, text in _restored(part, merged, past, context)] if past.brought else []
    if (memory := part.memory) and (memory.released or memory.unknown):
        written = _by_path(merged)
        entries += [
            records.amended(e.entry, released=True)
            for e in memory.released
            if _stays(e, part, merged, written)
        ]
        entries += () if past.refreshing else memory.unknown
    return entries


def _restored(part: Part, merged: Merged, past: Past, context: Context) -> Iterator[tuple[Remembered, str]]:
    """Yield the entries that a restored or copied object brought, and whose values it still holds."""
    written = _by_path(merged)
    for each, value in past.brought.get(part.key, ()):
        if not _stays(each, part, merged, written):
            if each.list_edit == "add" and (longer := _grown(each, value, merged, written)):
                items = msgspec.json.decode(records.items_entry(each.entry))
                yield (
                    each,
                    records.amended(each.entry, restored=True, value=longer, template=None, items=items),
                )
            continue
        if isinstance(each.value, Template) and not each.value.constant:
            # Nothing vouches for the entry, so it keeps its value and is never derived again.
            yield each, records.amended(each.entry, restored=True, value=value, template=None, frozen=None)
        elif each.origin and pods.label_at(part.sent, each.origin[0]) != each.origin[1]:
            # Its label is gone, and today's policy may tie that label to it, so it has to stand alone.
            yield each, records.amended(each.entry, restored=True, origin=None)
        elif not isinstance(each.value, Template) or remembered.given(each, context, part) == value:
            yield each, records.amended(each.entry, restored=True)


def _by_path(merged: Merged) -> _Written:
    written: _Written = {}
    for each in merged.writes:
        written.setdefault(each.rule.path, []).append(source_of(each.rule.value))
    return written


def _stays(value: Remembered, part: Part, merged: Merged, written: _Written) -> bool:
    path = value.path
    return path not in written and equality.same(
        paths.get(merged.value, path), paths.get(part.sent, path), path
    )


def _grown(brought: Remembered, sent: list[Any], merged: Merged, written: _Written) -> list[Any] | None:
    """Return a list to which today's policy has only added, if the brought entry's items are not today's."""
    if source_of(brought.value) in written.get(brought.path, ()):
        return None
    now: list[Any] = paths.get(merged.value, brought.path) or []
    return now if all(item in now for item in sent) else None


def _restored_scheduler(result: Evaluation, past: Past) -> str | None:
    if past.brought_scheduler is None or "head" not in past.brought:
        return None
    on_head = _restored(result.parts[1], result.merged[1], past, result.context)
    return past.brought_scheduler if any(each.role == "scheduler" for each, _ in on_head) else None
