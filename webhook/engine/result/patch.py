"""The JSON Patch from the object as it was sent to the object as policy leaves it."""

from collections.abc import Mapping
from typing import Any, Final

from webhook import records
from webhook.documents import equality, patches, paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import authors_view
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.model import Part

_POINTERS: Final = {key: "/metadata/annotations" + patches.token(key) for key in records.KEYS}


def for_values(result: Evaluation) -> tuple[list[Json], list[Json]]:
    """Return the operations for policy's values, and each part as they leave it."""
    operations: list[Json] = []
    values = []
    for at, part in enumerate(result.parts):
        merged = result.merged[at]
        value, as_sent = merged.value, part.authored is part.sent
        if as_sent and part.stored is None:
            operations += merged.operations
        elif value == part.sent:
            value = part.sent
        else:
            if not as_sent or value != part.stored:
                value = _aligned(part, merged)
            if as_sent and value is merged.value:
                operations += merged.operations
            else:
                operations += patches.between(part.sent, value, part.pointer)
        values.append(value)
    return operations, values


def for_record(document: Json, key: str, text: str | None, edits: dict[Path, Any]) -> list[Json]:
    """Return the operations that give a document its record and make the other edits."""
    metadata = document.get("metadata")
    annotations = metadata and metadata.get("annotations")
    if not edits:
        if text == (annotations or EMPTY).get(key):
            return []
        if text is not None and metadata:
            if annotations is None:
                return [{"op": "add", "path": "/metadata/annotations", "value": {key: text}}]
            return [{"op": "add", "path": _POINTERS[key], "value": text}]
    return patches.between(document, edited(document, {paths.annotation(key): text, **edits}))


def edited(document: Json, changes: Mapping[Path, Any]) -> Json:
    for path, value in changes.items():
        if value is not None:
            document = paths.put(document, path, value)
        elif paths.get(document, path) is not None:
            document = paths.remove(document, path)
    return document


def _aligned(part: Part, merged: Merged) -> Json:
    """Return a merged part with our values spelt and placed as the object already has them.

    KubeRay hashes the spec, so even `4Gi` for `4096Mi` would bump the generation, and moving one
    variable would restart the pods.
    """
    final = merged.value
    references = [document for document in (part.sent, part.stored) if document is not None]
    added: dict[Path, list[Any]] = {}
    for write in merged.writes:
        path = write.rule.path
        if authors_view.adds_container(path):
            path = path[:-1]
            container = paths.get(final, path)
            empty: Json = {
                key: {} for key, value in (paths.get(part.sent, path) or {}).items() if value == {}
            }
            final = paths.put(final, path, empty | container) if empty else final
        else:
            value = paths.get(final, path)
            for document in references:
                spelt = paths.get(document, path)
                if spelt is not None and equality.same(spelt, value, path):
                    final = final if spelt == value else paths.put(final, path, spelt)
                    break
        if isinstance(path[-1], tuple) and write.was is None:
            added.setdefault(path[:-1], []).append(path[-1])
    for path, steps in added.items():
        items = paths.get(final, path)
        ordered = _placed(items, steps, [paths.get(document, path) or [] for document in references])
        # KubeRay takes the first container for Ray's, so no sidecar of ours may move in front of it.
        displaces_ray = path[-1] == "containers" and ordered[0] is not items[0]
        if ordered != items and not displaces_ray:
            final = paths.put(final, path, ordered)
    return final


def _placed(items: list[Json], steps: list[paths.Item], references: list[list[Json]]) -> list[Json]:
    """Move our items to where the first list that has them does."""
    moves: dict[int, int] = {}
    for step in steps:
        places = (paths.find(reference, step) for reference in references)
        target = next((place for place in places if place is not None), None)
        index = paths.find(items, step)
        if target is not None and index is not None:
            moves[index] = target
    result = [item for index, item in enumerate(items) if index not in moves]
    for index, target in sorted(moves.items(), key=lambda move: move[1]):
        result.insert(target, items[index])
    return result
