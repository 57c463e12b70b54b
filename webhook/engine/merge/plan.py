"""Rules compiled for one type of part, and what applying them gives."""

import itertools
from collections.abc import Iterable, Sequence
from copy import replace
from typing import Any, Final

from webhook.documents import patches, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import Json, Path
from webhook.engine import authors_view, messages, model, parts
from webhook.engine.cache import Cache, Weighed
from webhook.engine.merge import adjustments, containers, removals, tree
from webhook.engine.merge.field import Walk
from webhook.engine.merge.stack import Extras, Stack
from webhook.engine.model import ADJUSTMENTS, Ban, Finding, Part, Remembered, Rule, Target, Write
from webhook.engine.request import Environment
from webhook.engine.sources import Context, Sources
from webhook.policy import kuberay
from webhook.policy.model import Absent, Bound, GroupEntry, Rank, Setting
from webhook.policy.substitution import Template, Unresolved
from webhook.workloads import clusters
from webhook.workloads.kinds.adapter import PartType
from webhook.workloads.kinds.raycluster import HEAD

Banned = frozenset[tuple[Rank, Path]]
NOTHING_BANNED: Final[Banned] = frozenset()

_SETTING_SIZE: Final = 2048


class FieldSet(Weighed):
    """The fields that a plan sets. Plans with the same fields share one, and so share their guards."""

    def __init__(self, fields: tuple[Path, ...], part_type: PartType) -> None:
        self.paths = fields
        self.part_type = part_type
        self.size = 512 * len(fields)


class Plan(Weighed):
    def __init__(
        self, rules: Iterable[Rule], part_type: PartType, cache: Cache, unknown: tuple[Finding, ...] = ()
    ) -> None:
        self.rules = tuple(rules)
        self.part_type = part_type
        self.unknown = unknown
        """About the settings that the installed CRD has no field for."""
        self.enforced = tuple(each for each in self.rules if isinstance(each, Setting) and each.enforced)
        self.fields = cache.get(FieldSet, tuple(dict.fromkeys(each.path for each in self.rules)), part_type)
        removing, standing = removals.split(self.rules)
        self.remover = removals.Remover(removing) if removing else None
        # The groups of a stored cluster differ in few of their remembered values, so their plans share nodes.
        nodes = cache if standing and isinstance(standing[0], Remembered) else Cache()
        self.tree = tree.compile(nodes, standing, part_type)
        self.floating = [each for each in self.rules if _floats(each)]
        """The list items whose identity holds a substitution."""
        self.draft = _draft(nodes, standing, part_type)
        self.size = sum(
            authors_view.weight(each) if isinstance(each, Remembered) else _SETTING_SIZE
            for each in self.rules
        )


class Merged(Frozen):
    """What a merge made of one part."""

    def __init__(
        self,
        value: Json,
        writes: list[Write],
        operations: list[Json],
        findings: list[Finding],
        plans: tuple[Plan, ...],
        bans: tuple[Ban, ...] = (),
    ) -> None:
        self.value = value
        self.writes = writes
        self.operations = operations
        """The patch from the part as its author wrote it to `value`."""
        self.findings = findings
        self.plans = plans
        self.bans = bans
        """Defaults that the merge itself found it had to leave out."""


class Merger:
    """Applies plans to the parts of one object."""

    def __init__(self, target: Target, context: Context) -> None:
        self.cache = target.cache
        self.environment = target.environment
        self.context = context
        self._shared: dict[Any, Any] = {}
        self._of_request = target.meter.known
        self._last_key: tuple[Any, ...] = ()
        self._last_plan: Plan | None = None

    def plan(
        self,
        stack: Stack,
        part: Part,
        autoscaling: bool,
        scheduler: Extras | None,
        kueue: Extras | None,
        *,
        as_stored: bool = False,
    ) -> Plan:
        """Return today's plan for a part, or for its stored counterpart."""
        part_type = part.type
        layout = None
        if stack.needs_layout and part_type in stack.needs_layout:
            layout = containers.layout_of(part.authored, part_type, stack.container_names, part.sent)
        entries: tuple[GroupEntry, ...] = ()
        if part.group is not None:
            entries = stack.entries_for(part, autoscaling)
        elif (
            autoscaling and stack.reaches_autoscaler and (head := parts.head_of(self.context.subject().parts))
        ):
            entries = stack.entries_for(
                authors_view.as_stored(head, self.cache) if as_stored else head, autoscaling
            )
        key: tuple[Any, ...] = (
            self.cache,
            self.environment,
            stack,
            part_type,
            autoscaling,
            entries,
            layout,
            scheduler,
            kueue,
        )
        # Most groups have the same plan as the group before them.
        if self._last_plan is not None and key == self._last_key:
            return self._last_plan
        # The plans of a cluster with many layouts do not all fit the cache, and each is used again.
        plan: Plan | None = self._of_request.get(key)
        if plan is None:
            plan = self.cache.call(_todays, key)
            self._of_request[key] = plan
        self._last_key, self._last_plan = key, plan
        return plan

    def apply(self, plan: Plan, part: Part, banned: Banned, onto: Merged | None = None) -> Merged:
        """Apply a plan to a part as its author wrote it, or `onto` what other plans have made of it."""
        value = part.authored if onto is None else onto.value
        sources = Sources(self.context, part, value)
        if plan.floating:
            real = tuple(_real_path(each, sources) for each in plan.floating)
            plan = self.cache.get(_moved, self.cache, plan, real)
        if banned:
            plan = self.cache.get(_without, self.cache, plan, banned)
        if plan.remover and onto is None:
            return self._after_removals(plan, plan.remover, sources)
        return self._walk(plan, sources, onto, plan.draft if onto is None else None)

    def _after_removals(self, plan: Plan, remover: removals.Remover, sources: Sources) -> Merged:
        part, walk = sources.part, Walk(sources, self._shared)
        left = remover.remove(part.authored, walk)
        writes = sorted(walk.writes, key=lambda write: write.entry)
        removed = Merged(left, writes, patches.between(part.authored, left, part.pointer), walk.findings, ())
        return self._walk(plan, Sources(self.context, part, left), removed, plan.draft)

    def _walk(self, plan: Plan, sources: Sources, onto: Merged | None, draft: tree.Branch | None) -> Merged:
        part, value = sources.part, sources.draft
        if draft:
            sources = Sources(self.context, part, draft.merge(value, None, Walk(sources, {})) or value)
        walk = Walk(sources, self._shared)
        value = plan.tree.merge(value, part.pointer, walk) or value
        if onto is None:
            return Merged(value, walk.writes, walk.operations, walk.findings, (plan,))
        return Merged(
            value,
            [*onto.writes, *walk.writes],
            [*onto.operations, *walk.operations],
            [*onto.findings, *walk.findings],
            (*onto.plans, plan),
        )


def _todays(
    cache: Cache,
    environment: Environment,
    stack: Stack,
    part_type: PartType,
    autoscaling: bool,
    entries: tuple[GroupEntry, ...],
    layout: containers.Layout | None,
    scheduler: Extras | None,
    kueue: Extras | None,
) -> Plan:
    extras = [each for each in (scheduler, kueue) if each]
    if not part_type.location:
        settings = [*stack.settings, *(each for extra in extras for each in extra.own)]
        settings += (each for entry in entries for each in entry.autoscaler)
    else:
        foreign = kuberay.WORKER_ONLY if part_type is HEAD else kuberay.HEAD_ONLY
        settings = [each for entry in entries for each in entry.settings if each.path[0] not in foreign]
        settings += (each for extra in extras for each in extra.group)
    settings = containers.fitted(settings, part_type, layout)
    return storable(
        cache, environment, [s for s in settings if autoscaling or not is_autoscalers(s)], part_type
    )


def storable(
    cache: Cache, environment: Environment, settings: Iterable[Setting], part_type: PartType
) -> Plan:
    """Make a plan of the settings that the installed CRD has fields for."""
    kept, unknown = [], []
    for setting in settings:
        if environment.keeps(part_type.kind, (*part_type.location, *setting.path)):
            kept.append(setting)
        elif not isinstance(setting.value, (*ADJUSTMENTS, Absent)):
            unknown.append(
                model.finding("guarded", setting, messages.NO_SUCH_FIELD.format(kind=part_type.kind))
            )
    return Plan(kept, part_type, cache, tuple(unknown))


def is_autoscalers(rule: Rule) -> bool:
    """The autoscaler's options are written only where autoscaling ends up on."""
    return rule.path[:2] == clusters.AUTOSCALER


def _without(cache: Cache, plan: Plan, banned: Banned) -> Plan:
    rules = (each for each in plan.rules if (each.rank, each.path) not in banned)
    return Plan(rules, plan.part_type, cache, plan.unknown)


def _moved(cache: Cache, plan: Plan, real: tuple[Path, ...]) -> Plan:
    moved = dict(zip(plan.floating, real, strict=True))
    rules: list[Any] = [replace(each, path=moved[each]) if each in moved else each for each in plan.rules]
    return Plan(rules, plan.part_type, cache, plan.unknown)


def _floats(rule: Rule) -> bool:
    step = rule.path[-1]
    if not (isinstance(rule.value, Template) and isinstance(step, tuple)):
        return False
    return any("${" in str(rule.value.raw.get(field)) for field, _ in step)


def _real_path(rule: Rule, sources: Sources) -> Path:
    try:
        item = sources.resolved(rule.value, rule.path)
    except Unresolved:
        return rule.path  # The merge reports it.
    step: Any = rule.path[-1]
    return (*rule.path[:-1], paths.item_of(item, (field for field, _ in step)))


def _draft(cache: Cache, rules: Sequence[Rule], part_type: PartType) -> tree.Branch | None:
    """Compile the rules whose result others read, if any do.

    `${volumeAt:…}` reads the Ray container's mounts. A bound on a request reads the limit that implies it,
    which may be in a sidecar that the plan adds. A bound on a container's limit reads the pod's own.
    CEL's `group` and `container` read all the other rules.
    """
    if any(map(_reads_part, rules)):
        return tree.compile(cache, (r for r in rules if not (_reads_part(r) or _reads_volumes(r))), part_type)
    bounded = [each.path for each in rules if isinstance(each.value, Bound) and not each.value.follows]
    limits = set(filter(None, map(adjustments.limit_of, bounded)))
    limits |= {each.path for each in rules}.intersection(map(adjustments.pod_limit_of, bounded))
    if not (limits or any(map(_reads_volumes, rules))):
        return None
    read = (
        r
        for r in rules
        if r.path in limits or r.path[-1] in ("name", "image") or r.path[-3:-1] == (0, "volumeMounts")
    )
    return tree.compile(cache, itertools.filterfalse(_reads_volumes, read), part_type)


def _reads_part(rule: Rule) -> bool:
    return isinstance(value := adjustments.operand(rule), Template) and value.reads_part


def _reads_volumes(rule: Rule) -> bool:
    return isinstance(rule.value, Template) and any(
        each.source == "volumeAt" for each in rule.value.references
    )
