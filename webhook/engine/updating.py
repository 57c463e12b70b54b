"""Merges a scope that already exists: earlier values go back, and `enforce` acts on what has changed."""

from collections.abc import Sequence
from typing import Any

from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.engine import adjusting, history, layouts, recollecting, scopes, stacks
from webhook.engine.history import Earlier
from webhook.engine.plans import Plan
from webhook.engine.runs import Run
from webhook.engine.scopes import Scope
from webhook.engine.stacks import Extras
from webhook.policy.model import Setting
from webhook.policy.substitution import Unresolved
from webhook.workloads import clusters


def merge(run: Run, scope: Scope, autoscaling: bool, kueue: Extras | None) -> None:
    earlier: Earlier = scope.earlier
    choice = run.scheduler
    if run.past.refreshing:
        today = run.stack.plan(scope, autoscaling, choice, kueue)
        if earlier.pinned.settings:
            _put_back(scope, autoscaling, today.settings)
        else:
            today.start(scope)
        return
    _put_back(scope, autoscaling)
    if run.before is None:
        return
    was_autoscaling = run.job.kind != "RayCluster" or bool(paths.get(run.job.old, clusters.AUTOSCALING))
    same_rules = run.stack is run.before.stack and autoscaling == was_autoscaling and not run.stack.varies
    if same_rules and scope.final == scope.old and not (choice and choice.imposed):
        return
    today = run.stack.plan(scope, autoscaling, choice, kueue)
    acting = _acting(run, run.before, scope, today, kueue, was_autoscaling) if today.enforced else []
    if choice and choice.imposed:
        acting = [
            *(each for each in today.settings if each.role == "scheduler" and each not in acting),
            *acting,
        ]
    if any(layouts.matters(each, scope.place) for each in acting):
        acting += (each for each in today.settings if each.role == "seed")
    if acting:
        _put_back(scope, autoscaling, acting)


def _put_back(scope: Scope, autoscaling: bool, more: Sequence[Setting] = ()) -> None:
    pinned = scope.earlier.pinned
    plan = pinned.plan
    if more or (not autoscaling and plan.sets_autoscaler):
        settings = [*plan.settings, *more]
        plan = plan.variant(
            (autoscaling, *more), settings if autoscaling else stacks.without_autoscaler(settings)
        )
    pinned.put_back(scope, plan)


def _acting(
    run: Run, before: Run, scope: Scope, today: Plan, kueue: Extras | None, was_autoscaling: bool
) -> list[Setting]:
    """Return the enforced settings that are new to this scope, or whose field this update would change."""
    old = history.stored_as_authored(scope)
    had_kueue = (
        kueue if any(each.enforced and each in before.stack.kueue for each in run.stack.kueue) else None
    )
    then = before.stack.plan(old, was_autoscaling, run.scheduler, had_kueue)
    applied = None if then is today else {(each.rank, each.path) for each in then.enforced}
    changed = scope.final != scope.old
    acting = {
        setting.path
        for setting in today.enforced
        if (applied is not None and (setting.rank, setting.path) not in applied)
        or (changed and _differs(setting.path, scope))
        or (setting in today.variable and _demand(setting, scope) != _demand(setting, old))
    }
    # The settings for one field only give the right value together, as do those for a limit and its request.
    return [s for s in today.enforced if s.path in acting or adjusting.limit_of(s.path) in acting]


def _differs(path: Path, scope: Scope) -> bool:
    for field in filter(None, (path, adjusting.limit_of(path))):
        filler = scopes.filled_in(scope.place, field)
        now, stored = (paths.get(document, field) for document in (scope.final, scope.old))
        if not equality.same(filler if now is None else now, filler if stored is None else stored, field):
            return True
    # A first container is addressed by position, so one that is new has the same paths as none at all.
    container = path[: path.index(0) + 1] if 0 in path else None
    return container is not None and paths.get(scope.old, container) is None


def _demand(setting: Setting, scope: Scope) -> Any:
    try:
        return adjusting.demand(setting, scope)
    except Unresolved:
        return None


def aligned(scope: Scope) -> Json:
    """Return a merged scope with our values spelt and placed as the object already has them.

    KubeRay hashes the spec, so even `4Gi` for `4096Mi` would bump the generation, and moving one
    variable would restart the pods.
    """
    final = scope.final
    references = [document for document in (scope.incoming, scope.old) if document is not None]
    added: dict[Path, list[Any]] = {}
    for write in scope.writes:
        path = write.setting.path
        if recollecting.adds_container(path):
            path = path[:-1]
            container = paths.get(final, path)
            empty: Json = {
                key: {} for key, value in (paths.get(scope.incoming, path) or {}).items() if value == {}
            }
            final = paths.put(final, path, empty | container) if empty else final
        else:
            value = paths.get(final, path)
            for document in references:
                spelt = paths.get(document, path)
                if spelt is not None and equality.same(spelt, value, path):
                    final = final if spelt == value else paths.put(final, path, spelt)
                    break
        if isinstance(path[-1], tuple) and write.was is None:
            added.setdefault(path[:-1], []).append(path[-1])
    for path, steps in added.items():
        items = paths.get(final, path)
        ordered = _placed(items, steps, [paths.get(document, path) or [] for document in references])
        if ordered != items:
            final = paths.put(final, path, ordered)
    return final


def _placed(items: list[Json], steps: list[paths.Item], references: list[list[Json]]) -> list[Json]:
    """Move our items to where the first list that has them does."""
    moves: dict[int, int] = {}
    for step in steps:
        places = (paths.find(reference, step) for reference in references)
        target = next((place for place in places if place is not None), None)
        index = paths.find(items, step)
        if target is not None and index is not None:
            moves[index] = target
    result = [item for index, item in enumerate(items) if index not in moves]
    for index, target in sorted(moves.items(), key=lambda move: move[1]):
        result.insert(target, items[index])
    return result
