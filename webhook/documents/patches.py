"""JSON Patch operations (RFC 6902)."""

import json
from typing import Any

import jsonpatch

from webhook.documents import nesting
from webhook.documents.paths import Json


def token(key: str) -> str:
    """Return the part of a JSON Pointer that steps into a key."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def apply(document: Json, patch: list[Json]) -> Json:
    """Return a patched copy of a document."""
    if not patch:
        return document
    # A round trip through JSON is many times faster than the deep copy that jsonpatch would make.
    result: Json = jsonpatch.apply_patch(json.loads(json.dumps(document)), patch, in_place=True)
    return result


def between(before: Any, after: Any, pointer: str = "") -> list[Json]:
    """Return the operations that turn one value into another.

    Parts that both share are not walked, so the cost follows the size of the edit.
    """
    if before is after or before == after:
        return []
    nesting.check_depth(pointer.count("/"))
    operations: list[Json] = []
    if isinstance(before, dict) and isinstance(after, dict):
        operations += ({"op": "remove", "path": pointer + token(key)} for key in before if key not in after)
        for key, value in after.items():
            if key in before:
                operations += between(before[key], value, pointer + token(key))
            else:
                operations.append({"op": "add", "path": pointer + token(key), "value": value})
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            operations += between(old, new, f"{pointer}/{index}")
    else:
        operations.append({"op": "replace", "path": pointer, "value": after})
    return operations
