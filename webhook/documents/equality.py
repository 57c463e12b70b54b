"""Whether two values mean the same, after the API server and Go clients have respelt them."""

from typing import Any

from webhook.documents import nesting, quantities, unchanged
from webhook.documents.paths import Path


def same(one: Any, other: Any, path: Path) -> bool:
    """Compare two values of the field at a path. Quantities compare by value."""
    return one == other or _same(one, other, path[-2] if len(path) > 1 else None, path[-1], 0)


def _same(one: Any, other: Any, parent: object, key: object, depth: int) -> bool:
    if one == other:
        return True
    nesting.check_depth(depth)
    if isinstance(one, dict) and isinstance(other, dict):
        return all(
            _same(one[name], other[name], key, name, depth + 1)
            if name in one and name in other
            else unchanged.means_nothing(name, one.get(name, other.get(name)), key)
            for name in one.keys() | other.keys()
        )
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            _same(a, b, key, None, depth + 1) for a, b in zip(one, other, strict=True)
        )
    if parent in unchanged.QUANTITY_MAPS or key in unchanged.QUANTITY_FIELDS:
        amount = quantities.parse(one)
        return amount is not None and amount == quantities.parse(other)
    return False
