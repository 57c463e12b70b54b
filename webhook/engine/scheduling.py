"""Chooses a workload's one scheduler."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from webhook.documents import names, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import scopes, wishes
from webhook.engine.runs import Run
from webhook.engine.scopes import Note
from webhook.engine.wishes import Choice, Own, Wish
from webhook.schedulers import registry
from webhook.schedulers.contract import Keys, Scheduler
from webhook.workloads import pods

NOTHING_OWN = Own()


def choose(run: Run) -> Choice | None:
    """Choose for an object that gets today's policy whole."""
    if not run.stack.schedulers:
        return None
    if run.job.kind == "Pod":
        metadata = run.scopes[0].authored.get("metadata") or EMPTY
        if pods.is_helper(metadata) or pods.owner_kind(metadata) == "RayCluster":
            return None
    return fresh(run)


def fresh(run: Run) -> Choice | None:
    wish = run.stack.remember(wishes.wished)
    if run.job.kind == "Pod":
        templates: list[Any] = [run.scopes[0].authored]
    else:
        templates = [scope.authored.get("template") or EMPTY for scope in run.scopes[1:]]
    chosen: set[Any] = {(template.get("spec") or EMPTY).get("schedulerName") for template in templates}
    chosen -= {None, pods.DEFAULT_SCHEDULER} if run.job.kind == "Pod" else {None}
    operator = None if run.job.kind == "Pod" else run.stack.planner.environment.operator_scheduler
    if wish is not None:
        reason = _obstacle(run, wish, chosen, operator)
        if reason is None:
            run.notes += wish.unsupported
            return _spelt_out(run, wish, templates, operator)
        run.notes.append(
            Note("denied" if wish.insists else "guarded", replace(wish.base, title="scheduler"), reason)
        )
        run.scheduler_refused = True
    # Naming the scheduler oneself must not be a way around an enforced queue.
    known = [
        registry.BY_SCHEDULER_NAME[name] for name in sorted(chosen) if name in registry.BY_SCHEDULER_NAME
    ]
    for scheduler in [registry.SCHEDULERS[operator]] if operator else known:
        if wish := run.stack.remember(wishes.enforced_on, scheduler):
            return _spelt_out(run, wish, templates, operator)
    return None


def refuses_merged(run: Run) -> bool:
    """Whether the scheduler that policy asks for would refuse the cluster as policy leaves it."""
    if run.job.kind != "RayCluster" or run.scheduler_refused or not run.stack.schedulers:
        return False
    wish = run.stack.remember(wishes.wished)
    refusal = wish.scheduler.refusal if wish else None
    return bool(refusal and refusal(scopes.joined(run.scopes, "final").get("spec") or {}))


def refuse_several(run: Run) -> None:
    """Deny a cluster that is spread over several schedulers, since only one's queue would be enforced."""
    now = _known_names(scope.final for scope in run.scopes[1:])
    if len(now) > 1 and not now <= _known_names(scope.old for scope in run.scopes[1:]):
        enforced = (each for block in run.stack.schedulers for each in block.values() if each.enforced)
        run.notes.append(Note("denied", next(enforced), "the templates name more than one scheduler"))


def _known_names(groups: Iterable[Json | None]) -> set[str]:
    return registry.BY_SCHEDULER_NAME.keys() & {paths.get(group, wishes.NAME_IN_GROUP) for group in groups}


def _obstacle(run: Run, wish: Wish, chosen: set[Any], operator: str | None) -> str | None:
    scheduler = wish.scheduler
    if operator:
        if scheduler.name != operator:
            return f"KubeRay's operator puts every cluster on {operator}"
    elif chosen and not wish.insists and (others := chosen - {wish.scheduler_name}):
        return f"the author chose the scheduler {min(others)[:63] or pods.DEFAULT_SCHEDULER}"
    if scheduler.api and not run.stack.planner.environment.has(scheduler.api):
        return f"{scheduler.name} is not installed: the API {scheduler.api} is missing"
    if scheduler.refusal and run.job.kind == "RayCluster":
        return scheduler.refusal(run.merged_spec or scopes.joined(run.scopes, "authored").get("spec") or {})
    return None


def _spelt_out(run: Run, wish: Wish, templates: list[Any], operator: str | None) -> Choice:
    own = _own(run, wish.scheduler, templates)
    if run.job.kind == "Pod":
        return run.stack.remember(wishes.for_pod, wish, own)
    if not wish.gangs:
        gang = wish.options["gang"][0]
        if operator and wish.scheduler.operator and not wish.scheduler.operator.gang:
            reason = f"KubeRay's operator makes a gang of every cluster on {operator}"
            run.notes.append(Note("denied" if gang.enforced else "guarded", gang, reason))
        elif own.gang and wish.scheduler.reservation and wish.enforces("queue") and not operator:
            reason = "a pod group of the author's could be in another queue; remove it from the templates"
            run.notes.append(Note("denied", wish.options["queue"][0], reason))
    if operator:
        return run.stack.remember(wishes.for_operator, wish, own)
    return run.stack.remember(wishes.for_cluster, wish, own, run.job.named)


def _own(run: Run, scheduler: Scheduler, templates: list[Json]) -> Own:
    cluster = None if run.job.kind == "Pod" else run.scopes[0].authored
    described = [each for each in templates if _mentions(each, scheduler)]
    if not (described or (cluster and _mentions(cluster, scheduler))):
        return NOTHING_OWN
    gang_keys = (*list(scheduler.gang)[:1], *scheduler.gang_aliases)
    return Own(
        _said(scheduler.queue, scheduler.queue_format, cluster, described),
        _said(scheduler.application, names.FILLED_LABEL_VALUE, cluster, described),
        any(paths.get(template, path) for template in described for path in gang_keys),
    )


def _mentions(holder: Json, scheduler: Scheduler) -> bool:
    if not (metadata := holder.get("metadata")):
        return False
    return not (
        scheduler.keys.isdisjoint(metadata.get("labels") or ())
        and scheduler.keys.isdisjoint(metadata.get("annotations") or ())
    )


def _said(keys: Keys, format: names.Format, cluster: Json | None, templates: list[Json]) -> str | None:
    """Return the author's value as the source of a setting, which is "" if it cannot be repeated."""
    for path in keys.cluster:
        if paths.get(cluster, path) is not None:
            return f"${{labels:{path[-1]}}}" if format.fits(paths.get(cluster, path)) else ""
    for template in templates:
        for path in wishes.places(keys):
            if (value := paths.get(template, path)) is not None:
                return str(value) if format.fits(value) else ""
    return None
