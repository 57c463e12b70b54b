"""Which objects a policy covers, and which groups an entry does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from packaging.specifiers import SpecifierSet

from webhook.documents import paths, quantities, selectors
from webhook.documents.paths import EMPTY, Json
from webhook.policy import cel, conditions
from webhook.workloads import clusters, pods, versions
from webhook.workloads.namespaces import Namespace

_CLAIMS = (*clusters.POD, "resourceClaims")


class Subject(Protocol):
    """An object as its author wrote it. Each view is worked out only when a policy asks for it."""

    def labels(self) -> Mapping[str, str]: ...
    def owner(self) -> str: ...
    def ray_version(self) -> versions.Version | None: ...
    def holds(self, condition: cel.Expression) -> bool: ...


@dataclass(frozen=True, slots=True)
class Globs:
    patterns: tuple[str, ...]
    expression: re.Pattern[str] | None
    """None where every pattern is a plain name."""

    @classmethod
    def of(cls, patterns: list[str] | None) -> Globs | None:
        if patterns is None:
            return None
        plain = not any(mark in pattern for pattern in patterns for mark in "*?[")
        return cls(tuple(patterns), None if plain else selectors.globs(patterns))

    def __contains__(self, name: str) -> bool:
        return name in self.patterns if self.expression is None else bool(self.expression.match(name))


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """A `match` block or an `exclude` entry. Its methods name the key that does not hold, if one does not."""

    namespaces: Globs | None = None
    namespace_selector: selectors.Selector = ()
    selector: selectors.Selector = ()
    owners: tuple[str, ...] = ()
    ray_version: SpecifierSet | None = None
    conditions: tuple[cel.Expression, ...] = ()
    skips_ray_pods: bool = False
    """Whether a RayCluster's pods are passed over. They get policy through their cluster's templates."""

    @property
    def reads_object(self) -> bool:
        return bool(self.selector or self.owners or self.ray_version is not None or self.conditions)

    def namespace_failure(self, namespace: Namespace) -> str | None:
        if self.namespaces and namespace.name not in self.namespaces:
            return f"namespaces: {namespace.name} is none of {', '.join(self.namespaces.patterns)}"
        if need := selectors.unmet(self.namespace_selector, namespace.labels):
            return f"namespaceSelector: the namespace's labels do not meet {need}"
        return None

    def object_failure(self, subject: Subject) -> str | None:
        """Raises ConditionError if a condition cannot be evaluated."""
        if self.selector and (need := selectors.unmet(self.selector, subject.labels())):
            return f"selector: the object's labels do not meet {need}"
        if self.owners and subject.owner() not in self.owners:
            return f"owners: {subject.owner()} is none of {', '.join(self.owners)}"
        if self.skips_ray_pods and subject.owner() == "RayCluster":
            return "owners: a Pod policy skips a RayCluster's pods unless its owners names RayCluster"
        if self.ray_version is not None:
            version = subject.ray_version()
            if version is None:
                return "rayVersion: the version is unknown"
            if not self.ray_version.contains(versions.show(version)):
                return f"rayVersion: {versions.show(version)} is not {self.ray_version}"
        for condition in self.conditions:
            try:
                if not subject.holds(condition):
                    return f"conditions: {condition.text} is false"
            except cel.CelError as error:
                raise conditions.ConditionError(f"condition {condition.text!r} failed: {error}") from None
        return None


@dataclass(frozen=True, slots=True)
class Select:
    """A `select` block or a group's `exclude` entry."""

    role: str | None = None
    autoscaling: bool | None = None
    names: Globs | None = None
    resources: Globs | None = None
    node_labels: tuple[str, ...] = ()
    claims: bool | None = None
    multi_host: bool | None = None

    @property
    def reads_group(self) -> bool:
        asks_flag = self.claims is not None or self.multi_host is not None
        return bool(self.names or self.resources or self.node_labels or asks_flag)

    def admits(self, role: str, *, autoscaling: bool) -> bool:
        """Whether the keys hold that are the same for every group of a role."""
        return self.role in (None, role) and self.autoscaling in (None, autoscaling)

    def picks(self, name: str, group: Json) -> bool:
        """Whether the other keys hold."""
        if self.names and name not in self.names:
            return False
        if self.resources and not _asks_for(group, self.resources):
            return False
        if self.claims is not None and self.claims != bool(paths.get(group, _CLAIMS)):
            return False
        if self.multi_host is not None and self.multi_host != (clusters.setting(group, "numOfHosts") > 1):
            return False
        return not self.node_labels or not pods.placed_by(paths.get(group, clusters.POD) or {}).isdisjoint(
            self.node_labels
        )


def _asks_for(group: Json, resources: Globs) -> bool:
    pod = paths.get(group, clusters.POD) or EMPTY
    asked = [group.get("resources")]
    for part in (pod, *(pod.get("containers") or ()), *(pod.get("initContainers") or ())):
        stated = part.get("resources") or EMPTY
        asked += (stated.get("limits"), stated.get("requests"))
    return any(
        name in resources and (quantities.parse(amount) or 0) > 0
        for amounts in asked
        if amounts
        for name, amount in amounts.items()
    )
