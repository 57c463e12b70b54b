"""Restates KubeRay's own default for a field, where a policy's part of that field would replace all of it."""

from collections.abc import Iterator, Sequence

from webhook.documents import paths, quantities
from webhook.documents.paths import Json, Path
from webhook.engine.model import ADJUSTMENTS, Rule
from webhook.policy import kubernetes, substitution
from webhook.policy.model import Absent, Bound, Mirror, Setting, weakest_rank
from webhook.workloads.kinds.adapter import Builtin


def lies_in(rule: Rule, builtin: Builtin) -> bool:
    return rule.path[: len(builtin.path)] == builtin.path


def is_left_out(value: Json, builtin: Builtin) -> bool:
    """Whether a part says nothing in the field, so that a policy's values would be all that it holds."""
    given = paths.get(value, builtin.path)
    return not (any(given.values()) if isinstance(given, dict) else given)


def completed(settings: list[Setting], builtin: Builtin, *, in_force: bool) -> list[Setting]:
    """Return the settings for a part that leaves the field out, with the seeds that they need.

    `in_force` says that the part does not even have an empty value there, so that KubeRay's default counts.
    """
    inside = [each for each in settings if lies_in(each, builtin)]
    if in_force and all(_is_met(each, builtin) for each in inside):
        return [each for each in settings if not lies_in(each, builtin)]
    return [*settings, *seeds(inside, builtin)]


def seeds(rules: Sequence[Rule], builtin: Builtin) -> Iterator[Setting]:
    """Yield KubeRay's values for whatever some rules inside the field do not state."""
    causes = [each for each in rules if not _is_moot(each, builtin)]
    if not causes:
        return
    stated = [each for each in causes if not isinstance(each.value, (*ADJUSTMENTS, Absent))]
    cause = causes[0]
    for path, raw in builtin.values.items():
        if not any(_stands_for(each, path, raw) for each in stated):
            value = substitution.compiled(raw, kubernetes.IMAGE) if isinstance(raw, str) else raw
            rank = weakest_rank(cause.policy)
            yield Setting((*builtin.path, *path), value, cause.policy, rank, cause.source, role="seed")


def _stands_for(rule: Rule, path: Path, raw: object) -> bool:
    if path[-2:-1] in (("limits",), ("requests",)):
        # A policy that states one side of a resource gets neither side of KubeRay's.
        return rule.path[-1] == path[-1]
    item = substitution.source_of(rule.value)
    return isinstance(raw, dict) and isinstance(item, dict) and item.get("name") == raw["name"]


def _is_moot(rule: Rule, builtin: Builtin) -> bool:
    """Whether a rule can only change values that an author gave."""
    inner = rule.path[len(builtin.path) :]
    removes_none = isinstance(rule.value, Absent) and all(
        path[: len(inner)] != inner for path in builtin.values
    )
    return removes_none or rule.list_edit == "remove" or isinstance(rule.value, Mirror)


def _is_met(setting: Setting, builtin: Builtin) -> bool:
    """Whether KubeRay's default is what a setting would leave anyway."""
    bound = setting.value
    if not isinstance(bound, Bound):
        return _is_moot(setting, builtin)
    default = quantities.parse(builtin.values.get(setting.path[len(builtin.path) :]))
    edge = quantities.parse(bound.limit)
    return default is not None and edge is not None and (default <= edge if bound.upper else default >= edge)
