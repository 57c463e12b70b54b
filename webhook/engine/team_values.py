"""Shows the platform's limits what a team's policies have put into an object.

`match` and `select` see an object as its author wrote it. Without a second view, a team's default could give
a group a GPU, and the platform's cap on groups that have a GPU would not select it.
"""

from collections.abc import Iterable
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine.model import Rule
from webhook.policy.model import Policy, is_teams


def is_selective_limit(policy: Policy) -> bool:
    """Whether this is a platform's `enforce` whose reach depends on values that a team's policy can set."""
    enforce = policy.enforce
    if not enforce or policy.id.namespace:
        return False
    selects = (each for entry in enforce.groups for each in (entry.select, *entry.exclude))
    reads_object = any(each.reads_object for each in (policy.match, *policy.exclude))
    return reads_object or bool(enforce.scheduler) or any(each.reads_group for each in selects)


def added_to(authored: Json, result: Json, rules: Iterable[Rule]) -> Json:
    """Copy from `result` what a team's rules gave, and what enforced rules gave, which may be that capped."""
    for rule in rules:
        if (rule.enforced or is_teams(rule.policy)) and rule.role != "scheduler":
            authored = _copied(authored, result, rule.path)
    return authored


def _copied(into: Any, source: Any, path: Path) -> Any:
    if not path or source is None:
        return source
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        copied = {**(into or {}), step: _copied((into or {}).get(step), source.get(step), rest)}
        return {key: value for key, value in copied.items() if value is not None}
    items, item = list(into or ()), paths.get(source, (step,))
    if (index := paths.find(items, step)) is None:
        items.append(item)
    else:
        items[index] = _copied(items[index], item, rest)
    return [each for each in items if each is not None]
