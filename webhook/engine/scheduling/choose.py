"""Chooses the one scheduler of an object that gets today's policy whole."""

from collections.abc import Iterable
from copy import replace
from typing import Any, Final

from webhook.documents import names, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json
from webhook.engine import messages, model
from webhook.engine.merge.stack import Choice, Stack
from webhook.engine.model import Finding, Part, Target
from webhook.engine.scheduling import options
from webhook.engine.scheduling.options import AuthorsKeys, Options
from webhook.schedulers import native, registry
from webhook.schedulers.contract import OPERATOR_SCHEDULER, Keys, Scheduler
from webhook.workloads import clusters, pods

_NO_KEYS: Final = AuthorsKeys()


class Scheduling(Frozen):
    def __init__(
        self,
        choice: Choice | None = None,
        findings: tuple[Finding, ...] = (),
        refused: bool = False,
        imposed: bool = False,
        leaves: bool = False,
        wanted: Scheduler | None = None,
    ) -> None:
        self.choice = choice
        self.findings = findings
        self.refused = refused
        """Whether the scheduler that policy asks for, or that the cluster had, is not used."""
        self.imposed = imposed
        """Whether groups that exist already get the choice's settings too."""
        self.leaves = leaves
        """Whether the keys of the cluster's earlier scheduler are taken out."""
        self.wanted = wanted
        """The scheduler that policy asks for, if a new object gets it."""


UNSCHEDULED: Final = Scheduling()


def for_new(target: Target, stack: Stack, parts: list[Part], refusal: str | None) -> Scheduling:
    """`refusal` says why the scheduler that policy asks for would never schedule this cluster."""
    if not stack.schedulers:
        return UNSCHEDULED
    is_pod = target.kind.is_pod
    if is_pod:
        metadata = parts[0].authored.get("metadata") or EMPTY
        if pods.is_helper(metadata) or pods.owner_kind(metadata) == "RayCluster":
            return UNSCHEDULED
    wanted = target.cache.get(options.wanted, stack)
    # A scheduler that a team's policy names by its pods' own fields counts as the author's choice.
    root = parts[0].with_teams or parts[0].authored
    templates = [root] if is_pod else [(p.with_teams or p.authored).get("template") or {} for p in parts[1:]]
    chosen = _named_in(templates, is_pod)
    if not (is_pod or chosen) and (label := paths.get(root, OPERATOR_SCHEDULER)):
        chosen = {_named_by_label(label, wanted)}
    operator = None if is_pod else target.environment.operator_scheduler
    findings: list[Finding] = []
    if wanted is not None:
        reason = _obstacle(target, wanted, chosen, operator) or refusal
        if reason is None:
            choice, problems = _spelt_out(target, wanted, parts[0], templates, operator)
            return Scheduling(choice, wanted.unsupported + problems, wanted=wanted.scheduler)
        findings.append(
            replace(
                model.finding("denied" if wanted.insists else "guarded", wanted.base, reason),
                title="scheduler",
            )
        )
    # Naming the scheduler oneself must not be a way around an enforced queue.
    known = [
        registry.BY_SCHEDULER_NAME[name] for name in sorted(chosen) if name in registry.BY_SCHEDULER_NAME
    ]
    for scheduler in [registry.SCHEDULERS[operator]] if operator else known:
        if enforced := target.cache.get(options.enforced_on, stack, scheduler):
            choice, problems = _spelt_out(target, enforced, parts[0], templates, operator)
            return Scheduling(choice, (*findings, *problems), refused=wanted is not None)
    return Scheduling(None, tuple(findings), refused=wanted is not None)


def _named_in(templates: list[Json], is_pod: bool) -> set[Any]:
    """Return the schedulers that an author has chosen. The API server names the default one in every Pod."""
    chosen, has_group = set(), False
    for template in templates:
        spec: Json | None = template.get("spec")
        if spec:
            name = spec.get("schedulerName")
            if name is not None and not (is_pod and name == pods.DEFAULT_SCHEDULER):
                chosen.add(name)
            elif spec.get("schedulingGroup"):
                has_group = True
    return {pods.DEFAULT_SCHEDULER} if has_group and not chosen else chosen


def _named_by_label(label: str, wanted: Options | None) -> str | None:
    """Return the name that pods use for the scheduler in a cluster's `ray.io/scheduler-name` label."""
    if wanted and wanted.scheduler.name == label:
        return wanted.scheduler_name
    known = registry.SCHEDULERS.get(label)
    return (known and known.scheduler_name) or (pods.DEFAULT_SCHEDULER if label == "default" else label)


def refusal(scheduler: Scheduler, parts: list[Part], values: list[Json]) -> str | None:
    """Say why a scheduler would never schedule an object, given a value for each of its parts."""
    if scheduler.refusal is None or len(parts) < 2:
        return None
    return scheduler.refusal(values[2:] if parts[1].key == "head" else values[1:])


def deny_mixed_schedulers(stack: Stack, parts: list[Part], merged: Iterable[Json]) -> list[Finding]:
    """Deny a cluster that is spread over several schedulers, since only one's queue would be enforced."""
    now = _known_names(merged)
    if len(now) < 2 or now <= _known_names(part.stored for part in parts):
        return []
    enforced = (each for block in stack.schedulers for each in block.values() if each.enforced)
    return [model.finding("denied", next(enforced), messages.SEVERAL_SCHEDULERS)]


def _known_names(groups: Iterable[Json | None]) -> set[str]:
    return registry.BY_SCHEDULER_NAME.keys() & {paths.get(group, clusters.SCHEDULER_NAME) for group in groups}


def _obstacle(target: Target, wanted: Options, chosen: set[Any], operator: str | None) -> str | None:
    scheduler = wanted.scheduler
    if operator:
        if scheduler.name != operator:
            return messages.OPERATOR_SCHEDULES.format(scheduler=operator)
    elif chosen and not wanted.insists and (others := chosen - {wanted.scheduler_name}):
        return messages.AUTHORS_SCHEDULER.format(scheduler=min(others) or pods.DEFAULT_SCHEDULER)
    if scheduler.api and not target.environment.has(scheduler.api):
        return messages.NOT_INSTALLED.format(scheduler=scheduler.name, api=scheduler.api)
    return None


def _spelt_out(
    target: Target, wanted: Options, root: Part, templates: list[Any], operator: str | None
) -> tuple[Choice, tuple[Finding, ...]]:
    scheduler, cache = wanted.scheduler, target.cache
    keys = _authors_keys(scheduler, None if target.kind.is_pod else root.authored, templates)
    if target.kind.is_pod:
        return cache.get(options.for_pod, wanted, keys), ()
    problems: tuple[Finding, ...] = ()
    if not wanted.gangs:
        gang = wanted.candidates["gang"][0]
        if operator and scheduler.operator and not scheduler.operator.gang:
            reason = messages.OPERATOR_GANGS.format(scheduler=operator)
            problems = (model.finding("denied" if gang.enforced else "guarded", gang, reason),)
        elif keys.gang and scheduler.reservation and wanted.enforces("queue") and not operator:
            problems = (model.finding("denied", wanted.candidates["queue"][0], messages.AUTHORS_POD_GROUP),)
    if operator:
        return cache.get(options.for_operator, wanted, keys), problems
    return cache.get(options.for_cluster, wanted, keys, target.named), problems


def _authors_keys(scheduler: Scheduler, cluster: Json | None, templates: list[Json]) -> AuthorsKeys:
    keys = None if scheduler is native.SCHEDULER else scheduler.keys
    described = [each for each in templates if _mentions(each, keys)]
    if not (described or (cluster and _mentions(cluster, keys))):
        return _NO_KEYS
    gang_keys = (*list(scheduler.gang)[:1], *scheduler.gang_aliases)
    return AuthorsKeys(
        _said(scheduler.queue, scheduler.queue_format, cluster, described),
        _said(scheduler.application, names.FILLED_LABEL_VALUE, cluster, described),
        any(paths.get(template, path) for template in described for path in gang_keys),
    )


def _mentions(holder: Json, keys: frozenset[object] | None) -> bool:
    """Whether an object or a template has one of these labels or annotations, or with None a native gang."""
    if keys is None:
        return paths.get(holder, native.GROUP) is not None
    if not (metadata := holder.get("metadata")):
        return False
    return not (
        keys.isdisjoint(metadata.get("labels") or ()) and keys.isdisjoint(metadata.get("annotations") or ())
    )


def _said(keys: Keys, format: names.Format, cluster: Json | None, templates: list[Json]) -> str | None:
    """Return the author's value as the source of a setting, which is "" if it cannot be repeated."""
    for path in keys.cluster:
        if paths.get(cluster, path) is not None:
            return f"${{labels:{path[-1]}}}" if format.fits(paths.get(cluster, path)) else ""
    for template in templates:
        for path in (*keys.pod, *keys.aliases):
            if (value := paths.get(template, path)) is not None:
                return str(value) if format.fits(value) else ""
    return None
