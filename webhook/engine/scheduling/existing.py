"""The scheduler of a cluster that exists. It stays, unless the author's change calls for another."""

from collections.abc import Sequence
from copy import replace

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.engine import authors_view, messages, model, parts
from webhook.engine.merge import adjustments
from webhook.engine.merge.part import Before
from webhook.engine.merge.stack import Choice, Stack
from webhook.engine.model import Finding, Part, Remembered, Target
from webhook.engine.scheduling import choose, options
from webhook.engine.scheduling.choose import UNSCHEDULED, Scheduling
from webhook.engine.scheduling.options import AuthorsKeys
from webhook.engine.sources import Context, Sources
from webhook.policy.model import Setting
from webhook.policy.substitution import Unresolved
from webhook.schedulers import registry
from webhook.schedulers.contract import Scheduler
from webhook.workloads import pods
from webhook.workloads.clusters import SCHEDULER_NAME


def for_existing(
    target: Target,
    context: Context,
    stack: Stack,
    before: Before | None,
    object_parts: list[Part],
    recorded_name: str | None,
) -> Scheduling:
    """`recorded_name` is the scheduler that the record says we gave the cluster."""
    head = parts.head_of(object_parts)
    if head is None:
        return UNSCHEDULED
    declined = bool(
        recorded_name and head.memory and any(e.path == SCHEDULER_NAME for e in head.memory.withdrawn)
    )
    recorded = None if declined else registry.SCHEDULERS.get(recorded_name or "")
    staying = Scheduling(refused=True, leaves=True) if declined else UNSCHEDULED
    if not (recorded or stack.enforces_scheduler):
        return staying

    def enforced(scheduler: Scheduler) -> Choice:
        return target.cache.get(
            _enforced, stack, scheduler, target.environment.operator_scheduler, target.named
        )

    root = object_parts[0]
    moved = (
        before is not None
        and stack.enforces_scheduler
        and not _demands(stack, context, root) <= _demands(before.stack, context.stored(), root)
    )
    if (operator := target.environment.operator_scheduler) and not recorded:
        return replace(staying, choice=enforced(registry.SCHEDULERS[operator]), imposed=moved)

    stored = paths.get(head.stored, SCHEDULER_NAME)
    wanted = target.cache.get(options.wanted, stack) if stack.enforces_scheduler else None
    insisted = wanted if wanted and wanted.insists else None
    renamed = [name for part in object_parts[1:] if (name := _renamed(target, part, stored)) is not None]
    if insisted and insisted.scheduler_name != stored and (moved or (renamed and not recorded)):
        refusal = choose.refusal(insisted.scheduler, object_parts, [part.authored for part in object_parts])
        fresh = choose.for_new(target, stack, object_parts, refusal)
        return Scheduling(
            fresh.choice, fresh.findings, refused=True, imposed=fresh.choice is not None, leaves=True
        )
    if renamed and not insisted:
        theirs = registry.BY_SCHEDULER_NAME.get(renamed[0])
        findings = () if declined else tuple(_left(object_parts, renamed[0]))
        return Scheduling(
            enforced(theirs) if theirs else None,
            findings,
            refused=True,
            imposed=theirs is not None,
            leaves=True,
        )

    scheduler = recorded or (wanted.scheduler if wanted and wanted.scheduler_name == stored else None)
    scheduler = scheduler or registry.BY_SCHEDULER_NAME.get(stored)
    if scheduler is None:
        return staying
    choice = enforced(scheduler)
    if not stack.enforces_scheduler and all(part.memory for part in object_parts):
        return replace(staying, choice=choice)
    today = list(choice.group)
    if insisted:
        today.insert(
            0, replace(insisted.base, path=SCHEDULER_NAME, value=stored, role="scheduler", enforced=True)
        )
    heads = {} if declined else {each.path: _as_default(each) for each in earlier_keys(head)}
    if moved:
        return replace(
            staying, choice=Choice(choice.own, (*today, *heads.values()), choice.scheduler), imposed=True
        )
    return replace(staying, choice=Choice(choice.own, _like_head(head, heads, scheduler, today), recorded))


def earlier_keys(part: Part) -> list[Remembered]:
    """Return what a part would get back for its scheduler."""
    return [each for each in part.memory.put_back if each.role == "scheduler"] if part.memory else []


def _left(object_parts: list[Part], name: str) -> list[Finding]:
    reason = messages.AUTHORS_SCHEDULER.format(scheduler=name or pods.DEFAULT_SCHEDULER)
    firsts = (keys[0] for part in object_parts if (keys := earlier_keys(part)))
    return [replace(model.finding("guarded", each, reason), title="scheduler") for each in firsts]


def _enforced(stack: Stack, scheduler: Scheduler, operator: str | None, named: bool) -> Choice:
    """Return the settings that `enforce` has for a scheduler."""
    wanted = options.enforced_on(stack, scheduler)
    if wanted is None:
        return Choice(scheduler=scheduler)
    if operator == scheduler.name:
        choice = options.for_operator(wanted, AuthorsKeys())
    else:
        choice = options.for_cluster(wanted, AuthorsKeys(), named)
    own, group = (
        tuple(each for each in settings if each.enforced) for settings in (choice.own, choice.group)
    )
    return Choice(own, group, choice.scheduler)


def _as_default(value: Remembered) -> Setting:
    return Setting(value.path, value.value, value.policy, value.rank, role=value.role)


def _like_head(
    head: Part, heads: dict[Path, Setting], scheduler: Scheduler, enforced: Sequence[Setting]
) -> tuple[Setting, ...]:
    """Return the head's keys, for a new group. Those enforced today hold, with the cluster's values."""
    settings = dict(heads)
    base = next(iter((*settings.values(), *enforced)), None)
    # A cluster has one scheduler, one queue and one application, whoever wrote them on the head.
    for key in (options.NAME, *scheduler.queue.pod, *scheduler.application.pod):
        path = ("template", *key)
        stored = paths.get(head.stored, path)
        if base is not None and stored is not None and path not in settings:
            settings[path] = replace(base, path=path, value=stored, enforced=False, title="")
    gang = [("template", *key) for key in scheduler.gang]
    for setting in reversed(enforced):
        if setting.path in settings:
            settings[setting.path] = replace(setting, value=settings[setting.path].value)
        elif setting.path not in gang:
            settings[setting.path] = setting
    return tuple(settings.values())


def _renamed(target: Target, part: Part, stored: str | None) -> str | None:
    """Return the scheduler that this update names in a template, if the cluster has another."""
    name: str | None = paths.get(part.authored, SCHEDULER_NAME)
    if name is None or name == (stored or pods.DEFAULT_SCHEDULER):
        return None
    if any(each.path == SCHEDULER_NAME and each.was == name for each in earlier_keys(part)):
        return None
    if part.memory and name == paths.get(authors_view.as_stored(part, target.cache).authored, SCHEDULER_NAME):
        return None
    return name


def _demands(stack: Stack, context: Context, root: Part) -> set[tuple[Path, object]]:
    """Return what `enforce` asks of the scheduler."""
    demands: set[tuple[Path, object]] = set()
    for setting in (each for block in stack.schedulers for each in block.values() if each.enforced):
        try:
            demands.add((setting.path, adjustments.demand(setting, Sources(context, root, root.authored))))
        except Unresolved:
            demands.add((setting.path, None))
    return demands
