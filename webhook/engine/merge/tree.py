"""The tree that rules are compiled into, and its one walk over an object.

The walk visits only the paths that rules name, and emits patch operations as it goes. A node emits
the operations for a value that exists; whoever finds a value missing adds it whole. `base` is the
pointer that a node's own is relative to, and is None inside a value that is being added.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from webhook.documents import patches, paths
from webhook.documents.paths import Json, Step
from webhook.engine.cache import Cache
from webhook.engine.merge.field import Leaf, Ready, Walk
from webhook.engine.merge.lists import ListLeaf
from webhook.engine.model import ADJUSTMENTS, Remembered, Rule, Write
from webhook.policy import substitution
from webhook.workloads import pod_lists
from webhook.workloads.kinds.adapter import PartType


class Branch:
    """A map, which merges by key."""

    def __init__(self, children: dict[str, tuple[str, Node]]) -> None:
        self._children = [
            (key, pointer, None if node.passive else node, node, node.ready)
            for key, (pointer, node) in children.items()
        ]
        self.passive: bool = False
        self.ready: Ready = None
        if children and (parts := _all_ready(node for _, node in children.values())):
            self.ready = (dict(zip(children, parts[0], strict=True)), parts[1])

    def merge(self, have: Json | None, base: str | None, walk: Walk) -> Json | None:
        result = given = have or {}
        for key, pointer, active, node, ready in self._children:
            if (old := given.get(key)) is not None:
                if active is None or (new := active.merge(old, base, walk)) is old:
                    continue
            else:
                if ready is not None:
                    new, writes = ready
                    walk.writes += writes
                elif (new := node.merge(None, None, walk)) is None:
                    continue
                if base is not None:
                    walk.operations.append({"op": "add", "path": base + pointer, "value": new})
            if result is given:
                result = given.copy()
            result[key] = new
        return have if result is given else result


class Items:
    """A list that merges by identity. The author's order is kept, and new items go last."""

    def __init__(self, children: dict[Any, tuple[bool, Node]], pointer: str, *, sidecars: bool) -> None:
        self._children = [(step, whole, node) for step, (whole, node) in children.items()]
        self._children.sort(key=lambda child: child[0] != 0)
        self._pointer = pointer
        self._sidecars = sidecars
        self.passive: bool = False
        self.ready: Ready = None
        if not sidecars and all(whole for whole, _ in children.values()):
            self.ready = _all_ready(node for _, node in children.values())

    def merge(self, have: list[Any] | None, base: str | None, walk: Walk) -> list[Any] | None:
        result = given = have or []
        finder = paths.Finder(given)
        for step, whole, node in self._children:
            index = finder.find(step)
            if index is not None:
                old = result[index]
                if node.passive or (new := node.merge(old, f"{base}{self._pointer}/{index}", walk)) is old:
                    continue
                result = given.copy() if result is given else result
                result[index] = new
                continue
            # A sidecar must not become the first container, which is Ray's.
            if (
                not whole
                or (self._sidecars and not result and step != 0)
                or (given and self._is_covered(step, result))
            ):
                continue
            if node.ready is not None:
                new, writes = node.ready
                walk.writes += writes
            elif (new := node.merge(None, None, walk)) is None:
                continue
            result = given.copy() if result is given else result
            result.append(new)
            if base is not None:
                walk.operations.append({"op": "add", "path": f"{base}{self._pointer}/-", "value": new})
        return have if result is given else result

    def _is_covered(self, step: Any, items: list[Any]) -> bool:
        return False


class Tolerations(Items):
    """A policy's toleration is not added where another already tolerates the same taints."""

    def __init__(self, children: dict[Any, tuple[bool, Node]], pointer: str, rules: Sequence[Rule]) -> None:
        super().__init__(children, pointer, sidecars=False)
        earlier = {each.path[-1] for each in rules if isinstance(each, Remembered)}
        values: dict[Any, Json] = {each.path[-1]: substitution.source_of(each.value) for each in rules}
        # The step has the substitutions filled in.
        self._wanted = {step: value | dict(step) for step, value in values.items() if step not in earlier}

    def _is_covered(self, step: Any, items: list[Any]) -> bool:
        wanted = self._wanted.get(step)
        if wanted is None:
            return False
        keys = (None, "", wanted.get("key"))
        return any(pod_lists.tolerates(each, wanted) for each in items if each.get("key") in keys)


Node = Branch | Items | Leaf | ListLeaf


def compile(cache: Cache, rules: Iterable[Rule], part_type: PartType) -> Branch:
    """Compile rules for one kind of walk. Trees that are compiled with one cache share their equal nodes."""
    return _branch(cache, _by_step(rules, 0), part_type, 0, "")


def _node(cache: Cache, rules: list[Rule], part_type: PartType, depth: int, pointer: str) -> Node:
    return cache.get(_new_node, cache, tuple(rules), part_type, depth, pointer)


def _new_node(cache: Cache, rules: tuple[Rule, ...], part_type: PartType, depth: int, pointer: str) -> Node:
    path = rules[0].path
    if len(path) == depth:
        leaf = ListLeaf if any(each.list_edit for each in rules) else Leaf
        return leaf(path, [each for each in rules if each.path == path], part_type, pointer)
    steps = _by_step(rules, depth)
    if isinstance(path[depth], str):
        return _branch(cache, steps, part_type, depth, pointer)
    children = {
        step: (_makes_item(below, depth + 1), _node(cache, below, part_type, depth + 1, ""))
        for step, below in steps.items()
    }
    if path[-2] == "tolerations":
        return Tolerations(children, pointer, rules)
    return Items(children, pointer, sidecars=path[depth - 1] == "containers")


def _branch(
    cache: Cache, steps: dict[Step, list[Rule]], part_type: PartType, depth: int, pointer: str
) -> Branch:
    children = {}
    for step, below in steps.items():
        inner = pointer + patches.token(str(step))
        children[str(step)] = (inner, _node(cache, below, part_type, depth + 1, inner))
    return Branch(children)


def _by_step(rules: Iterable[Rule], depth: int) -> dict[Step, list[Rule]]:
    steps: dict[Step, list[Rule]] = {}
    for rule in rules:
        steps.setdefault(rule.path[depth], []).append(rule)
    return steps


def _makes_item(rules: list[Rule], depth: int) -> bool:
    """Whether rules add a missing item. Those for a container only do if they give it an image."""
    given = {each.path[depth:] for each in rules if not isinstance(each.value, ADJUSTMENTS)}
    return () in given or {("name",), ("image",)} <= given


def _all_ready(nodes: Iterable[Node]) -> tuple[list[Any], tuple[Write, ...]] | None:
    values: list[Any] = []
    writes: list[Write] = []
    for node in nodes:
        if node.ready is None:
            return None
        values.append(node.ready[0])
        writes += node.ready[1]
    return values, tuple(writes)
