"""Turns a settled run into its record and its patch."""

import operator
from collections.abc import Mapping
from typing import Any

from webhook.documents import patches, paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import flavors, queueing, records, updating
from webhook.engine.runs import Run
from webhook.workloads import parents

Edits = dict[Path, Any]
"""Changes that are not policy's values and so are not recorded. None removes."""

_ENTRY, _POLICY = operator.attrgetter("entry"), operator.attrgetter("setting.policy")
_POINTERS = {
    key: "/metadata/annotations" + patches.token(key)
    for key in (records.KEY, records.JOB_KEY, records.TEMPLATE_KEY)
}


def record(run: Run) -> str | None:
    """Return the record that the object should have, if any."""
    sets: dict[str, list[str]] = {}
    for scope in run.scopes:
        if scope.writes or scope.kept:
            entries = ",".join((*map(_ENTRY, scope.writes), *scope.kept))
            if entries in sets:
                sets[entries].append(scope.key)
            else:
                sets[entries] = [scope.key]
                run.applied.update(map(_POLICY, scope.writes))
    past = run.past
    if past and not past.refreshing and records.is_later_version(past.unreadable):
        return str(past.unreadable)
    if not sets:
        if past is None or not past.patched:
            return None
        if past.unreadable is not None and not past.refreshing:
            return str(past.unreadable)
    context = run.scopes[0].context
    scheduler = run.scheduler and run.scheduler.scheduler and run.scheduler.scheduler.name
    if not scheduler and past and run.head and any('"role":"scheduler"' in each for each in run.head.kept):
        scheduler = past.brought_scheduler
    subject = f"{context.namespace.name}/{context.name}"
    own = flavors.listed(run.scopes[1:]) if run.head and queueing.is_managed(run) else None
    return records.write(subject, sets, scheduler, past and past.refresh, own, past and past.later)


def operations(run: Run) -> list[Json]:
    """Return the patch for policy's values, and make each scope's `final` what that patch gives."""
    result: list[Json] = []
    for scope in run.scopes:
        if scope.authored is scope.incoming and scope.old is None:
            result += scope.operations
        elif scope.final == scope.incoming:
            scope.final = scope.incoming
        else:
            merged = scope.final
            if scope.authored is not scope.incoming or merged != scope.old:
                scope.final = updating.aligned(scope)
            if scope.authored is scope.incoming and scope.final is merged:
                result += scope.operations
            else:
                result += patches.between(scope.incoming, scope.final, scope.pointer)
    return result


def edits(run: Run) -> Edits:
    job, root = run.job, run.scopes[0]
    metadata = job.object.get("metadata") or EMPTY
    result: Edits = {}
    if root.context.name and not metadata.get("name"):
        result["metadata", "name"] = root.context.name
    if job.kind == "RayCluster":
        if records.REFRESH in (metadata.get("annotations") or EMPTY):
            result[paths.annotation(records.REFRESH)] = None
        if run.stack.kueue and queueing.suspends(run):
            result[parents.suspend_path(job.request.object)] = True
    return result


def closing(document: Json, key: str, text: str | None, changes: Edits) -> list[Json]:
    """Return the operations that give a document its record and make the other edits."""
    metadata = document.get("metadata")
    annotations = metadata and metadata.get("annotations")
    if not changes:
        if text == (annotations or EMPTY).get(key):
            return []
        if text is not None and metadata:
            if annotations is None:
                return [{"op": "add", "path": "/metadata/annotations", "value": {key: text}}]
            return [{"op": "add", "path": _POINTERS[key], "value": text}]
    return patches.between(document, edited(document, {paths.annotation(key): text, **changes}))


def edited(document: Json, changes: Mapping[Path, Any]) -> Json:
    for path, value in changes.items():
        if value is not None:
            document = paths.put(document, path, value)
        elif paths.get(document, path) is not None:
            document = paths.remove(document, path)
    return document
