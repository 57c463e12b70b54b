"""Finds the policies that match an object, without looking at those that are for someone else."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from webhook.documents import names, paths, selectors
from webhook.documents.paths import EMPTY, Json
from webhook.engine import scopes
from webhook.engine.facts import Request
from webhook.policy.conditions import ConditionError
from webhook.policy.matchers import Match
from webhook.policy.model import Policy
from webhook.workloads import parents, pods, versions
from webhook.workloads.namespaces import Namespace

_T = TypeVar("_T")
_Candidate = tuple[Policy, tuple[Match, ...]]
"""A policy that covers a namespace, with those of its exclusions that do."""

_NAME = ""
"""Stands for the namespace's name among its labels."""
_MOST_NAMESPACES = 20_000


class Authored(msgspec.Struct):
    """An object as policies match it."""

    kind: str
    parts: list[scopes.Scope]
    request: Request
    known: dict[str, Any] = {}

    def labels(self) -> Mapping[str, str]:
        return paths.get(self.parts[0].visible, ("metadata", "labels")) or EMPTY

    def owner(self) -> str:
        return pods.owner_kind(self.parts[0].visible.get("metadata") or EMPTY)

    def ray_version(self) -> versions.Version | None:
        document = self.parts[0].visible
        if self.kind == "Pod":
            return versions.tagged(paths.get(document, ("spec", "containers", 0, "image")))
        spec = paths.get(document, parents.CLUSTER_SPEC.get(self.kind, ("spec",))) or {}
        heads: list[Any] = [scope.visible for scope in self.parts[1:2] if scope.place == scopes.HEAD]
        return versions.ray_version(spec, *heads or [spec.get("headGroupSpec")])

    def variables(self) -> Mapping[str, Any]:
        if not self.known:
            request, document = self.request, scopes.joined(self.parts, "visible")
            metadata = {**(document.get("metadata") or {}), "namespace": request.namespace.name}
            # An update's object has these and a new one does not, so they would make it match differently.
            metadata.pop("managedFields", None)
            if not metadata.get("name"):
                metadata["name"] = names.generated(metadata.get("generateName") or "", request.uid)
            self.known["object"] = {key: value for key, value in document.items() if key != "status"}
            self.known["object"]["metadata"] = metadata
            self.known["namespaceObject"] = request.namespace.manifest()
            self.known["request"] = _described(request)
        return self.known


def _described(request: Request) -> Json:
    return {
        "operation": "CREATE" if request.old is None else "UPDATE",
        "namespace": request.namespace.name,
        "name": paths.get(request.object, ("metadata", "name")) or "",
        "dryRun": False,
        "userInfo": {"username": request.user, "groups": []},
        **request.attributes(),
    }


class _Index(Generic[_T]):
    """Items filed under one label that each requires."""

    def __init__(self) -> None:
        self._filed: dict[str, dict[str, list[_T]]] = {}
        self._loose: list[_T] = []

    def file(self, item: _T, selector: selectors.Selector, crowds: Mapping[object, int]) -> None:
        exact = [need for need in selector if need.operator == "In"]
        if not exact:
            self._loose.append(item)
            return
        rarest = min(exact, key=lambda need: crowds[need])
        for value in rarest.values:
            self._filed.setdefault(rarest.key, {}).setdefault(value, []).append(item)

    def find(self, labels: Mapping[str, str]) -> list[_T]:
        found = self._loose
        for key in self._filed.keys() & labels.keys():
            found = found + self._filed[key].get(labels[key], [])
        return found


def _indexed(items: list[tuple[_T, selectors.Selector]]) -> _Index[_T]:
    crowds: dict[object, int] = {}
    for _, selector in items:
        for need in selector:
            crowds[need] = crowds.get(need, 0) + 1
    index: _Index[_T] = _Index()
    for item, selector in items:
        index.file(item, selector, crowds)
    return index


class Shelf:
    """The policies of one kind that cover a namespace."""

    def __init__(self, candidates: tuple[_Candidate, ...]) -> None:
        picky = [each for each in candidates if each[0].match.reads_object or each[1]]
        self.always = tuple(
            policy for policy, exclusions in candidates if not (policy.match.reads_object or exclusions)
        )
        self.always_for_ray_pods = tuple(policy for policy in self.always if not policy.match.skips_ray_pods)
        self.unskippable = frozenset(policy.name for policy, _ in candidates if not policy.skippable)
        self.has_conditions = any(
            each.conditions for p, exclusions in picky for each in (p.match, *exclusions)
        )
        self.enforces = any(policy.enforce and not policy.audit for policy, _ in candidates)
        self.audits = any(policy.audit for policy, _ in candidates)
        self.picky = _indexed([(each, each[0].match.selector) for each in picky]) if picky else None

    def match(self, subject: Authored, errors: dict[Policy, str]) -> tuple[Policy, ...]:
        """Return the policies that match, and note those whose conditions cannot be evaluated."""
        is_ray_pod = subject.kind == "Pod" and subject.owner() == "RayCluster"
        always = self.always_for_ray_pods if is_ray_pod else self.always
        if self.picky is None:
            return always
        matched = list(always)
        for policy, exclusions in self.picky.find(subject.labels()):
            try:
                if _object_failure(policy, exclusions, subject) is None:
                    matched.append(policy)
            except ConditionError as error:
                errors[policy] = str(error)
        return in_order(matched)


class Catalog:
    """The policies for one kind of object."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.policies = in_order(policies)
        self._index = _indexed([(policy, _namespace_needs(policy.match)) for policy in self.policies])
        self._shelves: dict[str, tuple[Namespace, Shelf]] = {}
        self._shelf = functools.lru_cache(_MOST_NAMESPACES)(Shelf)

    def shelf(self, namespace: Namespace) -> Shelf:
        known = self._shelves.get(namespace.name)
        if known is None or (known[0] is not namespace and known[0] != namespace):
            if len(self._shelves) >= _MOST_NAMESPACES:
                self._shelves.clear()
            candidates = []
            for policy in in_order(self._index.find({**namespace.labels, _NAME: namespace.name})):
                exclusions = _exclusions(policy, namespace)
                if policy.match.namespace_failure(namespace) is None and all(
                    e.reads_object for e in exclusions
                ):
                    candidates.append((policy, exclusions))
            known = self._shelves[namespace.name] = (namespace, self._shelf(tuple(candidates)))
        return known[1]

    def unmatched(self, subject: Authored) -> dict[str, str]:
        """Say, for each policy that does not match, which condition failed."""
        namespace = subject.request.namespace
        reasons = {}
        for policy in self.policies:
            try:
                reason = policy.match.namespace_failure(namespace) or _object_failure(
                    policy, _exclusions(policy, namespace), subject
                )
            except ConditionError as error:
                reason = str(error)
            if reason:
                reasons[policy.name] = reason
        return reasons


def in_order(policies: Iterable[Policy]) -> tuple[Policy, ...]:
    return tuple(sorted(policies, key=lambda policy: (policy.priority, policy.name)))


def _namespace_needs(match: Match) -> selectors.Selector:
    if match.namespaces and match.namespaces.expression is None:
        return (
            selectors.Requirement(_NAME, "In", frozenset(match.namespaces.patterns)),
            *match.namespace_selector,
        )
    return match.namespace_selector


def _exclusions(policy: Policy, namespace: Namespace) -> tuple[Match, ...]:
    return tuple(each for each in policy.exclude if each.namespace_failure(namespace) is None)


def _object_failure(policy: Policy, exclusions: tuple[Match, ...], subject: Authored) -> str | None:
    # An exemption that holds decides the matter, even if another condition cannot be evaluated.
    error = None
    for match in (policy.match, *exclusions):
        try:
            failure = match.object_failure(subject)
        except ConditionError as raised:
            error = error or raised
            continue
        if match is policy.match and failure:
            return failure
        if match is not policy.match and not failure:
            return f"exclude: entry {policy.exclude.index(match) + 1} exempts it"
    if error:
        raise error
    return None
