"""Splits an object into parts, and joins them again."""

from collections.abc import Sequence
from typing import Final

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine.model import OBJECT, Part
from webhook.workloads import clusters
from webhook.workloads.kinds.adapter import Kind
from webhook.workloads.kinds.raycluster import HEAD, WORKER

_CONTAINERS: Final[Path] = (*clusters.POD, "containers")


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
    groups: list[Json] = spec.get("workerGroupSpecs") or []
    for index, group in enumerate(groups):
        name: str = group.get("groupName") or ""
        key = "worker:" + name
        if key in taken:
            key = f"worker{index}:{name}"
        taken.add(key)
        parts.append(Part(key, WORKER, name, f"/spec/workerGroupSpecs/{index}", group, group, group))
    return parts


def stored(kind: Kind, old: Json, sent: list[Part]) -> dict[str, Part]:
    """Return the stored object's parts by key, sharing what is equal with the parts that were sent.

    An update compares each group with the stored one several times, and shared values compare at once.
    """
    found = {part.key: part for part in split(kind, old)}
    for part in sent[1:]:
        if (before := found.get(part.key)) is None:
            continue
        if before.sent == part.sent:
            found[part.key] = part
        elif (ours := paths.get(part.sent, _CONTAINERS)) and ours == paths.get(before.sent, _CONTAINERS):
            value = paths.put(before.sent, _CONTAINERS, ours)
            found[part.key] = Part(part.key, part.type, part.group, before.pointer, value, value, value)
    return found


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


def head_of(parts: list[Part]) -> Part | None:
    return parts[1] if len(parts) > 1 and parts[1].type is HEAD else None
