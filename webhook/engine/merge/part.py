"""Merges one part. A new part gets today's policy; one that exists gets its earlier values back."""

from collections.abc import Sequence
from copy import replace
from typing import Any

from webhook.documents import equality, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import Path
from webhook.engine import authors_view
from webhook.engine.cache import Cache, Weighed
from webhook.engine.merge import adjustments, builtins, label_selectors, plan, removals
from webhook.engine.merge.plan import NOTHING_BANNED, Banned, Merged, Merger, Plan
from webhook.engine.merge.stack import Extras, Stack
from webhook.engine.model import Ban, Part, Remembered
from webhook.engine.sources import Sources
from webhook.policy.model import Absent, Setting
from webhook.policy.substitution import Unresolved
from webhook.workloads import pods
from webhook.workloads.kinds.adapter import PartType


class Before(Frozen):
    """What today's policy makes of the stored object. `enforce` acts only on what differs from that."""

    def __init__(self, stack: Stack, autoscaling: bool) -> None:
        self.stack = stack
        self.autoscaling = autoscaling


class Inputs(Frozen):
    """What the merges of all of an object's parts have in common."""

    def __init__(
        self,
        merger: Merger,
        stack: Stack,
        scheduler: Extras | None,
        imposes_scheduler: bool,
        refreshing: bool,
        before: Before | None,
    ) -> None:
        self.merger = merger
        self.stack = stack
        self.scheduler = scheduler
        self.imposes_scheduler = imposes_scheduler
        """Whether groups that exist already get the scheduler's settings too."""
        self.refreshing = refreshing
        self.before = before


def merge_part(inputs: Inputs, part: Part, autoscaling: bool, kueue: Extras | None, banned: Banned) -> Merged:
    bans: tuple[Ban, ...] = ()
    while True:
        if part.memory is None:
            today = inputs.merger.plan(inputs.stack, part, autoscaling, inputs.scheduler, kueue)
            merged = inputs.merger.apply(today, part, banned)
        else:
            merged = _update(inputs, part, part.memory.put_back, autoscaling, kueue, banned)
        if not inputs.stack.ties or part.group is None:
            return merged
        known = (
            None if inputs.refreshing else inputs.before.stack.ties if inputs.before else inputs.stack.ties
        )
        limits: tuple[Setting, ...] = ()
        if inputs.stack.has_teams:
            limits = inputs.merger.plan(inputs.stack, part, autoscaling, inputs.scheduler, kueue).enforced
        tied = label_selectors.tie(inputs.merger, inputs.stack.ties, known, part, merged, banned, limits)
        if isinstance(tied, Merged):
            return replace(tied, bans=bans) if bans else tied
        bans += (tied,)
        banned |= tied.keys


def with_restored_values(merger: Merger, part: Part) -> Part:
    """Return a part whose visible view has the values of restored entries, which nothing vouches for."""
    restored = tuple(each for each in part.memory.put_back if each.restored) if part.memory else ()
    return (
        replace(part, visible=_put_back(merger, part, restored, True, NOTHING_BANNED).value)
        if restored
        else part
    )


def _update(
    inputs: Inputs,
    part: Part,
    remembered: tuple[Remembered, ...],
    autoscaling: bool,
    kueue: Extras | None,
    banned: Banned,
) -> Merged:
    merger, stack, before = inputs.merger, inputs.stack, inputs.before
    if inputs.refreshing:
        today = merger.plan(stack, part, autoscaling, inputs.scheduler, kueue)
        if not remembered:
            return merger.apply(today, part, banned)
        return _put_back(merger, part, remembered, autoscaling, banned, today.rules)
    merged = _put_back(merger, part, remembered, autoscaling, banned)
    seeds = _seeds(part, merged) if part.type.builtins and merged.value != part.stored else ()
    if seeds:
        merged = _put_back(merger, part, remembered, autoscaling, banned, seeds)
    if before is None:
        return merged
    same_rules = (
        stack.policies == before.stack.policies and autoscaling == before.autoscaling and not stack.varies
    )
    if same_rules and merged.value == part.stored and not inputs.imposes_scheduler:
        return merged
    today = merger.plan(stack, part, autoscaling, inputs.scheduler, kueue)
    acting = _acting(inputs, before, part, merged, today, kueue) if today.enforced else []
    settings = [each for each in today.rules if isinstance(each, Setting)]
    if inputs.imposes_scheduler:
        acting = [*(each for each in settings if each.role == "scheduler" and each not in acting), *acting]
    for builtin in part.type.builtins:
        if any(builtins.lies_in(each, builtin) for each in acting):
            acting += (each for each in settings if each.role == "seed" and builtins.lies_in(each, builtin))
    return _put_back(merger, part, remembered, autoscaling, banned, (*seeds, *acting)) if acting else merged


def _seeds(part: Part, merged: Merged) -> tuple[Setting, ...]:
    """Complete the fields in which this update leaves only our earlier values."""
    seeds: list[Setting] = []
    for each in part.type.builtins:
        now, stored = paths.get(merged.value, each.path), paths.get(part.stored, each.path)
        if builtins.is_left_out(part.authored, each) and not equality.same(now, stored, each.path):
            ours = [write.rule for write in merged.writes if builtins.lies_in(write.rule, each)]
            seeds += builtins.seeds(ours, each)
    return tuple(seeds)


class _PutBack(Weighed):
    """Remembered values, compiled together with some of today's settings."""

    def __init__(
        self,
        cache: Cache,
        remembered: tuple[Remembered, ...],
        today: Sequence[Any],
        part_type: PartType,
        autoscaling: bool,
    ) -> None:
        # The record follows this order, which must not depend on whether a field had an earlier value too.
        fields, untied = {each.path for each in today}, [each for each in remembered if each.origin is None]
        rules = [
            *(e for e in untied if e.path not in fields),
            *today,
            *(e for e in untied if e.path in fields),
        ]
        rules = [each for each in rules if autoscaling or not plan.is_autoscalers(each)]
        # Groups that differ only in their tied labels share this plan.
        self.plan = cache.get(Plan, tuple(rules), part_type, cache)
        tied: dict[tuple[Path, str], list[Remembered]] = {}
        for each in remembered:
            if each.origin:
                tied.setdefault(each.origin, []).append(each)
        self.ties = [(origin, Plan(each, part_type, cache)) for origin, each in tied.items()]
        self.size = self.plan.size + sum(tie.size for _, tie in self.ties)


def _put_back(
    merger: Merger,
    part: Part,
    remembered: tuple[Remembered, ...],
    autoscaling: bool,
    banned: Banned,
    today: tuple[Any, ...] = (),
) -> Merged:
    compiled = merger.cache.get(_PutBack, merger.cache, remembered, today, part.type, autoscaling)
    merged = merger.apply(compiled.plan, part, banned)
    waiting = compiled.ties
    # After a restore, one tied value can follow another, so the rest are tried again while any goes back.
    while ready := [each for each in waiting if _is_still_tied(each[0], part, merged)]:
        for _, tie in ready:
            merged = merger.apply(tie, part, banned, merged)
        waiting = [each for each in waiting if each not in ready]
    return merged


def _is_still_tied(origin: tuple[Path, str], part: Part, merged: Merged) -> bool:
    """The stored label may have been edited while the webhook was off, and then the value stays too."""
    source, value = origin
    label = pods.label_at(merged.value, source)
    return bool(label == value or label == pods.label_at(part.stored or {}, source))


def _acting(
    inputs: Inputs, before: Before, part: Part, merged: Merged, today: Plan, kueue: Extras | None
) -> list[Setting]:
    """Return the enforced settings that are new to this part, or whose field this update would change."""
    old = authors_view.as_stored(part, inputs.merger.cache)
    had_kueue = any(each.enforced and each in before.stack.kueue for each in inputs.stack.kueue)
    then = inputs.merger.plan(
        before.stack, old, before.autoscaling, inputs.scheduler, kueue if had_kueue else None, as_stored=True
    )
    applied = None if then is today else {(each.rank, each.path) for each in then.enforced}
    changed = merged.value != part.stored
    now = Sources(inputs.merger.context, part, merged.value)
    acting = {
        setting.path
        for setting in today.enforced
        if (applied is not None and (setting.rank, setting.path) not in applied)
        or (changed and _is_edited(setting, part, old, merged))
        or (adjustments.varies(setting) and _demand(setting, now) != _demand(setting, now.as_stored()))
    }
    # The settings for one field only give the right value together, as do those for a limit and its request.
    removing = removals.Paths(s for s in today.enforced if s.path in acting and isinstance(s.value, Absent))
    return [
        s
        for s in today.enforced
        if s.path in acting
        or adjustments.limit_of(s.path) in acting
        or (today.remover and removing.over(s.path))
    ]


def _is_edited(setting: Setting, part: Part, old: Part, merged: Merged) -> bool:
    if type(setting.value) is not Absent:
        return _differs(setting.path, part, merged)
    # The authors' views are compared, since our own items are not yet back in their places.
    now, stored = removals.found(part.visible, setting.path), removals.found(old.authored, setting.path)
    if len(now) != len(stored):
        return bool(now)
    return not all(equality.same(one, other, setting.path) for one, other in zip(now, stored, strict=True))


def _differs(path: Path, part: Part, merged: Merged) -> bool:
    for field in filter(None, (path, adjustments.limit_of(path), adjustments.pod_limit_of(path))):
        filler = part.type.filled_in.get(field)
        now, stored = paths.get(merged.value, field), paths.get(part.stored, field)
        if not equality.same(filler if now is None else now, filler if stored is None else stored, field):
            return True
    # If the stored part has no first container, every field of the new one counts as changed.
    return 0 in path and paths.get(part.stored, path[: path.index(0) + 1]) is None


def _demand(setting: Setting, sources: Sources) -> Any:
    try:
        return adjustments.demand(setting, sources)
    except Unresolved:
        return None
