"""Finds signs that a value in a request comes from its author's manifest, and was not read back from us.

A value of ours is derived again when its source changes, and dropped when it becomes invalid. But if the
manifest has it too, the next apply of that same file would change it back, and replace the pods once more.
"""

from collections.abc import Iterable, Sequence

import msgspec

from webhook import records
from webhook.documents import equality, names, paths
from webhook.documents.paths import Json, Path
from webhook.engine import parts
from webhook.engine.model import OBJECT, Part, Target
from webhook.policy import kuberay, validation
from webhook.policy.model import Absent
from webhook.workloads import api_versions, parents
from webhook.workloads.kinds.raycluster import WORKER


def typed(
    target: Target, object_parts: Sequence[Part], fields: Iterable[tuple[Part, Path]]
) -> set[tuple[str, Path]]:
    """Return the part's key and the path for each of these fields whose value the author has typed."""
    if target.request.through_older_version:
        # Such a request has its newer fields only because we carried them over from the stored object.
        kind = target.kind.name
        fields = [
            (p, at) for p, at in fields if not api_versions.is_newer(kind, at, in_group=p.key != OBJECT)
        ]
    # Whatever was read back from the live object has that object's record too.
    if records.text_of(target.object, target.record_key) != records.text_of(target.old, target.record_key):
        return {(part.key, path) for part, path in fields}
    manifest = _last_applied(target, target.request.object)
    # Any apply replaces the list of worker groups whole. If one lacks a value of ours, none was read back.
    if any(part.type is WORKER and _lacks_our_values(part) for part in object_parts):
        manifest |= {part.key: part.sent for part in object_parts if part.type is WORKER}
    return {
        (part.key, path)
        for part, path in fields
        if equality.same(paths.get(manifest.get(part.key), path), paths.get(part.sent, path), path)
    }


def accepted_overrides(target: Target, object_parts: Sequence[Part]) -> set[tuple[str, Path]]:
    """Find the enforced values that the previous manifest had in place of the ones that they overrode.

    To write an overridden value again is then an edit, and no repeat of an old manifest.
    """
    old = target.request.old or {}
    if records.text_of(old, names.LAST_APPLIED) == records.text_of(target.request.object, names.LAST_APPLIED):
        return set()
    holding = [
        (part, each)
        for part in object_parts
        if part.memory
        for each in part.memory.put_back
        if each.was is not None and not (each.mirrored or each.list_edit or each in part.memory.carried)
    ]
    previous = _last_applied(target, old) if holding else {}
    return {
        (part.key, each.path)
        for part, each in holding
        if paths.get(part.sent, each.path) is not None
        and equality.same(paths.get(previous.get(part.key), each.path), each.given, each.path)
    }


def _lacks_our_values(part: Part) -> bool:
    ours = (*part.memory.put_back, *part.memory.withdrawn) if part.memory else ()
    return any(paths.get(part.sent, each.path) is None and type(each.value) is not Absent for each in ours)


def _last_applied(target: Target, document: Json) -> dict[str, Json]:
    """Return the parts of the copy of the manifest that client-side `kubectl apply` keeps, if it is sound."""
    kind = target.request.object["kind"]
    try:
        manifest = msgspec.json.decode(records.text_of(document, names.LAST_APPLIED) or "{}", type=Json)
    except msgspec.DecodeError, RecursionError:
        return {}
    if any(validation.mistyped(manifest, kuberay.OBJECTS[kind])):
        return {}
    if target.parent:
        manifest = parents.cluster_of(manifest | {"kind": kind}) or {}
    return {part.key: part.sent for part in parts.split(target.kind, manifest)}
