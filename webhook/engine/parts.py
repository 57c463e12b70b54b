"""Splits an object into parts, and joins them again."""

from collections.abc import Sequence

from webhook.documents.paths import EMPTY, Json
from webhook.engine.model import OBJECT, Part
from webhook.workloads import clusters
from webhook.workloads.kinds.adapter import Kind
from webhook.workloads.kinds.raycluster import HEAD, WORKER


def split(kind: Kind, document: Json) -> list[Part]:
    """Return an object's parts: itself, then for a cluster its head and its worker groups."""
    parts = [Part(OBJECT, kind.part, None, "", document, document, document)]
    if not kind.has_groups:
        return parts
    spec = document.get("spec") or EMPTY
    head = spec.get("headGroupSpec")
    if head is not None:
        parts.append(Part("head", HEAD, clusters.HEAD_NAME, "/spec/headGroupSpec", head, head, head))
    taken = set()
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        name = group.get("groupName") or ""
        key = "worker:" + name
        if key in taken:
            key = f"worker{index}:{name}"
        taken.add(key)
        parts.append(Part(key, WORKER, name, f"/spec/workerGroupSpecs/{index}", group, group, group))
    return parts


def joined(parts: Sequence[Part], values: Sequence[Json]) -> Json:
    """Put an object together again from one value for each of its parts."""
    document, *groups = values
    if all(value is part.sent for value, part in zip(groups, parts[1:], strict=True)):
        return document
    spec = dict(document["spec"])
    if parts[1].type is HEAD:
        spec["headGroupSpec"] = groups.pop(0)
    if groups:
        spec["workerGroupSpecs"] = groups
    return {**document, "spec": spec}


def head_of(parts: Sequence[Part]) -> Part | None:
    return parts[1] if len(parts) > 1 and parts[1].type is HEAD else None
