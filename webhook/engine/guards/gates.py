"""Finds the checks that have anything to look at. Most read a field that few objects have."""

from typing import Any

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.engine.guards.rules import ANY_CONTAINER


class Gates[T]:
    """Items filed in a tree, each under a path at which a document must have a value."""

    def __init__(self, filed: list[tuple[Path, T]]) -> None:
        self.is_empty = not filed
        # Keys that all the paths share are followed in one go.
        shared: Path = ()
        while len({path[:1] for path, _ in filed}) == 1 and _starts_with_key(filed[0][0]):
            shared, filed = (*shared, filed[0][0][0]), [(path[1:], item) for path, item in filed]
        below: dict[Any, list[tuple[Path, T]]] = {}
        for path, item in filed:
            if path:
                below.setdefault(path[0], []).append((path[1:], item))
        self._shared = shared
        self._here: list[T] = [item for path, item in filed if not path]
        inner = [(step, Gates(each)) for step, each in below.items()]
        self._leaves: list[tuple[Any, list[T]]] = [
            (step, gates._here) for step, gates in inner if gates._is_leaf and _starts_with_key((step,))
        ]
        self._below: list[tuple[Any, Gates[T]]] = [
            (step, gates) for step, gates in inner if not (gates._is_leaf and _starts_with_key((step,)))
        ]
        self._is_leaf: bool = not (shared or below)

    def collect(self, value: Any, found: list[T]) -> None:
        """Add the items at whose paths a value has something."""
        for step in self._shared:
            if type(value) is not dict or (value := value.get(step)) is None:
                return
        if self._here:
            found += self._here
        if type(value) is dict:
            for key, items in self._leaves:
                if key in value and value[key] is not None:
                    found += items
            for key, gates in self._below:
                if key in value and ((inner := value[key]) or (gates._here and inner is not None)):
                    gates.collect(inner, found)
        elif type(value) is list:
            for step, gates in self._below:
                if step == ANY_CONTAINER:
                    for inner in value:
                        gates.collect(inner, found)
                elif (index := paths.find(value, step)) is not None:
                    gates.collect(value[index], found)


def _starts_with_key(path: Path) -> bool:
    return bool(path) and isinstance(path[0], str) and path[0] != ANY_CONTAINER
