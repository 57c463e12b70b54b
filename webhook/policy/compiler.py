"""Checks one policy document and turns it into settings. No policy depends on another."""

import dataclasses
import itertools
from collections.abc import Iterator
from copy import replace
from typing import Any

from webhook.documents import images, paths
from webhook.documents.paths import Json, Path
from webhook.documents.reader import Document
from webhook.policy import (
    absence,
    autoscaler,
    cel,
    computed,
    crd_fields,
    criteria,
    effects,
    grammar,
    kuberay,
    model,
    requirements,
    shapes,
    substitution,
    validation,
)
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.matchers import Globs, Match, Select
from webhook.policy.model import (
    EVERY_CONTAINER,
    Absent,
    Body,
    Bound,
    GroupEntry,
    Mirror,
    Policy,
    PolicyId,
    Problem,
    Setting,
    Tie,
)
from webhook.policy.requirements import Requirements
from webhook.policy.shapes import Shape
from webhook.policy.validation import Flaw, Place
from webhook.schedulers import registry
from webhook.workloads import clusters, pod_lists, pods

_IDLE_TIMEOUT: Path = (*clusters.AUTOSCALER, "idleTimeoutSeconds")
_SIDECAR_IMAGES: tuple[Path, ...] = (
    (*clusters.AUTOSCALER, "image"),
    ("spec", "historyServerOptions", "collectorOptions", "image"),
)


def compile_policy(document: Document, crds: Crds = NO_CRDS) -> Policy | list[Problem]:
    """Return the policy that a RayPolicy or a NamespacedRayPolicy states, or all that is wrong with it."""
    kind = target(document.value)
    is_teams = document.value.get("kind") == grammar.TEAM_KIND
    shape = grammar.team_policy(kind) if is_teams else grammar.policy(kind)
    shape = crd_fields.policy_shape(shape, kind, crds)
    is_audit = isinstance(spec := document.value.get("spec"), dict) and spec.get("mode") == "Audit"
    inliner = computed.Inliner(kind, cel.TEAM_BUDGET if is_teams else cel.PLATFORM_BUDGET, is_audit)
    document = document.with_value(inliner.inlined(document.value, shape))
    flaws = inliner.flaws or validation.Checker(document.source).flaws(document.value, shape)
    if not flaws:
        compiler = Compiler(document, kind, shape, crds)
        policy = compiler.policy(inliner.count)
        if not (flaws := compiler.flaws):
            return policy
    return problems(document, flaws)


def problems(document: Document, flaws: list[Flaw]) -> list[Problem]:
    """Give each flaw its file and line."""
    return [Problem(document.file, document.line(at), paths.show(at), text) for at, text in flaws]


def target(value: object) -> str:
    """Return the kind that a policy is for, or was meant for if `match.kind` is misspelt."""
    for key in ("spec", "match", "kind"):
        value = value.get(key) if isinstance(value, dict) else None
    meant = [kind for kind in grammar.TARGETS if str(value).lower().startswith(kind.lower())]
    return meant[0] if meant else "RayCluster"


class Compiler:
    """Compiles a document that has the right shape, collecting the flaws that only show while doing so."""

    def __init__(self, document: Document, kind: str, shape: Shape, crds: Crds) -> None:
        self.flaws: list[Flaw] = []
        self._document = document
        self._kind = kind
        self._shape = shape
        self._crds = crds
        metadata = document.value["metadata"]
        self._id = PolicyId(metadata["name"], metadata.get("namespace") or "")
        self._name = str(self._id)
        self._spec: Json = document.value["spec"]
        self._priority: int = self._spec.get("priority") or 0
        self._skippable = self._spec.get("skippable") is not False
        self._order = itertools.count()
        self._audit = self._spec.get("mode") == "Audit"
        budget = cel.TEAM_BUDGET if self._id.namespace else cel.PLATFORM_BUDGET
        self._budget = budget.advisory if self._audit else budget
        self._advisory_budget = budget.advisory
        self._cel_expressions = 0

    def policy(self, computed_values: int) -> Policy:
        excluded = [
            self._match(entry, ("spec", "exclude", index))
            for index, entry in enumerate(self._spec.get("exclude") or ())
            if entry.get("kind") in (None, self._kind)
        ]
        return Policy(
            id=self._id,
            name=self._name,
            kind=self._kind,
            file=self._document.file,
            line=self._document.line(("metadata", "name")),
            priority=self._priority,
            audit=self._audit,
            skippable=self._skippable,
            match=self._confined(self._match(self._spec.get("match") or {}, ("spec", "match"))),
            exclude=tuple(excluded),
            defaults=self._body("defaults"),
            enforce=self._body("enforce"),
            require=self._requirements("require", self._budget),
            warn=self._requirements("warn", self._advisory_budget),
            description=" ".join((self._spec.get("description") or "").split()),
            contact=" ".join((self._spec.get("contact") or "").split()),
            reads_user="${user" in str(self._spec),
            cel_expressions=self._cel_expressions + computed_values,
        )

    def _confined(self, match: Match) -> Match:
        """Narrow a team's policy to its own namespace, under which the engine then indexes it."""
        if not (own := self._id.namespace):
            return match
        if match.namespaces and own not in match.namespaces:
            flaw = f"a {grammar.TEAM_KIND} applies only in its own namespace, {own}; leave this out"
            self.flaws.append((("spec", "match", "namespaces"), flaw))
        changes = self._spec.get("defaults") or self._spec.get("enforce")
        if self._kind == "Pod" and "RayCluster" in match.owners and changes:
            flaw = (
                "a team's policy cannot change a RayCluster's pods, because the platform's limits are "
                "checked on the cluster; use a RayCluster policy's groups"
            )
            self.flaws.append((("spec", "match", "owners"), flaw))
        return dataclasses.replace(match, namespaces=Globs.of([own]))

    def _match(self, block: Json, place: Place) -> Match:
        binding = bool(self._spec.get("enforce") or self._spec.get("require"))
        budget = self._budget if binding or self._spec.get("defaults") else self._advisory_budget
        match, flaws = criteria.compile_match(block, place, self._kind, budget, binding=binding)
        self.flaws += flaws
        self._cel_expressions += len(match.conditions)
        skips_ray_pods = self._kind == "Pod" and place[-1] == "match" and not match.owners
        return dataclasses.replace(match, skips_ray_pods=skips_ray_pods)

    def _requirements(self, section: str, budget: cel.Budget) -> Requirements:
        place: Place = ("spec", section)
        compiled, flaws = requirements.compile_requirements(
            self._spec.get(section) or {}, place, self._kind, budget
        )
        self.flaws += flaws
        self._cel_expressions += len(compiled.rules)
        return dataclasses.replace(compiled, source=self._document.location(place))

    def _body(self, section: str) -> Body:
        place: Place = ("spec", section)
        body, shape = self._spec.get(section) or {}, self._shape.at(place)
        self.flaws += effects.without_effect(body, shape, place)
        own = {key: body.get(key) for key in ("metadata", "spec")}
        settings = list(self._flatten(own, shape, (), place))
        groups = [
            part
            for index, entry in enumerate(body.get("groups") or ())
            for part in self._by_role(self._group(entry, shape.at(("groups", 0)), (*place, "groups", index)))
        ]
        # A group's own idle timeout replaces the cluster's, so a bound on the one must hold for the other.
        timeouts = [
            replace(setting, path=("idleTimeoutSeconds",))
            for setting in settings
            if setting.path == _IDLE_TIMEOUT and isinstance(setting.value, Bound)
        ]
        if timeouts:
            groups.append(GroupEntry(Select(autoscaling=True), (), tuple(timeouts)))
        if mirrors := list(self._mirrors(body.get("imageMirrors") or {}, (*place, "imageMirrors"))):
            if self._kind in pods.SPECS:
                settings += _for_each(_container_images(pods.SPECS[self._kind]), mirrors)
            else:
                settings += _for_each(_SIDECAR_IMAGES, mirrors)
                groups.append(GroupEntry(Select(), (), _for_each(_container_images(clusters.POD), mirrors)))
        ties = [
            self._tie(entry, (*place, "labelSelectors", index))
            for index, entry in enumerate(body.get("labelSelectors") or ())
        ]
        return Body(
            tuple(settings),
            tuple(groups),
            tuple(ties),
            self._scheduler(body.get("scheduler"), shape.at(("scheduler",)), (*place, "scheduler")),
            self._options(body.get("kueue"), shape.at(("kueue",)), (*place, "kueue")),
        )

    def _group(self, entry: Json, shape: Shape, place: Place) -> GroupEntry:
        settings: list[Setting] = []
        for key, value in entry.items():
            if key not in ("select", "exclude"):
                path = clusters.RAY_CONTAINER if key == "rayContainer" else (key,)
                settings += self._flatten(value, shape.fields[key], path, (*place, key))
        excluded = map(_select, entry.get("exclude") or ())
        return GroupEntry(_select(entry.get("select") or {}), tuple(excluded), tuple(settings))

    def _by_role(self, entry: GroupEntry) -> Iterator[GroupEntry]:
        """Split off the fields newer than this release that only the head has, or only workers."""
        by_role: dict[str | None, list[Setting]] = {None: []}
        for setting in entry.settings:
            field = str(setting.path[0])
            role = None if field in kuberay.GROUP.fields else crd_fields.only_role(field, self._crds)
            by_role.setdefault(role, []).append(setting)
        for role, settings in by_role.items():
            select = dataclasses.replace(entry.select, role=entry.select.role or role)
            yield dataclasses.replace(
                entry, select=select, settings=tuple(settings), autoscaler=autoscaler.implied_by(settings)
            )

    def _tie(self, entry: Json, place: Place) -> Tie:
        def tolerations(holder: Json, at: Place) -> tuple[Setting, ...]:
            path = (*clusters.POD, "tolerations")
            shape = grammar.policy("RayCluster").at(("spec", "defaults", "groups", 0, *path))
            return tuple(self._flatten(holder.get("tolerations"), shape, path, (*at, "tolerations")))

        given = {
            key: value if isinstance(value, dict) else {"value": value}
            for key, value in (entry.get("values") or {}).items()
            if value is not None
        }
        ray_side = ("labels", entry["rayLabel"])
        return Tie(
            setting=self._setting(ray_side, None, place),
            ray_label=entry["rayLabel"],
            node_label=entry["nodeLabel"],
            sides=(ray_side, (*clusters.POD, "nodeSelector", entry["nodeLabel"])),
            values=None if entry.get("values") is None else {key: to["value"] for key, to in given.items()},
            tolerations=tolerations(entry, place),
            tolerations_by_value={key: tolerations(to, (*place, "values", key)) for key, to in given.items()},
        )

    def _scheduler(self, block: Json | None, shape: Shape, place: Place) -> dict[str, Setting]:
        if block and (scheduler := registry.SCHEDULERS.get(block.get("name") or "")):
            shape = shapes.extended(shape, queue=shapes.text(scheduler.queue_format))
            for key, value in block.items():
                if value is not None and (flaw := grammar.unsupported(scheduler, key, value)):
                    self.flaws.append(((*place, key), flaw))
            checker = validation.Checker(self._document.source)
            if flaws := checker.flaws(block, shape, place, "defaults"):
                self.flaws += flaws
                return {}
        return self._options(block, shape, place)

    def _options(self, block: Json | None, shape: Shape, place: Place) -> dict[str, Setting]:
        settings = self._flatten(block, shape, (place[-1],), place)
        return {
            str(setting.path[-1]): replace(setting, title=paths.show(setting.path)) for setting in settings
        }

    def _mirrors(self, mirrors: dict[str, str | None], place: Place) -> Iterator[Setting]:
        for prefix, target in mirrors.items():
            if target is None:
                continue
            if "*" in prefix.removeprefix(images.ANY_REGISTRY) + target:
                self.flaws.append(((*place, prefix), 'a star can only stand for the registry, as in "*/"'))
            if prefix.endswith("/") != target.endswith("/"):
                self.flaws.append(((*place, prefix), "end both sides with a slash, or neither"))
            yield self._setting((), Mirror(images.qualified_prefix(prefix), target), (*place, prefix))

    def _flatten(self, value: Any, shape: Shape, path: Path, place: Place) -> Iterator[Setting]:
        if value is None:
            return
        if absence.is_marked(value, shape):
            yield self._setting(path, Absent(), place)
        elif _adds_up(value, path, place):
            yield from self._list_items(value, shape, path, place)
        elif shape.type in validation.BOUNDED and isinstance(value, dict):
            for side, limit in value.items():
                yield self._setting(
                    path, Bound(side == "atMost", _value(limit, shape, self._budget)), (*place, side)
                )
        elif shape.whole:
            if self._never_fires(path, place):
                self.flaws.append((place, grammar.NEVER_FIRES))
            yield self._setting(path, _value(value, shape, self._budget), place)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from self._flatten(inner, shape.at((key,)), (*path, key), (*place, key))
        else:
            for index, item in enumerate(value):
                step = (
                    absence.step_of(item, shape)
                    if absence.KEY in item
                    else paths.item_of(item, shape.identity)
                )
                yield from self._flatten(item, shape.at((index,)), (*path, step), (*place, index))

    def _list_items(self, items: list[Any], shape: Shape, path: Path, place: Place) -> Iterator[Setting]:
        item_shape = shape.at((0,))
        marked = [each for each in items if absence.is_marked(each, item_shape)]
        if marked:
            named = [
                absence.unmarked(each) if item_shape.type == "object" else each["value"] for each in marked
            ]
            yield replace(self._setting(path, named, place), list_edit="remove")
        if added := [each for each in items if each not in marked]:
            yield replace(self._setting(path, _value(added, shape, self._budget), place), list_edit="add")

    def _never_fires(self, path: Path, place: Place) -> bool:
        in_pod_defaults = self._kind == "Pod" and place[1] == "defaults"
        return in_pod_defaults and path[-2] == EVERY_CONTAINER and path[-1] in pods.FILLED_IN_CONTAINERS

    def _setting(self, path: Path, value: Any, place: Place) -> Setting:
        enforced = place[1] == "enforce"
        rank = model.rank(self._id, self._priority, next(self._order), enforced=enforced)
        source = self._document.location(place)
        return Setting(path, value, self._name, rank, source, enforced=enforced, skippable=self._skippable)


def _value(raw: Any, shape: Shape, budget: cel.Budget) -> Any:
    return substitution.compiled(_storable(raw, shape), shape, budget)


def _adds_up(value: Any, path: Path, place: Place) -> bool:
    """Whether a value is a list whose items join the author's. An empty one stands for itself."""
    rule = pod_lists.rule_for(path) if value and isinstance(value, list) else None
    return isinstance(rule, pod_lists.SetRule) or (rule is not None and place[1] == "enforce")


def _storable(raw: Any, shape: Shape) -> Any:
    """Drop nulls, as the API server would, and quote the fractions that a CRD refuses as numbers."""
    if isinstance(raw, dict):
        return {key: _storable(inner, shape.at((key,))) for key, inner in raw.items() if inner is not None}
    if isinstance(raw, list):
        return [_storable(inner, shape.at((0,))) for inner in raw]
    return str(raw) if shape.type == "quantity" and isinstance(raw, float) else raw


def _select(block: Json) -> Select:
    return Select(
        role=block.get("role"),
        autoscaling=block.get("autoscaling"),
        names=Globs.of(block.get("names")),
        resources=Globs.of(block.get("resources")),
        node_labels=tuple(block.get("nodeLabels") or ()),
        claims=block.get("resourceClaims"),
        multi_host=block.get("multiHost"),
    )


def _container_images(pod: Path) -> tuple[Path, ...]:
    in_containers = ((*pod, kind, EVERY_CONTAINER, "image") for kind in pods.CONTAINER_LISTS)
    return *in_containers, (*pod, "volumes", EVERY_CONTAINER)


def _for_each(places: tuple[Path, ...], settings: list[Setting]) -> tuple[Setting, ...]:
    return tuple(replace(setting, path=path) for path in places for setting in settings)
